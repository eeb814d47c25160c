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

TEST_F(OneRankThrows, AtABadIndexAfterTheGradientsAreAveraged) {
  train(plain, [](bool is_bad) { indexed(ones({2}), is_bad); });
}

TEST_F(OneRankThrows, BeforeAnUpdateByHand) {
  const Tensor weight = zeros({2}, requires_grad());
  const DataParallel parallel({weight});
  for (int step = 1; step <= 4; ++step) {
    const auto train_on_batch = [&] {
      weight.mutable_grad() = Tensor();
      indexed(weight, step == 2 && rank() == 0).sum().backward();
      parallel.average_gradients();
      weight.detach().sub_(weight.grad(), step);
    };
    EXPECT_EQ(error_of(train_on_batch).empty(), step != 2);
  }
  EXPECT_EQ(weight[0].item<double>(), -(1 + 3 + 4));
}

TEST_F(OneRankThrows, BetweenTwoOptimizers) {
  const Tensors weights{zeros({2}, requires_grad()), zeros({2}, requires_grad())};
  const DataParallel parallel(weights);
  optim::SGD first({weights[0]}, 1);
  optim::SGD second({weights[1]}, 1);
  for (int step = 1; step <= 3; ++step) {
    error_of([&] {
      for (const Tensor& weight : weights) weight.mutable_grad() = Tensor();
      (weights[0] + weights[1]).sum().backward();
      parallel.average_gradients();
      first.step();
      indexed(ones({2}), step == 2 && rank() == 0);
      second.step();
    });
  }
  EXPECT_THAT(support::elements(cat(weights)), ElementsAre(-3, -3, -2, -2));
}

TEST_F(OneRankThrows, BeforeItsOwnAllReduceInALoopOverALoader) {
  const auto loader = data::make_data_loader<Sampler>(Numbers(), 1);
  int step = 0;
  for ([[maybe_unused]] const size_t batch : *loader) {
    const auto compare_steps = [&] {
      ++step;
      const Tensor own = indexed(full({2}, step), step == 2 && rank() == 0);
      EXPECT_EQ(all_reduce(own)[0].item<int>(), step * world_size());
    };
    const bool has_thrown = !error_of(compare_steps).empty();
    EXPECT_EQ(has_thrown, step == 2);
  }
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

using NoRankThrows = SameEverywhere;

TEST_F(NoRankThrows, WhereOneTakesMoreBatches) {
  const Tensor weight = zeros({2}, requires_grad());
  const DataParallel parallel({weight});
  optim::SGD optimizer({weight}, 1);
  const int micro_batches = rank() == 0 ? 2 : 1;
  const auto loader = data::make_data_loader<Sampler>(Numbers(), 2 / micro_batches);
  const auto validation = data::make_data_loader<Sampler>(Numbers(), 1);
  for (int epoch = 0; epoch < 2; ++epoch) {
    if (rank() == 0) *loader->begin();
    int taken = 0;
    for ([[maybe_unused]] const size_t batch : *loader) {
      (weight.sum() / micro_batches).backward();
      if (++taken % micro_batches != 0) continue;
      parallel.average_gradients();
      optimizer.step();
      optimizer.zero_grad();
    }
    if (rank() == 0) std::vector<size_t>(validation->begin(), validation->end()).clear();
  }
  EXPECT_EQ(weight[0].item<double>(), -6);
}

TEST_F(NoRankThrows, WhereOneStepsAnOptimizerOfItsOwn) {
  const Tensors weights{zeros({2}, requires_grad()), zeros({2}, requires_grad())};
  const DataParallel parallel({weights[0]});
  (weights[0] + weights[1]).sum().backward();
  parallel.average_gradients();
  if (rank() == 0) optim::SGD({weights[1]}, 1).step();
  barrier();
  EXPECT_EQ(weights[1][0].item<double>(), rank() == 0 ? -1 : 0);
}

}  // namespace
}  // namespace weft::distributed
