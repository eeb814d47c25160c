// One rank throws in a step, and the program's handler just goes on. Every rank must give up that batch, and no other.
#include "tests/distributed/same_everywhere.hpp"

namespace weft::distributed {
namespace {

using support::error_of;
using support::ones_unless;
using testing::ElementsAre;

struct Numbers : data::datasets::BatchDataset<Numbers, size_t> {
  size_t get_batch(ArrayRef<size_t> /*indices*/) override { return 0; }
  optional<size_t> size() const override { return 6 * world_size(); }
};

class OneRankThrows : public SameEverywhere {
 protected:
  using Forward = std::function<Tensor(const Tensor& weights, bool is_bad)>;
  using Between = std::function<void(bool is_bad)>;

  // The rate changes with the step, so ranks that are on different steps would part.
  void try_step(int step, const Forward& forward, const Between& before_update = {}) {
    const bool is_bad = (step == 2 || step == 3 || step == 6) && rank() == world_size() - 1;
    try {
      optimizer_.param_groups()[0].options().set_lr(step);
      optimizer_.zero_grad();
      forward(parameters_[0] + parameters_[1], is_bad).sum().backward();
      parallel_.average_gradients();
      if (before_update) before_update(is_bad);
      optimizer_.step();
    } catch (const std::exception&) {
      if (handler) handler();
      dropped_.push_back(step);
    }
  }

  void expect_three_steps_dropped() {
    EXPECT_THAT(dropped_, ElementsAre(2, 3, 6));
    for (const Tensor& parameter : parameters_) EXPECT_EQ(parameter[0].item<double>(), -(1 + 4 + 5));
    barrier();
  }

  void train(const Forward& forward, const Between& before_update = {}) {
    for (int step = 1; step <= 6; ++step) try_step(step, forward, before_update);
    barrier();
    expect_three_steps_dropped();
  }

  static Tensor plain(const Tensor& weights, bool /*is_bad*/) { return weights; }
  static Tensor indexed(const Tensor& weights, bool is_bad) {
    return weights.index_select(0, tensor({0, is_bad ? 9 : 1}));
  }
  static Tensor thrown(const Tensor& weights, bool is_bad) { return is_bad ? throw std::runtime_error("no") : weights; }

  std::function<void()> handler;

 private:
  Tensors parameters_{zeros({2}, requires_grad()), zeros({2}, requires_grad().dtype(kFloat64))};
  DataParallel parallel_{parameters_};
  optim::SGD optimizer_{parameters_, 1};
  std::vector<int> dropped_;
};

TEST_F(OneRankThrows, AtABadIndex) { train(indexed); }

TEST_F(OneRankThrows, BetweenCollectivesOfTheForwardPass) {
  train([](const Tensor& weights, bool is_bad) { return indexed(all_reduce(weights, Reduce::mean), is_bad); });
}

TEST_F(OneRankThrows, AtTheEndOfTheStep) {
  train([](const Tensor& weights, bool is_bad) { return weights * ones_unless(is_bad); });
}

TEST_F(OneRankThrows, AtAnEarlyReadOfTheLoss) {
  train([](const Tensor& weights, bool is_bad) {
    const Tensor loss = (weights * ones_unless(is_bad)).sum();
    loss.item();
    return loss;
  });
}

TEST_F(OneRankThrows, WhenItRunsOutOfMemory) {
  train([](const Tensor& weights, bool is_bad) {
    return weights * std::get<0>(ones({is_bad ? int64_t{1} << 46 : 4, 2}).sort(0)).mean(0);
  });
}

TEST_F(OneRankThrows, AfterTheGradientsAreAveraged) {
  train(plain, [](bool is_bad) {
    end_step();
    thrown({}, is_bad);
  });
}

TEST_F(OneRankThrows, AnExceptionOfItsOwnInALoopOverALoader) {
  const auto loader = data::make_data_loader<Sampler>(Numbers(), data::DataLoaderOptions(1).workers(2));
  int step = 0;
  for ([[maybe_unused]] const size_t batch : *loader) try_step(++step, thrown);
  barrier();
  expect_three_steps_dropped();
}

TEST_F(OneRankThrows, AndEveryHandlerCallsRecover) {
  handler = recover;
  train(thrown);
}

// These programs keep in step by themselves, so nothing may throw on the other ranks.
TEST_F(OneRankThrows, ButGoesOnWithTheSameStep) {
  const Tensor weight = zeros({2}, requires_grad());
  const DataParallel parallel({weight});
  optim::SGD optimizer({weight}, world_size());
  for (const int micro_batches : {1, 3}) {
    optimizer.zero_grad();
    for (int micro = 0; micro < micro_batches; ++micro)
      error_of([&] { indexed(weight, micro == 0 && rank() == 0).sum().backward(); });
    parallel.average_gradients();
    optimizer.step();
  }
  EXPECT_NEAR(weight[0].item<double>(), -((4 * world_size()) - 2), 1e-5);
}

}  // namespace
}  // namespace weft::distributed
