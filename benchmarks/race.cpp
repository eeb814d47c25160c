#include "benchmarks/race.hpp"

#include <algorithm>
#include <chrono>
#include <vector>
#include <weft/weft.hpp>

namespace weft::benchmarks {
namespace {

constexpr int kWarmUpCalls = 4;
// A turn is long enough to hide the clock's cost, and the cold caches that the other job leaves.
constexpr double kTurnSeconds = 2e-3;

double seconds_per_call(const Job& job, int calls) {
  const auto start = std::chrono::steady_clock::now();
  for (int call = 0; call < calls; ++call) job();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
}

// Returns the calls that fill a turn.
int warm_up(const Job& job) {
  for (int call = 0; call < kWarmUpCalls; ++call) job();
  return 1 + static_cast<int>(kTurnSeconds / seconds_per_call(job, kWarmUpCalls));
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

Job in_mode(Mode mode, const Job& job) {
  return [mode, &job] {
    const ModeGuard guard(mode);
    job();
  };
}

double kernels_launched_by(const Job& job) {
  reset_stats();
  job();
  return static_cast<double>(stats().kernels_launched);
}

}  // namespace

RaceTimes race(benchmark::State& state, const Job& subject, const Job& rival) {
  const int subject_calls = warm_up(subject);
  const int rival_calls = warm_up(rival);
  std::vector<double> subject_times;
  std::vector<double> rival_times;
  while (state.KeepRunning()) {
    subject_times.push_back(seconds_per_call(subject, subject_calls));
    rival_times.push_back(seconds_per_call(rival, rival_calls));
  }
  return {median(subject_times), median(rival_times)};
}

void race_fused_against_eager(benchmark::State& state, const Job& job) {
  const Job fused = in_mode(Mode::fused, job);
  const Job eager = in_mode(Mode::eager, job);
  const RaceTimes times = race(state, fused, eager);
  state.counters["fused_us"] = 1e6 * times.subject;
  state.counters["eager_us"] = 1e6 * times.rival;
  state.counters["speedup"] = times.rival / times.subject;
  state.counters["fused_kernels"] = kernels_launched_by(fused);
  state.counters["eager_kernels"] = kernels_launched_by(eager);
}

}  // namespace weft::benchmarks
