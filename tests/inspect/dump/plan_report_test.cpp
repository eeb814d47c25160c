// What graph() says of real work: names, phases, launches, the reasons for their boundaries, and memory.
#include <gmock/gmock.h>

#include "tests/support/cost.hpp"
#include "tests/support/reports.hpp"
#include "weft/nn/linear.hpp"

namespace weft {
namespace {

using support::data;
using support::leaf;
using support::line_with;
using support::occurrences;
using support::saved_text;
using testing::HasSubstr;
using testing::Not;
using PlanReport = support::FusedTest;

std::string why_apart(const Tensor& result) { return line_with(saved_text(graph({result})), "why it is apart"); }

TEST_F(PlanReport, ShowsNamesAndParameterPaths) {
  nn::Module model;
  const auto block = model.register_module("block", std::make_shared<nn::Module>());
  nn::Linear layer = block->register_module("layer", nn::Linear(4, 3));
  nn::Module outer;
  outer.register_module("encoder", block);
  synchronize();

  const Tensor hidden = named(layer(data({2, 4})).tanh(), "hidden");
  const Tensor half = named(hidden.chunk(2)[1], "half");
  half.sum().backward();
  const std::string text = graph({half, layer->weight.grad()}).text();
  EXPECT_THAT(line_with(text, "float32[3, 4] = input"), HasSubstr("\"encoder.layer.weight\""));
  EXPECT_THAT(line_with(text, "= tanh("), HasSubstr("\"hidden\""));
  EXPECT_THAT(line_with(text, "= split_with_sizes("), HasSubstr("\"half\""));
  EXPECT_THAT(text, HasSubstr("backward, \"encoder.layer.weight.grad\""));
}

TEST_F(PlanReport, ANameOutlivesUpdatesAndItsHandle) {
  const Tensor weight = named(data({3}), "weight");
  weight.detach().add_(1);
  synchronize();
  const Tensor result = named(weight.sin(), "wave").exp();
  const std::string text = graph({result}).text();
  EXPECT_THAT(line_with(text, "= input"), HasSubstr("\"weight\""));
  EXPECT_THAT(line_with(text, "= sin("), HasSubstr("\"wave\""));
  EXPECT_THAT(support::error_of([] { named(Tensor(), "x"); }), HasSubstr("named: the tensor is undefined"));
}

TEST_F(PlanReport, TellsForwardBackwardAndUpdateApart) {
  const Tensor x = leaf({5});
  x.exp().sin().sum().backward();
  const NoGradGuard no_grad;
  x.sub_(x.grad().sqrt());
  const std::string text = graph({x}).text();
  EXPECT_THAT(line_with(text, "= exp("), Not(HasSubstr("#")));
  EXPECT_THAT(line_with(text, "= cos("), HasSubstr("# backward"));
  EXPECT_THAT(line_with(text, "= sqrt("), HasSubstr("# update"));
}

TEST_F(PlanReport, PutsEachOpInItsLaunch) {
  const Tensor x = data({512, 512});
  const Tensor result = (x.sin() - x.exp().sum(0)).tanh() + x.sin();
  const std::string text = saved_text(graph({result}));
  EXPECT_THAT(line_with(text, "= exp("), HasSubstr("# launch 0"));
  EXPECT_THAT(line_with(text, "= tanh("), HasSubstr("# launch 1"));
  const std::string recorded = text.substr(0, text.find("== simplified"));
  EXPECT_EQ(occurrences(recorded, "= sin(%0)  # launch 1"), 2);
  EXPECT_THAT(line_with(text, "from launch 0"), HasSubstr("reduce_add"));
  EXPECT_THAT(text, HasSubstr(" kernels and 2 launches"));
  EXPECT_EQ(support::cost_of([&] { eval({(x.sin() - x.exp().sum(0)).tanh() + x.sin()}); }).kernels_launched, 2);
}

TEST_F(PlanReport, GivesTheReasonForEachKindOfBoundary) {
  const Tensor x = data({256, 256});
  const Tensor places = randint(256, {256}, kInt64);
  eval({places});
  EXPECT_THAT(why_apart(x - x.sum(0)), HasSubstr("reduction over the rows"));
  const Tensor wave = x.sin();
  EXPECT_THAT(why_apart(wave + wave.t()), HasSubstr("other rows"));
  EXPECT_THAT(why_apart(x.matmul(x)), HasSubstr("packed operand"));
  EXPECT_THAT(why_apart(x.sin().t().matmul(x)), HasSubstr("sums over the rows"));
  EXPECT_THAT(saved_text(graph({x.index({x > 0}).sin()})), HasSubstr("size that depends on values"));
  EXPECT_THAT(saved_text(graph({x.index_add(0, places, x)})), HasSubstr("scatter"));
}

TEST_F(PlanReport, ShowsWhereBuffersLie) {
  const Tensor x = data({4096, 64});
  const Tensor weight = data({64, 64});
  const Tensor state = data({4096, 64});
  state.add_(x.matmul(weight).softmax(1).sum(0));
  const std::string text = saved_text(graph({state}));
  EXPECT_THAT(line_with(text, "holds %3 matmul"), HasSubstr("at scratch"));
  EXPECT_THAT(text, HasSubstr("at arena"));
  EXPECT_THAT(line_with(text, "output0: "), HasSubstr("written over input"));
}

TEST_F(PlanReport, LookingChangesNothingThatRunsLater) {
  const Tensor x = data({33, 77});
  const auto cost = [&](bool looks) {
    return support::cost_of([&] {
      const Tensor kept = x.erf().atan();
      const Tensor total = kept.sum();
      if (looks) graph({total});
      eval({total});
    });
  };
  const Stats first = cost(true);
  EXPECT_EQ(first.plans_built, 1);
  EXPECT_EQ(first.evaluations, 1);
  EXPECT_EQ(first.kernels_compiled > 0, std::string_view(current_isa()) != "portable");
  const Stats second = cost(false);
  EXPECT_EQ(second.plans_built, 0);
  EXPECT_EQ(second.kernels_launched, first.kernels_launched);
}

TEST_F(PlanReport, TimingLeavesTensorsPendingAndInputsWhole) {
  const Tensor count = zeros({1000});
  synchronize();
  count.add_(1);
  reset_stats();
  EXPECT_THAT(saved_text(graph({count}), ".json"), testing::ContainsRegex("\"runs\": ?0"));
  EXPECT_THAT(saved_text(timed_graph({count}), ".json"), testing::ContainsRegex("\"runs\": ?[1-9]"));
  EXPECT_EQ(stats().evaluations, 0);
  EXPECT_EQ(count.sum().item<int>(), 1000);
}

TEST_F(PlanReport, SaysWhyThereIsNoPlan) { EXPECT_THAT(saved_text(graph({data({2})})), HasSubstr("computed already")); }

}  // namespace
}  // namespace weft
