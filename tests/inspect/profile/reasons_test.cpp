// What forced each evaluation, and why each plan had to be built.
#include <gmock/gmock.h>

#include "tests/support/cost.hpp"
#include "weft/profiler.hpp"

namespace weft {
namespace {

using support::data;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using Reasons = support::FusedTest;

std::vector<std::string> causes_of(const std::function<void()>& work) {
  synchronize();
  const Profiler profiler;
  work();
  std::vector<std::string> causes;
  for (const CauseProfile& cause : profiler.profile().causes) causes.push_back(cause.cause);
  return causes;
}

TEST_F(Reasons, TheCauseIsTheCallThatTheUserMade) {
  const Tensor x = data({6});
  const auto selection = [&] { return x.masked_select(x > 0); };
  std::array<float, 6> memory{};
  const std::vector<std::pair<std::string, std::function<void()>>> cases{
      {"item()", [&] { x.sum().item<float>(); }},
      {"printing", [&] { str(x * 2); }},
      {"printing", [&] { str(selection()); }},
      {"eval()", [&] { eval({x * 2}); }},
      {"copy_to()", [&] { (x * 2).copy_to(std::as_writable_bytes(std::span(memory))); }},
      {"data_ptr() or accessor()", [&] { (x * 2).data_ptr(); }},
      {"equal()", [&] { x.equal(x * 2); }},
      {"allclose()", [&] { x.allclose(x * 2); }},
      {"size(), or an op that needs it", [&] { selection().size(0); }},
      {"sizes(), or an op that needs it", [&] { selection().sizes(); }},
      {"numel(), or an op that needs it", [&] { selection().numel(); }},
      {"a call that needs the value of a size", [&] { static_cast<void>(selection().sym_size(0) == 2); }},
      {"a write into externally aliased memory", [&] { from_blob(memory.data(), {6}).add_(x); }},
      {"a store into a small part of a tensor", [&] { (x * 2)[1] = 0; }},
      {"end_step() or an optimizer", [&] { x.mul_(2), end_step(); }},
      {"synchronize()", [&] { x.mul_(2), synchronize(); }},
      {"an op outside fused mode",
       [&] {
         const ModeGuard eager(Mode::eager);
         x.exp();
       }},
  };
  for (const auto& [cause, work] : cases) EXPECT_THAT(causes_of(work), ElementsAre(cause));
}

TEST_F(Reasons, AThrowLeavesNoCauseBehind) {
  const Tensor x = data({6});
  EXPECT_THROW(x.item(), Error);
  EXPECT_THAT(causes_of([&] { eval({x * 2}); }), ElementsAre("eval()"));
}

TEST_F(Reasons, ALoopThatNeverReadsNamesTheBudget) {
  const Tensor weight = support::leaf({2});
  const auto accumulate = [&] {
    for (int step = 0; step < 10'000; ++step) weight.sin().sum().backward();
  };
  EXPECT_THAT(causes_of(accumulate), ElementsAre("the budget for pending work, after backward()"));
  const auto hoard = [] {
    std::vector<Tensor> kept(300'000);
    for (Tensor& each : kept) each = zeros({2});
  };
  EXPECT_THAT(causes_of(hoard), ElementsAre("the budget for pending work"));
}

// ---- Misses. The cache is the process's, so each test has a graph that no other has. ----

// The miss of the one plan that `second` builds, with "the first" for the name of the plan that `first` ran.
std::string miss_of(const std::function<void()>& first, const std::function<void()>& second) {
  synchronize();
  const Profiler profiler;
  first();
  second();
  const std::vector<PlanProfile> plans = profiler.profile().plans;
  if (plans.size() != 2) return str(plans.size(), " plans ran");
  const std::string opening = str("Unlike plan ", plans[0].plan, ':');
  return plans[1].miss.starts_with(opening) ? "Unlike the first:" + plans[1].miss.substr(opening.size())
                                            : plans[1].miss;
}

TEST_F(Reasons, AShapeOrDtypeThatChangedIsNamed) {
  const auto run = [](const Tensor& x) { return [x] { eval({x.erf().ceil().sin().sum(1)}); }; };
  EXPECT_EQ(miss_of(run(data({128, 7})), run(data({96, 7}))),
            "Unlike the first: %0 (input) is float32[96, 7], not float32[128, 7], and 4 other nodes differ.");
  const auto other = [](const Tensor& x) { return [x] { eval({x.erf().floor().cos().trunc()}); }; };
  EXPECT_THAT(miss_of(other(data({5})), other(data({5}).to(kFloat64))),
              HasSubstr("the first: %0 (input) is float64[5], not float32[5]"));
}

TEST_F(Reasons, OtherOpsAreNamedAndCounted) {
  const Tensor x = data({11});
  const auto stem = [&] { return x.log1p().erf().round().expm1().cos(); };
  EXPECT_EQ(miss_of([&] { eval({stem().tanh().sqrt()}); }, [&] { eval({stem().sin().sin().sqrt()}); }),
            "Unlike the first: %6 is sin(%5), not tanh(%5); it has 2 more sin, 1 fewer tanh.");
}

TEST_F(Reasons, TheNearestPlanIsFoundAmongMany) {
  const Tensor x = data({13});
  const auto chain = [&](const Tensor& start, Tensor (*op)(const Tensor&)) {
    Tensor y = start;
    for (int i = 0; i < 40; ++i) y = op(y) * x;
    eval({y});
  };
  const Profiler profiler;
  chain(x, [](const Tensor& y) { return y.erf(); });
  chain(x, [](const Tensor& y) { return y.cos(); });
  chain(x, [](const Tensor& y) { return y.round(); });
  chain(x.neg(), [](const Tensor& y) { return y.cos(); });  // Every later node has moved.
  const std::vector<PlanProfile> plans = profiler.profile().plans;
  EXPECT_EQ(plans.back().miss, str("Unlike plan ", plans[1].plan, ": %1 is neg(%0), not cos(%0); it has 1 more neg."));
}

TEST_F(Reasons, AnUnrelatedGraphIsNotCompared) {
  const Tensor x = data({3});
  const auto long_chain = [&] {
    Tensor y = x;
    for (int i = 0; i < 300; ++i) y = y.trunc();
    eval({y});
  };
  EXPECT_EQ(miss_of([&] { eval({x + x}); }, long_chain), "No cached plan is like it.");
}

TEST_F(Reasons, AHandleThatIsKeptIsNamed) {
  const Tensor x = data({4, 9});
  Tensor kept;
  const auto run = [&](bool keeps) {
    Tensor sums = x.erf().sigmoid().sum(1);
    const Tensor result = sums.log().ceil();
    kept = keeps ? sums : Tensor();
    sums = Tensor();
    eval({result});
  };
  EXPECT_EQ(miss_of([&] { run(false); }, [&] { run(true); }), "Unlike the first: %3 (reduce_add) is now kept.");

  std::vector inputs{data({17}), data({17})};
  const auto consume = [&] {
    const Tensor result = inputs.back().round().erf().log();
    inputs.pop_back();
    eval({result});
  };
  kept = inputs.front();
  EXPECT_EQ(miss_of(consume, consume), "Unlike the first: %0 (input) is now needed afterwards.");
}

TEST_F(Reasons, AnOptionThatChangedIsNamed) {
  const Tensor x = data({19});
  const auto run = [&] { eval({x.ceil().log1p().ceil().erf()}); };
  EXPECT_EQ(miss_of(run, [&] { set_num_threads(3), run(); }), "Unlike the first: the thread count is 3, not 2.");
}

TEST_F(Reasons, AStartThatAPlanAssumedIsNamed) {
  const Tensor x = data({10});
  const auto from = [&](int64_t start) {
    return [&x, start] { eval({cat({x.erf(), x.ceil()}).narrow(0, start, 4).log1p()}); };
  };
  EXPECT_THAT(miss_of(from(2), from(13)), testing::MatchesRegex("Unlike the first: %[0-9]+ .* starts at 13, not 2."));
}

TEST_F(Reasons, APlanForAnySizeSaysSo) {
  std::vector<Tensor> inputs;
  for (int64_t size = 30; size < 40; ++size) inputs.push_back(data({size}));
  const Profiler profiler;
  for (const Tensor& x : inputs) eval({x.trunc().erf().trunc().sin()});
  EXPECT_THAT(profiler.profile().plans.back().miss, EndsWith("so this plan takes them as arguments."));
}

}  // namespace
}  // namespace weft
