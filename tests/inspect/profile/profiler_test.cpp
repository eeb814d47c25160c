// The profiler's counts, its trace and its limits.
#include <gmock/gmock.h>

#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <thread>

#include "inspect/profile/recorder.hpp"
#include "tests/support/cost.hpp"
#include "weft/profiler.hpp"

namespace weft {
namespace {

using support::data;
using testing::HasSubstr;
using testing::SizeIs;
using Json = nlohmann::json;
using Profiling = support::FusedTest;

Profile profile_of(const std::function<void()>& work) {
  synchronize();
  const Profiler profiler;
  work();
  return profiler.profile();
}

// Bytes read, bytes written and flops.
using Work = std::array<int64_t, 3>;

Work work_of(const std::function<Tensor()>& compute) {
  const KernelTotals totals = profile_of([&] { eval({compute()}); }).all_kernels;
  return {totals.bytes_read, totals.bytes_written, totals.flops};
}

TEST_F(Profiling, AFusedChainMovesOnlyItsEnds) {
  const Tensor x = data({1000});
  const auto chain = [&] { return (x * x + 1).tanh(); };
  EXPECT_EQ(work_of(chain), (Work{4000, 4000, 3000}));
  const ModeGuard eager(Mode::eager);
  EXPECT_EQ(work_of(chain), (Work{12'000, 12'000, 3000}));
}

TEST_F(Profiling, EachElementCountsOnce) {
  const Tensor x = data({100, 64});
  const Tensor row = data({64});
  EXPECT_EQ(work_of([&] { return x * row; }), (Work{4 * (6400 + 64), 4 * 6400, 6400}));
  EXPECT_EQ(work_of([&] { return x.sum(1); }), (Work{4 * 6400, 4 * 100, 6400}));
  EXPECT_EQ(work_of([&] { return x.chunk(4, 1)[1].exp(); }), (Work{4 * 1600, 4 * 1600, 1600}));
  EXPECT_EQ(work_of([&] { return cat({x, x.sin()}, 1); }), (Work{4 * 6400, 8 * 6400, 6400}));
}

TEST_F(Profiling, AMatmulCountsTwoFlopsForEachMultiplyAdd) {
  const Tensor a = data({24, 50});
  const Tensor b = data({50, 32});
  const Work work = work_of([&] { return a.matmul(b).relu(); });
  // If b is packed by a launch of its own, it is written and read once more.
  const int64_t packed = work[1] - (4 * 24 * 32);
  EXPECT_THAT(packed, testing::AnyOf(0, 4 * 50 * 32));
  EXPECT_EQ(work[0], (4 * (24 * 50 + 50 * 32)) + packed);
  EXPECT_EQ(work[2], (2 * 50 + 1) * 24 * 32);
}

TEST_F(Profiling, AGatherReadsOnlyWhatItTakes) {
  const Tensor table = data({10'000, 16});
  const Tensor indices = randint(10'000, {5});
  const Work work = work_of([&] { return table.index_select(0, indices); });
  EXPECT_GE(work[0], 4 * 5 * 16);
  EXPECT_LT(work[0], 4 * 5 * 16 + 256);
}

TEST_F(Profiling, WorkFollowsTheSizesOfEachRun) {
  const Tensor x = data({1000, 8});
  const Tensor weight = data({8, 4});
  const auto flops_with = [&](int64_t rows) {
    const Tensor mask = arange(1000) < rows;
    const Profile profile = profile_of([&] { eval({x.index({mask}).matmul(weight)}); });
    return std::pair(profile.all_kernels.flops, profile.plans_built);
  };
  EXPECT_EQ(flops_with(300).first, 2 * 300 * 8 * 4);
  for (const int64_t rows : {0, 1, 1000}) EXPECT_EQ(flops_with(rows), std::pair(2 * rows * 8 * 4, int64_t{0}));

  // These soon share a plan, too.
  for (int64_t size = 20; size < 30; ++size) {
    const Tensor y = data({size});
    EXPECT_EQ(work_of([&] { return y.cos(); }), (Work{4 * size, 4 * size, size}));
  }
}

TEST_F(Profiling, TheTablesAddUp) {
  const Tensor x = data({40, 40});
  const auto step = [&] { x.matmul(x).expm1().matmul(x.t() / x.sum()).amax().item<float>(); };
  reset_stats();
  const Profile profile = profile_of([&] {
    for (int round = 0; round < 3; ++round) step();
  });
  EXPECT_EQ(profile.evaluations, 3);
  EXPECT_EQ(profile.plans_built, 1);
  EXPECT_EQ(profile.all_kernels.runs, stats().kernels_launched);
  EXPECT_DOUBLE_EQ(profile.compile_seconds, stats().compile_seconds);
  EXPECT_EQ(profile.peak_bytes, stats().peak_bytes);
  ASSERT_THAT(profile.plans, SizeIs(1));
  EXPECT_EQ(profile.plans[0].runs, 3);
  EXPECT_EQ(3 * std::ssize(profile.kernels), profile.all_kernels.runs);
  EXPECT_THAT(str(profile), testing::AllOf(HasSubstr("3 evaluations"), HasSubstr("GFLOP/s"), HasSubstr("item()"),
                                           HasSubstr("matmul [40, 40, 40]"), HasSubstr("expm1")));
  EXPECT_THAT(profile.text(0), testing::AllOf(HasSubstr("all others"), HasSubstr("and 1 more plan\n")));

  const Profile later = profile_of(step);
  EXPECT_EQ(later.compile_seconds, 0);
  EXPECT_EQ(later.plans[0].compile_seconds, profile.plans[0].compile_seconds);
  EXPECT_EQ(later.plans[0].miss, "");
}

TEST_F(Profiling, APlanKeepsTheCountOfItsTimedRuns) {
  struct MeterKeeper : inspection::Listener {
    void add(const inspection::Observation& observation) override { meter = observation.plan->meter; }
    std::shared_ptr<const jit::PlanMeter> meter;
  } keeper;
  const Tensor x = data({77});
  add_listener(keeper);
  for (int round = 0; round < 2; ++round) eval({x.erf().log1p()});
  remove_listener(keeper);
  eval({x.erf().log1p()});
  EXPECT_EQ(keeper.meter->mean_time(0).runs, 2);
  EXPECT_EQ(keeper.meter->estimated_work(0).flops, 2 * 77);
  EXPECT_EQ(keeper.meter->label(0), "loop [77]: erf log1p");
}

TEST_F(Profiling, ProfilersNestAndStop) {
  const Tensor x = data({3});
  Profiler outer;
  eval({x + 1});
  {
    const Profiler inner;
    eval({x + 2});
    EXPECT_EQ(inner.profile().evaluations, 1);
  }
  eval({x + 3});
  outer.stop();
  eval({x + 4});
  outer.stop();
  EXPECT_EQ(outer.profile().evaluations, 3);
  EXPECT_THAT(str(Profiler().profile()), HasSubstr("0 evaluations"));
}

// ---- The trace ----

std::filesystem::path trace_path() {
  return std::filesystem::path(testing::TempDir()) /
         str(testing::UnitTest::GetInstance()->current_test_info()->name(), ".json");
}

// Perfetto drops a span that overlaps another on its thread, unless one lies inside the other.
std::map<std::string, int> count_nested_spans(const Json& trace) {
  std::map<std::string, int> counts;
  std::map<int, std::vector<std::pair<int64_t, int64_t>>> open_spans;
  for (const Json& event : trace.at("traceEvents")) {
    if (event.at("ph").get<std::string>() != "X") continue;
    const auto category = event.at("cat").get<std::string>();
    const int64_t start = std::llround(1e3 * event.at("ts").get<double>());
    const int64_t end = start + std::llround(1e3 * event.at("dur").get<double>());
    auto& open = open_spans[event.at("tid").get<int>()];
    EXPECT_LE(0, start);
    EXPECT_LE(start, end);
    const size_t depth = category == "launch" || category == "compiling" ? 1 : 0;
    if (open.size() > depth) {
      EXPECT_GE(start, open[depth].second) << category << " overlaps the span before it";
    }
    open.resize(depth);
    if (depth == 1) {
      EXPECT_TRUE(start >= open[0].first && end <= open[0].second) << category << " is outside its evaluation";
    }
    open.emplace_back(start, end);
    ++counts[category];
  }
  counts["threads"] = static_cast<int>(open_spans.size());
  return counts;
}

TEST_F(Profiling, EveryThreadIsSeenWhileOtherProfilersComeAndGo) {
  constexpr int kThreads = 4;
  constexpr int kRounds = 50;
  const Tensor x = data({500});
  const Profiler profiler;
  {
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (int thread = 0; thread < kThreads; ++thread) {
      threads.emplace_back([&] {
        const ModeGuard fused(Mode::fused);
        for (int round = 0; round < kRounds; ++round) {
          const Profiler own;
          eval({x.sin().sigmoid().floor()});
          EXPECT_GE(own.profile().evaluations, 1);
          EXPECT_GE(profiler.profile().evaluations, round + 1);
        }
      });
    }
  }
  EXPECT_EQ(profiler.profile().all_kernels.flops, kThreads * kRounds * 3 * 500);
  profiler.save_trace(trace_path());
  std::map<std::string, int> counts = count_nested_spans(Json::parse(std::ifstream(trace_path())));
  std::filesystem::remove(trace_path());
  EXPECT_EQ(counts["threads"], kThreads);
  EXPECT_EQ(counts["evaluation"], kThreads * kRounds);
  EXPECT_EQ(counts["launch"], kThreads * kRounds);
  EXPECT_EQ(counts["compiling"], profiler.profile().plans_built);
  EXPECT_THAT(support::error_of([&] { profiler.save_trace("/dev/null/trace.json"); }),
              HasSubstr("save_trace: cannot write /dev/null/trace.json"));
}

TEST_F(Profiling, MemoryIsBoundedButTheTotalsAreWhole) {
  const Tensor x = data({10});
  const inspection::Recorder recorder({.launches = 3, .events = 8});
  for (int length = 1; length <= 20; ++length) {
    Tensor y = x;
    for (int op = 0; op < length; ++op) y = y.sin();
    eval({y});
  }
  const Profile profile = recorder.profile();
  EXPECT_THAT(profile.kernels, SizeIs(3));
  EXPECT_THAT(profile.plans, SizeIs(3));
  EXPECT_EQ(profile.all_kernels.flops, 10 * 210);
  std::stringstream text;
  recorder.write_trace(text);
  const Json trace = Json::parse(text);
  const int kept = count_nested_spans(trace)["evaluation"];
  EXPECT_LE(kept, 3);
  EXPECT_EQ(kept + trace.at("otherData").at("dropped_evaluations").get<int>(), 20);
}

// The variable is read once, so these run in a fresh process.
[[noreturn]] void run_with_profile(const std::string& path) {
  setenv("WEFT_PROFILE", path.c_str(), 1);
  std::cerr << support::error_of([] { arange(9.0).sqrt().sum().item<float>(); });
  std::exit(0);
}

TEST_F(Profiling, TheEnvironmentAsksForAProfileAtExit) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(run_with_profile(trace_path()), testing::ExitedWithCode(0),
              "1 evaluation.*loop .9.: .*sqrt.*item.*The cache was empty.*The trace is in");
  EXPECT_EQ(count_nested_spans(Json::parse(std::ifstream(trace_path())))["compiling"], 1);
  std::filesystem::remove(trace_path());
}

TEST_F(Profiling, AFileThatCannotBeWrittenIsRefusedAtTheStart) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(run_with_profile("/dev/null/trace.json"), testing::ExitedWithCode(0),
              "WEFT_PROFILE: cannot write /dev/null/trace.json");
}

}  // namespace
}  // namespace weft
