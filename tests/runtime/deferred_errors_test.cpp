// Errors that come after their call are never silent, are thrown once, and cancel only what was computed from them.
#include <gmock/gmock.h>

#include <thread>

#include "tests/support/cost.hpp"
#include "weft/weft.hpp"

namespace weft {
namespace {

using support::are_close;
using support::elements;
using support::error_of;
using support::ones_unless;
using testing::ElementsAre;
using testing::StartsWith;

constexpr const char* kMessage = "split_with_sizes: the sizes add up to 3, but the dim has size 2";

class DeferredErrors : public support::FusedTest {
 protected:
  void TearDown() override { EXPECT_EQ(error_of(end_step), ""); }
};

TEST_F(DeferredErrors, TheNextReadOfAnyTensorThrowsOnce) {
  const Tensor other = ones({2}) * 2;
  ones_unless(true);
  EXPECT_EQ(error_of([&] { elements(other); }), kMessage);
  EXPECT_THAT(elements(other), ElementsAre(2, 2));
}

TEST_F(DeferredErrors, SoDoesTheEndOfAStepAndItCountsTheOthers) {
  for (const bool is_bad : {true, false, true, true}) ones_unless(is_bad);
  EXPECT_EQ(error_of(end_step), str(kMessage, " (and 2 more deferred errors)"));
}

TEST_F(DeferredErrors, APoisonedTensorThrowsAtEveryRead) {
  const Tensor poisoned = ones_unless(true);
  for (int read = 0; read < 2; ++read) {
    EXPECT_EQ(error_of([&] { (poisoned + 1)[0].item(); }), kMessage);
    EXPECT_EQ(error_of([&] { poisoned.data_ptr(); }), kMessage);
    EXPECT_EQ(error_of([&] { eval({ones({2}).index_put({tensor({0, 1})}, poisoned)}); }), kMessage);
  }
}

TEST_F(DeferredErrors, LaterWritesApplyToTheValueThatWasKept) {
  for (const int bad : {0, 3, 199}) {
    const Tensor total = zeros({2});
    const Tensor history = zeros({200, 2});
    for (int batch = 0; batch < 200; ++batch) {
      const Tensor loss = ones_unless(batch == bad);
      total += loss;
      history[batch] = loss;
    }
    EXPECT_EQ(error_of([&] { elements(total); }), kMessage);
    EXPECT_THAT(elements(total), ElementsAre(199, 199));
    EXPECT_THAT(elements(history.sum(0)), ElementsAre(199, 199));
  }
}

TEST_F(DeferredErrors, AWriteHasNothingToKeepIfTheOldValueIsPoisonedToo) {
  const Tensor lost = ones_unless(true);
  const Tensor rescued = ones_unless(true);
  lost.copy_(ones_unless(true));
  rescued.copy_(ones_unless(false) * 5);
  EXPECT_THAT(error_of(end_step), StartsWith(kMessage));
  EXPECT_EQ(error_of([&] { elements(lost); }), kMessage);
  EXPECT_THAT(elements(rescued), ElementsAre(5, 5));
}

TEST_F(DeferredErrors, ThoseOfAThreadThatHasEndedGoToTheNextReader) {
  const Tensor total = zeros({2});
  std::thread([&] {
    const ModeGuard fused(Mode::fused);
    total += ones_unless(true);
  }).join();
  EXPECT_EQ(error_of([&] { elements(total); }), kMessage);
  EXPECT_THAT(elements(total), ElementsAre(0, 0));
}

TEST_F(DeferredErrors, AHandWrittenUpdateGoesOnAfterABadBatch) {
  const Tensor weight = zeros({2}, requires_grad());
  int errors = 0;
  for (int step = 0; step < 10; ++step) {
    weight.mutable_grad() = Tensor();
    const Tensor loss = (weight * ones_unless(step == 1)).sum();
    loss.backward();
    const NoGradGuard no_grad;
    weight.sub_(weight.grad());
    errors += error_of([&] { loss.item(); }).empty() ? 0 : 1;
  }
  EXPECT_EQ(errors, 1);
  EXPECT_THAT(elements(weight), ElementsAre(-9, -9));
}

TEST_F(DeferredErrors, ACaughtBadMicroBatchSparesTheOthers) {
  for (const int bad : {0, 2, 3}) {
    const Tensor weight = zeros({2}, requires_grad());
    optim::SGD optimizer({weight}, 1);
    for (int micro = 0; micro < 4; ++micro) {
      const Tensor loss = (weight * ones_unless(micro == bad)).sum();
      loss.backward();
      EXPECT_EQ(error_of([&] { loss.item(); }), micro == bad ? kMessage : "");
    }
    optimizer.step();
    EXPECT_THAT(elements(weight), ElementsAre(-3, -3));
  }
}

TEST_F(DeferredErrors, AStepAfterACaughtBadBatchDoesNothingAndThrowsNothing) {
  const Tensor weight = zeros({2}, requires_grad());
  optim::Adam optimizer({weight}, 1);
  const Tensor loss = (weight * ones_unless(true)).sum();
  loss.backward();
  EXPECT_EQ(error_of([&] { loss.item(); }), kMessage);
  optimizer.step();
  EXPECT_THAT(elements(weight), ElementsAre(0, 0));
  EXPECT_TRUE(optimizer.state().empty());
}

TEST_F(DeferredErrors, ATensorThatStaysPoisonedNeverStopsTrainingInSilence) {
  const Tensor weight = zeros({2}, requires_grad());
  optim::SGD optimizer({weight}, 1);
  Tensor baseline = ones_unless(true);
  for (int step = 0; step < 3; ++step) {
    baseline = baseline * 0.9;
    optimizer.zero_grad();
    (weight * baseline).sum().backward();
    EXPECT_EQ(error_of([&] { optimizer.step(); }), kMessage);
  }
}

TEST_F(DeferredErrors, NorDoesItStopAnUpdateByHandInSilence) {
  const Tensor weight = zeros({2});
  Tensor momentum = ones_unless(true);
  for (int step = 0; step < 3; ++step) {
    momentum = momentum * 0.9;
    weight -= momentum;
    EXPECT_EQ(error_of([&] { elements(weight); }), kMessage);
    EXPECT_THAT(elements(weight), ElementsAre(0, 0));
  }
}

TEST_F(DeferredErrors, AParameterThatOnlyABadMicroBatchReachedHasNoGradient) {
  const Tensor trunk = zeros({2}, requires_grad());
  const Tensor head = zeros({2}, requires_grad());
  optim::SGD optimizer({trunk, head}, 1);
  trunk.sum().backward();
  const Tensor loss = (head * ones_unless(true)).sum();
  loss.backward();
  EXPECT_EQ(error_of([&] { loss.item(); }), kMessage);
  trunk.sum().backward();
  optimizer.step();
  EXPECT_THAT(elements(trunk), ElementsAre(-2, -2));
  EXPECT_FALSE(head.grad().defined());
}

TEST_F(DeferredErrors, AStateThatIsCarriedFromStepToStepKeepsOnePlan) {
  Tensor state = zeros({2});
  const auto step = [&] {
    for (int time = 0; time < 70; ++time) state = state * 0.5 + ones_unless(false);
    state.sum().item();
  };
  for (int warm_up = 0; warm_up < 3; ++warm_up) step();
  reset_stats();
  for (int later = 0; later < 5; ++later) step();
  EXPECT_EQ(stats().evaluations, 5);
  EXPECT_EQ(stats().plans_built, 0);
}

struct StepCase {
  const char* name;
  std::function<std::unique_ptr<optim::Optimizer>(std::vector<Tensor>)> make;

  friend std::ostream& operator<<(std::ostream& out, const StepCase& each) { return out << each.name; }
};

class AllOrNothing : public DeferredErrors, public testing::WithParamInterface<StepCase> {
 protected:
  // `batch` gives the second parameter's loss. Returns both parameters, and counts the steps that threw.
  Tensor train(const std::vector<bool>& are_bad, bool sets_to_none,
               const std::function<Tensor(const Tensor& weight, bool is_bad)>& batch) {
    const Tensor first = ones({2}, requires_grad());
    const Tensor second = ones({2}, requires_grad());
    const std::unique_ptr<optim::Optimizer> optimizer = GetParam().make({first, second});
    errors = 0;
    for (const bool is_bad : are_bad) {
      optimizer->zero_grad(sets_to_none);
      first.square().sum().backward();
      batch(second, is_bad).backward();
      errors += error_of([&] { optimizer->step(); }).empty() ? 0 : 1;
    }
    return cat({first, second}).detach();
  }

  int errors = 0;
};

TEST_P(AllOrNothing, ABadGradientCancelsTheWholeStepAndItsCount) {
  const auto poisoned = [](const Tensor& weight, bool is_bad) { return (weight * ones_unless(is_bad)).square().sum(); };
  // The write to the target is cancelled, so the loss is not poisoned. It is wrong all the same.
  const auto from_kept_value = [](const Tensor& weight, bool is_bad) {
    return (weight * full({2}, 9.0).copy_(ones_unless(is_bad))).square().sum();
  };
  const Tensor expected = train({false, false, false}, true, poisoned);
  for (const bool sets_to_none : {true, false}) {
    for (const auto& batch : {+poisoned, +from_kept_value}) {
      EXPECT_TRUE(are_close(train({true, false, true, false, false}, sets_to_none, batch), expected));
      EXPECT_EQ(errors, 2);
    }
  }
}

TEST_P(AllOrNothing, ABadMetricCancelsNothingElse) {
  const Tensor metric = zeros({2});
  const auto batch = [&](const Tensor& weight, bool is_bad) {
    metric += ones_unless(is_bad);
    return weight.square().sum();
  };
  const Tensor expected = train({false, false, false}, true, batch);
  EXPECT_TRUE(are_close(train({true, false, true}, true, batch), expected));
  EXPECT_EQ(errors, 2);
  EXPECT_THAT(elements(metric), ElementsAre(4, 4));
}

template <class Optimizer, class Options>
StepCase step_case(const char* name, const Options& options) {
  return {name,
          [=](const std::vector<Tensor>& parameters) { return std::make_unique<Optimizer>(parameters, options); }};
}

INSTANTIATE_TEST_SUITE_P(
    Optimizers, AllOrNothing,
    testing::Values(step_case<optim::SGD>("sgd", optim::SGDOptions(0.1).momentum(0.9).dampening(0.5)),
                    step_case<optim::AdamW>("adamw", optim::AdamWOptions(0.1)),
                    step_case<optim::Adagrad>("adagrad", optim::AdagradOptions(0.1).lr_decay(0.5)),
                    step_case<optim::RMSprop>("rmsprop", optim::RMSpropOptions(0.1).momentum(0.5).centered(true))),
    testing::PrintToStringParamName());

}  // namespace
}  // namespace weft
