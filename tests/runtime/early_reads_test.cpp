// A loss that is read before its step ends is computed with its gradients, and nothing else shows it.
#include <thread>

#include "tests/support/fusion.hpp"

namespace weft {
namespace {

using support::are_close;
using support::data;
using support::leaf;

class EarlyReads : public support::FusionTest {
 protected:
  Tensor record_loss() const { return x_.mm(weight_).tanh().square().sum(); }
  const Tensor& weight() const { return weight_; }

  Tensor wanted_gradient() const {
    const Tensor y = x_.mm(weight_.detach()).tanh();
    return x_.t().mm(2 * y * (1 - y * y));
  }

  // A loss whose read ran a speculative backward pass.
  Tensor read_after_learning_the_habit() const {
    const Tensor first = record_loss();
    first.item<float>();
    first.backward();
    weight_.mutable_grad() = Tensor();
    const Tensor loss = record_loss();
    loss.item<float>();
    return loss;
  }

  int64_t evaluations_to_read_gradient() const {
    reset_stats();
    eval({weight_.grad()});
    return stats().evaluations;
  }

 private:
  Tensor x_ = data({40, 24});
  Tensor weight_ = leaf({24, 16});
};

TEST_F(EarlyReads, AReadAfterBackwardComputesTheGradientsToo) {
  const Tensor loss = record_loss();
  loss.backward();
  loss.item<float>();
  EXPECT_EQ(evaluations_to_read_gradient(), 0);
  EXPECT_TRUE(are_close(weight().grad(), wanted_gradient()));
}

TEST_F(EarlyReads, ASpeculativePassShowsOnlyAtBackward) {
  const Tensor loss = read_after_learning_the_habit();
  EXPECT_FALSE(weight().grad().defined());
  loss.backward();
  EXPECT_EQ(evaluations_to_read_gradient(), 0);
  EXPECT_TRUE(are_close(weight().grad(), wanted_gradient()));
  EXPECT_THROW(loss.backward(), Error);
}

TEST_F(EarlyReads, ARetainedGraphServesAgainAndGradientsAddUp) {
  const Tensor loss = read_after_learning_the_habit();
  loss.backward({}, /*retain_graph=*/true);
  loss.backward();
  EXPECT_TRUE(are_close(weight().grad(), 2 * wanted_gradient()));
}

TEST_F(EarlyReads, AHookThatComesAfterTheReadStillRuns) {
  const Tensor loss = read_after_learning_the_habit();
  weight().register_hook([](const Tensor& gradient) { return gradient * 3; });
  loss.backward();
  EXPECT_TRUE(are_close(weight().grad(), 3 * wanted_gradient()));
}

TEST_F(EarlyReads, AHookRunsOnlyAtBackward) {
  read_after_learning_the_habit().backward();
  int calls = 0;
  const Tensor loss = record_loss();
  loss.register_hook([&](const Tensor& /*gradient*/) { ++calls; });
  loss.item<float>();
  EXPECT_EQ(calls, 0);
  loss.backward();
  EXPECT_EQ(calls, 1);
}

TEST_F(EarlyReads, AnotherSeedOrAnotherLossGetsItsOwnGradient) {
  read_after_learning_the_habit().backward(full({}, 5.0));
  EXPECT_TRUE(are_close(weight().grad(), 5 * wanted_gradient()));

  const Tensor loss = read_after_learning_the_habit();
  (loss * 7).backward();
  EXPECT_TRUE(are_close(weight().grad(), 7 * wanted_gradient()));
  EXPECT_THROW(loss.backward(), Error);
}

TEST_F(EarlyReads, AWriteBetweenTheReadAndBackwardChangesNoSavedValue) {
  const Tensor wanted = wanted_gradient();
  eval({wanted});
  const Tensor loss = read_after_learning_the_habit();
  weight().data().mul_(2);
  end_step();
  (loss * 1).backward();
  EXPECT_TRUE(are_close(weight().grad(), wanted));
}

TEST_F(EarlyReads, LoggedTermsAndSmallResultsHoldNoOldWeights) {
  const Tensor large = leaf({512, 512});
  for (const bool logs_a_term : {false, true}) {
    std::vector<Tensor> kept;
    const Stats cost = support::cost_of([&] {
      for (int step = 0; step < 40; ++step) {
        const Tensor term = large.square().mean();
        const Tensor loss = term + large.tanh().mean();
        kept.push_back(logs_a_term ? term : large.detach().square().sum(0));
        if (logs_a_term) {
          term.item<float>();
          loss.item<float>();
        }
        loss.backward();
        large.data().sub_(0.1 * large.grad());
        large.grad().zero_();
        loss.item<float>();
        end_step();
      }
    });
    EXPECT_LT(cost.peak_bytes, 10 * support::bytes(large)) << logs_a_term;
  }
}

TEST_F(EarlyReads, ALoopThatOnlyReadsStopsSpeculating) {
  read_after_learning_the_habit();
  const auto kernels_to_read = [&] {
    const Tensor loss = record_loss();
    reset_stats();
    loss.item<float>();
    return stats().kernels_launched;
  };
  int64_t on_new_thread = 0;
  std::thread([&] {
    const ModeGuard guard(Mode::fused);
    on_new_thread = kernels_to_read();
  }).join();
  EXPECT_EQ(kernels_to_read(), on_new_thread);
}

}  // namespace
}  // namespace weft
