// Times two ways of doing one job. They take turns, so that whatever else the machine is doing slows both alike.
#pragma once

#include <benchmark/benchmark.h>

#include <functional>

namespace weft::benchmarks {

using Job = std::function<void()>;

/// Median seconds for one call.
struct RaceTimes {
  double subject;
  double rival;
};

/// For so long before its turn, a job runs untimed.
struct RunUp {
  double seconds = 0;
};

/// Warms both jobs up, then runs the benchmark's iterations. An iteration is one turn for each.
RaceTimes race(benchmark::State& state, const Job& subject, const Job& rival, RunUp run_up = {});

/// Races `job`, which must compute its results, in fused mode against itself in eager mode. Reports both times,
/// their ratio, and the kernels and bytes of each. scripts/benchmark-report charts a benchmark that also has a label,
/// of the form "Group: name".
void race_fused_against_eager(benchmark::State& state, const Job& job);

}  // namespace weft::benchmarks
