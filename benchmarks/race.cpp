#include "benchmarks/race.hpp"

#include <algorithm>
#include <chrono>
#include <string>
#include <vector>
#include <weft/weft.hpp>

namespace weft::benchmarks {
namespace {

constexpr int kWarmUpCalls = 4;
// A turn is long enough to hide the clock's cost, and the cold caches that the other job leaves.
constexpr double kTurnSeconds = 2e-3;

double seconds_per_call(const Job& job, int calls) {
  if (const Device device = default_device(); device.is_cuda()) {
    // The device is idle at the start, so its events take in the time that it waits for the host too.
    cuda::synchronize(device.index());
    const cuda::Timer timer(device.index());
    for (int call = 0; call < calls; ++call) job();
    return timer.seconds() / calls;
  }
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

void count_work(benchmark::State& state, const std::string& mode, const Job& job) {
  const Profiler profiler;
  job();
  const KernelTotals kernels = profiler.profile().all_kernels;
  state.counters[mode + "_launches"] = static_cast<double>(kernels.runs);
  state.counters[mode + "_bytes"] = static_cast<double>(kernels.bytes_read + kernels.bytes_written);
}

}  // namespace

RaceTimes race(benchmark::State& state, const Job& subject, const Job& rival, RunUp run_up) {
  const int subject_calls = warm_up(subject);
  const int rival_calls = warm_up(rival);
  std::vector<double> subject_times;
  std::vector<double> rival_times;
  const auto take_turn = [&](const Job& job, int calls) {
    for (double spent = 0; spent < run_up.seconds;) spent += seconds_per_call(job, 1);
    return seconds_per_call(job, calls);
  };
  while (state.KeepRunning()) {
    subject_times.push_back(take_turn(subject, subject_calls));
    rival_times.push_back(take_turn(rival, rival_calls));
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
  count_work(state, "fused", fused);
  count_work(state, "eager", eager);
}

}  // namespace weft::benchmarks
