// When work runs, what is kept, and what the plan cache reuses.
#include <gmock/gmock.h>

#include <cmath>

#include "kernels/memory.hpp"
#include "tests/support/cost.hpp"
#include "trace/node.hpp"
#include "weft/weft.hpp"

namespace weft {
namespace {

using support::are_close;
using support::cost_of;
using support::data;
using support::elements;
using support::kKiB;
using support::kMiB;
using support::leaf;
using testing::ElementsAre;
using Tensors = std::vector<Tensor>;
using Evaluation = support::FusedTest;
using PlanCache = support::FusedTest;
using LongProgram = support::FusedTest;

struct Classifier {
  nn::Linear first{24, 64};
  nn::Linear second{64, 5};
  optim::Adam optimizer{Tensors{first->weight, first->bias, second->weight, second->bias}, 1e-2};

  Tensor loss(const Tensor& x, const Tensor& labels) { return cross_entropy_loss(second(first(x).tanh()), labels); }
};

TEST_F(Evaluation, NothingRunsUntilAValueIsRead) {
  const Tensor x = leaf({6, 8});
  Tensor y;
  const Stats recording = cost_of([&] {
    y = stack(x.exp().chunk(2, 1)).sum(1);
    y.sum().backward();
    EXPECT_THAT(y.sizes().vec(), ElementsAre(2, 4));
    EXPECT_THAT(support::error_of([&] { y + x; }), testing::StartsWith("add: shapes [2, 4] and [6, 8]"));
  });
  EXPECT_EQ(recording.evaluations, 0);
  EXPECT_TRUE(are_close(x.grad(), x.detach().exp()));
}

TEST_F(Evaluation, EagerAndReferenceModesRunEachOpAtItsCall) {
  const Tensor x = data({100});
  const auto three_ops = [&] { (x.exp() * x).view({10, 10}).t().sin(); };
  const ModeGuard eager(Mode::eager);
  const Stats eager_cost = cost_of(three_ops);
  EXPECT_EQ(eager_cost.kernels_launched, 3);
  EXPECT_EQ(eager_cost.kernels_interpreted, std::string(current_isa()) == "portable" ? 3 : 0);
  const ModeGuard reference(Mode::reference);
  EXPECT_EQ(cost_of(three_ops).kernels_interpreted, 3);
}

TEST_F(Evaluation, ANamedIntermediateIsStoredOnlyIfItIsUsedAgain) {
  const Tensor x = data({512, 512});
  Tensor named;
  const Stats first = cost_of([&] {
    named = x.exp();
    named.sum().item<float>();
  });
  EXPECT_LT(first.peak_bytes, 16 * kKiB);

  // A running average that is read only through other ops must not grow into an ever longer chain.
  Tensor average = zeros({512, 512});
  const auto advance = [&](int steps) {
    for (int step = 0; step < steps; ++step) {
      average = average * 0.5 + x;
      average.sum().item<float>();
    }
  };
  advance(5);
  reset_stats();
  advance(20);
  EXPECT_EQ(stats().plans_built, 0);
  EXPECT_TRUE(are_close(average, x * 2));
}

TEST_F(Evaluation, ACostlyResultThatIsStillWantedIsComputedOnce) {
  const Tensor x = data({128, 128});
  const Tensor product = x.matmul(x);
  product.sum().item<float>();
  reset_stats();
  eval({product});
  EXPECT_EQ(stats().evaluations, 0);
}

TEST_F(Evaluation, ReadingTheLossBeforeBackwardChangesNoGradientAndRepeatsNoMatmul) {
  Classifier model;
  const Tensor x = data({32, 24});
  const Tensor labels = randint(5, {32});
  const Tensors parameters{model.first->weight, model.first->bias, model.second->weight};
  const Tensors expected = autograd::grad({model.loss(x, labels)}, parameters);
  eval(expected);

  const Tensor loss = model.loss(x, labels);
  eval({loss});
  const auto early = loss.item<float>();
  loss.backward();
  const std::string backward = graph({model.first->weight.grad(), model.second->weight.grad()}).text();
  EXPECT_EQ(support::occurrences(backward, "matmul"), 3);
  for (size_t i = 0; i < parameters.size(); ++i) EXPECT_TRUE(are_close(parameters[i].grad(), expected[i]));
  EXPECT_EQ(loss.item<float>(), early);
}

TEST_F(Evaluation, EndStepComputesWritesGradientsAndScalarsOnly) {
  const Tensor weight = leaf({8});
  const Tensor written = data({8});
  const Tensor loss = weight.square().sum();
  const Tensor live_out = data({8}) * 3;
  loss.backward();
  written.add_(1);
  end_step();
  reset_stats();
  eval({loss, weight.grad(), written});
  EXPECT_EQ(stats().evaluations, 0);
  synchronize();
  EXPECT_EQ(stats().evaluations, 1);
  eval({live_out});
  EXPECT_EQ(stats().evaluations, 1);
}

TEST_F(Evaluation, NamedTemporariesAreNotComputedButOnesThatOutliveTheirStepAre) {
  const Tensor x = data({256, 256});
  const Tensor weight = leaf({256, 256});
  const auto step = [&] {
    Tensor row = (x * weight)[0].detach() * 1;
    weight.data().mul_(2);
    end_step();
    return row;
  };
  const auto is_computed = [](const Tensor& tensor) {
    return support::occurrences(graph({tensor}).text(), "mul") == 0;
  };
  end_step();
  EXPECT_TRUE(is_computed(step()));
  const Tensor before = (x * weight)[0].detach().clone();
  eval({before});
  const Tensor kept = step();
  EXPECT_FALSE(is_computed(kept));
  step();
  EXPECT_TRUE(is_computed(kept));
  EXPECT_TRUE(kept.equal(before));
}

TEST_F(Evaluation, ASecondBackwardNeedsRetainGraph) {
  const Tensor x = tensor({1.0, 2.0}, requires_grad());
  const Tensor loss = (x * x).sum();
  loss.backward({}, true);
  loss.backward();
  EXPECT_THAT(elements(x.grad()), ElementsAre(4, 8));
  EXPECT_THAT(support::error_of([&] { loss.backward(); }), testing::HasSubstr("retain_graph"));
  EXPECT_THAT(elements(x.grad()), ElementsAre(4, 8));
}

TEST_F(Evaluation, TheSameProgramGivesTheSameBits) {
  const Tensor x = data({3000, 300});
  const auto run = [&] { return elements(cat({x.exp().sum(0), x.t().matmul(x).sum(1), x.sum().view({1})})); };
  const std::vector<double> first = run();
  for (int round = 0; round < 5; ++round) EXPECT_EQ(run(), first);
}

TEST_F(PlanCache, ATrainingLoopBuildsNothingAndHoldsItsMemoryFlat) {
  Classifier model;
  const Tensor images = data({4000, 24});
  const Tensor labels = images.narrow(1, 0, 5).argmax(1);
  Tensors kept_for_logging;
  const auto train = [&](int from, int to) {
    for (int step = from; step < to; ++step) {
      const int64_t start = (step * 37) % 3900;
      model.optimizer.param_groups()[0].options().set_lr(1e-2 / (1 + (0.01 * step)));
      model.optimizer.zero_grad();
      const Tensor loss = model.loss(images.narrow(0, start, 64), labels.narrow(0, start, 64));
      loss.backward();
      model.optimizer.step();
      kept_for_logging.push_back(loss);
    }
  };
  train(0, 4);
  reset_stats();
  const int64_t bytes = kernels::bytes_in_use();
  const int64_t nodes = trace::live_nodes();
  train(4, 304);
  EXPECT_EQ(stats().plans_built, 0);
  EXPECT_EQ(stats().kernels_compiled, 0);
  EXPECT_EQ(stats().evaluations, 300);
  // Each loss that was kept costs its own four bytes, and holds no activation.
  EXPECT_EQ(kernels::bytes_in_use() - bytes, 300 * 4);
  EXPECT_EQ(trace::live_nodes() - nodes, 300);
  EXPECT_LT(kept_for_logging.back().item<float>(), kept_for_logging.front().item<float>() / 3);
}

TEST_F(PlanCache, RunningStatisticsThatAreNeverReadHoldNoActivations) {
  const Tensor x = data({256, 32});
  const Tensor weight = leaf({32, 256});
  optim::SGD optimizer({weight}, 1e-3);
  Tensor mean = zeros({256});
  Tensor average = zeros({32, 256});
  const auto train = [&](int steps) {
    for (int step = 0; step < steps; ++step) {
      optimizer.zero_grad();
      const Tensor y = x.mm(weight);
      mean = mean * 0.9 + y.detach().mean(0) * 0.1;
      average = average * 0.9 + weight.detach() * 0.1;
      y.square().mean().backward();
      optimizer.step();
    }
  };
  train(4);
  reset_stats();
  const int64_t bytes = kernels::bytes_in_use();
  train(50);
  EXPECT_EQ(kernels::bytes_in_use(), bytes);
  EXPECT_EQ(stats().plans_built, 0);
}

TEST_F(PlanCache, EachPieceOfASplitUsesOnePlan) {
  const Tensor x = arange(800.0);
  double total = 0;
  const Stats cost = cost_of([&] {
    for (const Tensor& piece : x.split(8)) total += piece.sum().item<double>();
  });
  EXPECT_EQ(total, 799 * 400);
  EXPECT_LE(cost.plans_built, 1);
}

TEST_F(PlanCache, GuardsTellDisjointRegionsFromOverlappingOnes) {
  const auto check = [](int64_t i, int64_t j) {
    const Tensor x = leaf({12, 3});
    (x.exp().narrow(0, i, 4) * 2 + x.narrow(0, j, 4) + x.narrow(0, i, 4)).sum().backward();
    const std::vector<double> values = elements(x);
    const std::vector<double> gradient = elements(x.grad());
    for (int64_t at = 0; at < 36; ++at) {
      const auto covers = [&](int64_t start) { return at / 3 >= start && at / 3 < start + 4 ? 1.0 : 0.0; };
      ASSERT_NEAR(gradient[at], (covers(i) * (2 * std::exp(values[at]) + 1)) + covers(j), 1e-4) << i << ", " << j;
    }
  };
  reset_stats();
  for (int64_t i = 0; i <= 8; ++i) {
    for (int64_t j = 8; j >= 0; --j) check(i, j);
  }
  EXPECT_LE(stats().plans_built, 6);
}

TEST_F(PlanCache, AMovingSliceOfACatSoonStopsBuilding) {
  const Tensor a = arange(10.0);
  reset_stats();
  for (int64_t start = 0; start <= 17; ++start) {
    const Tensor window = cat({a * 1, a + 10}).narrow(0, start, 3) + 0;
    const auto first = static_cast<double>(start);
    ASSERT_THAT(elements(window), ElementsAre(first, first + 1, first + 2));
  }
  EXPECT_LE(stats().plans_built, 5);
}

TEST_F(PlanCache, TheKeyKnowsWhichInputsAreTheSame) {
  const Tensor a = tensor({1.0, 2.0});
  const Tensor b = tensor({5.0, 7.0});
  EXPECT_THAT(elements(a - a), ElementsAre(0, 0));
  EXPECT_THAT(elements(b - a), ElementsAre(4, 5));
}

TEST_F(PlanCache, TheKeyKnowsWhichInputsMayBeOverwritten) {
  const Tensor x = tensor({1.0, 2.0, 3.0});
  x.mul_(2);
  end_step();
  const Tensor earlier = x.clone();
  x.mul_(2);
  end_step();
  EXPECT_THAT(elements(earlier), ElementsAre(2, 4, 6));
  EXPECT_THAT(elements(x), ElementsAre(4, 8, 12));
}

TEST_F(LongProgram, AMillionOpChainIsEvaluatedDifferentiatedAndDropped) {
  constexpr int kOps = 1'000'000;
  const auto chain = [](Tensor x) {
    for (int op = 0; op < kOps; op += 2) x = -x + 1;
    return x;
  };
  const Tensor x = tensor({0.25, 3.0}, requires_grad());
  const int64_t nodes = trace::live_nodes();
  {
    const Tensor y = chain(x) * tensor({2.0, 5.0});
    y.sum().backward();
    EXPECT_THAT(elements(y), ElementsAre(0.5, 15));
    EXPECT_THAT(elements(x.grad()), ElementsAre(2, 5));
  }
  EXPECT_LE(trace::live_nodes() - nodes, 1);
}

TEST_F(LongProgram, ALongChainOfViewsIsReadAndDropped) {
  Tensor x = tensor({{1.0, 2.0}, {3.0, 4.0}});
  for (int op = 0; op < 200'001; ++op) x = x.t();
  EXPECT_THAT(elements(x + 0), ElementsAre(1, 3, 2, 4));
}

TEST_F(LongProgram, ALoopThatNeverReadsStaysSmallAndReusesItsPlans) {
  const Tensor weight = ones({64, 64}, requires_grad());
  constexpr int kSteps = 8000;
  const Stats cost = cost_of([&] {
    for (int step = 0; step < kSteps; ++step) {
      weight.square().sum().backward();
      const NoGradGuard no_grad;
      weight.sub_(weight.grad() * 1e-4);
      weight.grad().zero_();
    }
  });
  EXPECT_GE(cost.evaluations, 3);
  EXPECT_LE(cost.plans_built, 3);
  EXPECT_LE(cost.peak_bytes, 4 * kMiB);
  EXPECT_TRUE(are_close(weight, full({64, 64}, std::pow(1 - 2e-4, kSteps)), 1e-3));
}

TEST_F(LongProgram, OnePlanHoldsOnlyAFewOfItsStepsAtATime) {
  const Tensor row = data({256});
  const Tensor start = data({256, 256}) * 0.1;
  const auto run = [&] {
    Tensor weight = start;
    Tensor total = zeros({256});
    const Tensor counts = zeros({1 << 16});
    for (int step = 0; step < 400; ++step) {
      total = total * 0.5 + weight.mm(weight * row)[0];
      weight = weight * 0.999;
      counts.index_add_(0, arange(step, step + 8), ones({8}));
    }
    return cat({total, counts});
  };
  Tensor result;
  EXPECT_LE(cost_of([&] { eval({result = run()}); }).peak_bytes, 40 * kMiB);
  const ModeGuard eager(Mode::eager);
  EXPECT_TRUE(are_close(result, run()));
}

TEST_F(LongProgram, ALoopThatNeverReadsLetsGoOfItsBatches) {
  const Tensor weight = ones({1 << 20}, requires_grad());
  const std::vector<float> batch(1 << 20, 0.5F);
  const Stats cost = cost_of([&] {
    for (int step = 0; step < 100; ++step)
      (weight * from_bytes(std::as_bytes(std::span(batch)), {1 << 20})).sum().backward();
  });
  EXPECT_LE(cost.peak_bytes, 160 * kMiB);
  EXPECT_EQ(weight.grad().min().item<float>(), 50);
}

}  // namespace
}  // namespace weft
