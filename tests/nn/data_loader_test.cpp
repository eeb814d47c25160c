#include <atomic>
#include <future>
#include <numeric>

#include "tests/nn/values.hpp"

namespace weft::test {
namespace {

using data::DataLoaderOptions;
using data::samplers::SequentialSampler;
using data::transforms::Stack;
using testing::ElementsAre;

// Example i holds i, and its square. `visit` is called with each index first.
class Squares : public data::Dataset<Squares> {
 public:
  explicit Squares(
      size_t count, std::function<void(size_t)> visit = [](size_t) {})
      : count_(count), visit_(std::move(visit)) {}

  data::Example<> get(size_t index) override {
    visit_(index);
    const Tensor number = full({1, 1, 1}, static_cast<double>(index));
    return {number, number.square().view({})};
  }
  optional<size_t> size() const override { return count_; }

 private:
  size_t count_;
  std::function<void(size_t)> visit_;
};

template <class Loader>
std::vector<Values> epoch_of(Loader& loader) {
  std::vector<Values> batches;
  for (auto& batch : loader) batches.push_back(values_of(batch.data));
  return batches;
}

auto in_order(Squares squares, const DataLoaderOptions& options) {
  return data::make_data_loader<SequentialSampler>(std::move(squares).map(Stack<>()), options);
}

class Loader : public testing::TestWithParam<size_t> {
 protected:
  static DataLoaderOptions batches_of(size_t size) { return DataLoaderOptions(size).workers(GetParam()); }
};

TEST_P(Loader, GivesBatchesInOrderEachEpoch) {
  const auto loader = in_order(Squares(5), batches_of(2));
  for (int epoch = 0; epoch < 2; ++epoch)
    EXPECT_THAT(epoch_of(*loader), ElementsAre(Values{0, 1}, Values{2, 3}, Values{4}));
  EXPECT_THAT(epoch_of(*in_order(Squares(5), batches_of(2).drop_last(true))), ElementsAre(Values{0, 1}, Values{2, 3}));
  EXPECT_THAT(epoch_of(*in_order(Squares(0), batches_of(2))), ElementsAre());
}

TEST_P(Loader, ShufflesAnewEachEpochAndRepeatsWithItsSeed) {
  const auto loader = data::make_data_loader(Squares(50).map(Stack<>()), batches_of(50));
  manual_seed(3);
  Values first = epoch_of(*loader).at(0);
  EXPECT_NE(epoch_of(*loader).at(0), first);
  manual_seed(3);
  EXPECT_EQ(epoch_of(*loader).at(0), first);
  std::ranges::sort(first);
  EXPECT_EQ(first, values_of(arange(50)));
}

TEST_P(Loader, AppliesTransformsAndComputesItsBatches) {
  const auto loader = data::make_data_loader<SequentialSampler>(
      Squares(3).map(data::transforms::Normalize<>(1, 2)).map(data::transforms::TensorLambda<>(neg)).map(Stack<>()),
      batches_of(3));
  const data::Example<> batch = *loader->begin();
  reset_stats();
  eval({batch.data, batch.target});
  EXPECT_EQ(stats().kernels_launched, 0);
  EXPECT_THAT(values_of(batch.data), near({0.5, 0, -0.5}));
  EXPECT_THAT(values_of(batch.target), near({0, 1, 4}));
}

TEST_P(Loader, StartsAfreshAfterAnEpochIsLeft) {
  const auto loader = in_order(Squares(40), batches_of(2));
  EXPECT_THAT(values_of((++loader->begin())->data), near({2, 3}));
  EXPECT_EQ(epoch_of(*loader).size(), 20);
  EXPECT_THAT(values_of(loader->begin()->data), near({0, 1}));
}

INSTANTIATE_TEST_SUITE_P(Workers, Loader, testing::Values(0, 1, 3));

TEST(LoaderWorkers, PassAnExceptionToTheCallerInItsTurn) {
  const auto throwing = [](size_t index) {
    if (index == 2) throw std::out_of_range("no second");
  };
  const auto loader = in_order(Squares(5, throwing), DataLoaderOptions(1).workers(2));
  auto place = loader->begin();
  ++(++place);
  try {
    *place;
    FAIL() << "nothing was thrown";
  } catch (const data::WorkerException& error) {
    EXPECT_THAT(error.what(), testing::HasSubstr("no second"));
    EXPECT_THROW(std::rethrow_exception(error.original_exception), std::out_of_range);
  }
  EXPECT_THAT(values_of(place->data), near({3}));
}

TEST(LoaderWorkers, MayOvertakeEachOtherOrTimeOut) {
  std::promise<void> release;
  const auto stuck_on_first = [released = release.get_future().share()](size_t index) {
    if (index == 0) released.wait();
  };
  const auto unordered = in_order(Squares(2, stuck_on_first), DataLoaderOptions(1).workers(2).enforce_ordering(false));
  const auto impatient =
      in_order(Squares(2, stuck_on_first), DataLoaderOptions(1).workers(2).timeout(std::chrono::milliseconds(1)));
  EXPECT_THAT(values_of(unordered->begin()->data), near({1}));
  EXPECT_THAT([&] { *impatient->begin(); }, fails_with("timeout of 1 ms"));
  release.set_value();
}

TEST(LoaderWorkers, RunOnlyAFewBatchesAheadAndStopWithTheLoader) {
  std::atomic<size_t> visits{0};
  {
    const auto loader = in_order(Squares(1000, [&](size_t) { ++visits; }), DataLoaderOptions(1).workers(2).max_jobs(3));
    *loader->begin();
  }
  EXPECT_LE(visits, 4);
}

TEST(TensorDataset, GivesItsRows) {
  const auto loader = data::make_data_loader<SequentialSampler>(
      data::datasets::TensorDataset(arange(6).view({3, 2})).map(Stack<data::TensorExample>()), 2);
  EXPECT_THAT(epoch_of(*loader), ElementsAre(Values{0, 1, 2, 3}, Values{4, 5}));
}

TEST(RandomSampler, GoesOnFromWhereItWasSaved) {
  data::samplers::RandomSampler sampler(9);
  sampler.next(4);
  std::stringstream file;
  save(sampler, file);
  data::samplers::RandomSampler resumed(9);
  load(resumed, file);
  EXPECT_EQ(resumed.next(9), sampler.next(9));
}

}  // namespace
}  // namespace weft::test
