// A backward pass that is recorded as a cached subgraph behaves as its nodes would.
#include <gmock/gmock.h>

#include <thread>

#include "tests/support/fusion.hpp"
#include "trace/node.hpp"
#include "weft/ops/updates.hpp"

namespace weft {
namespace {

using support::are_close;
using support::data;
using support::leaf;
using support::Tensors;
using testing::HasSubstr;

class Subgraphs : public support::FusionTest {
 protected:
  Tensor loss_of(const Tensor& input, double scale = 1) const {
    const Tensors halves = (input.mm(weight) + bias).chunk(2, 1);
    return (cat({halves[1].sigmoid() * scale, halves[0].tanh()}, 1).square() * gain).sum();
  }

  Tensors gradients_of(const Tensor& loss) const {
    for (const Tensor& parameter : {weight, bias, gain}) parameter.mutable_grad() = Tensor();
    loss.backward();
    return {weight.grad(), bias.grad(), gain.grad()};
  }

  Tensors reference_gradients() const {
    const ModeGuard reference(Mode::reference);
    return gradients_of(loss_of(x));
  }

  const Tensor x = data({40, 24});
  const Tensor weight = leaf({24, 16});
  const Tensor bias = leaf({16});
  const Tensor gain = leaf({16});
};

TEST_F(Subgraphs, ABackwardPassIsAFewNodesAndTheSameKernels) {
  const auto step = [&] { return gradients_of(loss_of(x)); };
  const Stats packed = run(step);
  const Stats plain = run_without(jit::Pass::fragments, step);
  EXPECT_EQ(packed.kernels_launched, plain.kernels_launched);
  EXPECT_EQ(packed.loops_run, plain.loops_run);

  const Tensor loss = loss_of(x);
  const int64_t before = trace::live_nodes();
  const Tensors gradients = gradients_of(loss);
  constexpr int64_t kSeedCallAndResults = 6;
  EXPECT_LE(trace::live_nodes() - before, kSeedCallAndResults);
}

TEST_F(Subgraphs, NewNumbersAndDataMeetTheSamePlan) {
  for (int step = 0; step < 6; ++step) {
    const Tensor input = data({40, 24});
    const Stats cost = run([&] { return gradients_of(loss_of(input, 2.5 + step)); });
    if (step > 2) {
      EXPECT_EQ(cost.plans_built, 0);
    }
  }
}

TEST_F(Subgraphs, PassesThatDifferInOneDetailAreToldApart) {
  const auto gradients = [&](const Tensor& hidden) { return gradients_of(loss_of(hidden) + hidden.sum()); };
  const Tensor source = leaf({40, 48});
  const auto with_source = [&](const std::function<Tensor()>& hidden) {
    run([&] {
      source.mutable_grad() = Tensor();
      Tensors all = gradients(hidden());
      all.push_back(source.grad());
      return all;
    });
  };
  for (const int64_t start : {0, 7, 24}) with_source([&] { return source.narrow(1, start, 24); });
  for (const int64_t rows : {40, 39, 1}) with_source([&] { return source.slice(0, 0, rows).slice(1, 0, 48, 2); });
  for (const int64_t first : {0, 1})
    with_source([&] { return source.chunk(2, 1)[first] - source.chunk(2, 1)[1 - first].sin(); });
}

TEST_F(Subgraphs, GradientsMayBeReadOneByOneOrDropped) {
  const Tensors expected = reference_gradients();
  Tensors gradients = gradients_of(loss_of(x));
  for (size_t i = 0; i < expected.size(); ++i) EXPECT_TRUE(are_close(gradients[i], expected[i]));

  gradients = gradients_of(loss_of(x));
  gradients[0].reset();
  weight.mutable_grad() = Tensor();
  EXPECT_TRUE(are_close(gradients[2] * 2, expected[2] * 2));
  EXPECT_TRUE(are_close(gradients[1], expected[1]));
}

TEST_F(Subgraphs, OneThatIsPartlyReadMayOutliveItsStep) {
  const Tensors expected = reference_gradients();
  const Tensor kept = gradients_of(loss_of(x))[0].abs();
  EXPECT_TRUE(are_close(bias.grad().norm(), expected[1].norm()));
  for (int step = 0; step < 3; ++step) {
    gradients_of(loss_of(x));
    end_step();
  }
  EXPECT_TRUE(are_close(kept, expected[0].abs()));
}

TEST_F(Subgraphs, OneThatIsPartlyReadMayDecideASize) {
  const Tensor expected = reference_gradients()[0];
  const Tensors gradients = gradients_of(loss_of(x.index_select(0, to_tensor(support::read(arange(40))))));
  eval({gradients[1]});
  EXPECT_EQ(gradients[0].masked_select(gradients[0] > 0).size(0), (expected > 0).sum().item<int64_t>());
}

TEST_F(Subgraphs, ThreadsMayReadTheResultsOfOne) {
  const Tensors expected = reference_gradients();
  for (int round = 0; round < 20; ++round) {
    const Tensors gradients = gradients_of(loss_of(x));
    std::vector<std::jthread> readers;
    readers.reserve(expected.size());
    for (size_t i = 0; i < expected.size(); ++i)
      readers.emplace_back([&, i] { EXPECT_TRUE(are_close(gradients[i], expected[i])); });
  }
}

TEST_F(Subgraphs, AGraphShowsTheirOpsAndChangesNoPlan) {
  run([&] { return gradients_of(loss_of(x)); });
  run([&] { return gradients_of(loss_of(x)); });
  std::string text;
  const Stats cost = run([&] {
    const Tensors gradients = gradients_of(loss_of(x));
    if (current_mode() == Mode::fused) text = graph({gradients[0]}).text();
    return gradients;
  });
  EXPECT_EQ(cost.plans_built, 0);
  EXPECT_THAT(text, HasSubstr("matmul"));
  EXPECT_THAT(text, testing::Not(HasSubstr("subgraph")));
}

TEST_F(Subgraphs, ADeferredErrorReachesTheGradientsAndSparesTheParameters) {
  const Tensor before = weight.detach().clone();
  const Tensors gradients = gradients_of(loss_of(x * support::ones_unless(true).mean()));
  {
    const NoGradGuard no_grad;
    weight.sub_(gradients[0]);
  }
  EXPECT_THAT(support::error_of(end_step), HasSubstr("split_with_sizes"));
  EXPECT_THAT(support::error_of([&] { support::read(gradients[1]); }), HasSubstr("split_with_sizes"));
  EXPECT_TRUE(weight.equal(before));
}

// Three parameters, of which the last two are the same tensor if `are_tied`.
Tensors after_adam_steps(bool are_tied) {
  manual_seed(2);
  const auto three = [] { return Tensors{rand({5, 19}), rand({5, 19}), rand({5, 19})}; };
  Tensors parameters = three();
  if (are_tied) parameters[2] = parameters[1];
  const Tensors gradients = three();
  const Tensors means = three();
  const Tensors squares = three();
  const Tensor none;
  std::vector<AdamTensors> group;
  group.reserve(parameters.size());
  for (size_t i = 0; i < parameters.size(); ++i)
    group.push_back({parameters[i], gradients[i], means[i], squares[i], none});
  for (const double decay : {0.0, 0.0, 0.1}) {
    adam_update_(group, {.beta1 = 0.9, .beta2 = 0.99, .penalty = 0, .decay = decay}, 0.1, 1e-8);
    end_step();
  }
  return {parameters[0], parameters[1], parameters[2], means[1], squares[2]};
}

TEST_F(Subgraphs, AdamUpdatesAGroupAsItWouldEachParameter) {
  for (const bool are_tied : {false, true}) {
    const Tensors actual = after_adam_steps(are_tied);
    const ModeGuard reference(Mode::reference);
    const Tensors expected = after_adam_steps(are_tied);
    for (size_t i = 0; i < actual.size(); ++i) EXPECT_TRUE(are_close(actual[i], expected[i])) << i;
  }
}

}  // namespace
}  // namespace weft
