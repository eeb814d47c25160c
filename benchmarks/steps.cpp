// The models that weft is compared with its peers on: where a step's time goes, and what habits and a busy machine add.
#include <array>
#include <span>
#include <thread>
#include <weft/weft.hpp>

#include "benchmarks/peers/training.hpp"
#include "benchmarks/race.hpp"

namespace weft::benchmarks {
namespace {

using peers::Habit;
using peers::Training;

constexpr std::array kModels{"mlp", "lstm", "towers", "flow", "orbits", "gates", "moe", "masked", "gpt", "densenet"};
constexpr std::array kPublished{"gpt2", "llama", "resnet", "mobilenet", "unet", "dlrm", "gnn", "decode"};
constexpr int kWarmUpSteps = 12;
// Many more steps would fit the batches, and then time arithmetic on vanishing gradients.
constexpr int kTimedSteps = 300;
constexpr int kTurns = 25;

void step_shares(benchmark::State& state, std::span<const char* const> models) {
  state.SetLabel(models[state.range(0)]);
  Training training(models[state.range(0)]);
  for (int step = 0; step < kWarmUpSteps; ++step) training.step();
  const Profiler profiler;
  while (state.KeepRunning()) training.step();
  const Profile profile = profiler.profile();
  const KernelTotals& kernels = profile.all_kernels;
  state.counters["gflops"] = 1e-9 * static_cast<double>(kernels.flops) / profile.seconds;
  state.counters["gbytes_per_s"] =
      1e-9 * static_cast<double>(kernels.bytes_read + kernels.bytes_written) / profile.seconds;
  state.counters["launches"] = static_cast<double>(kernels.runs) / static_cast<double>(state.iterations());
  state.counters["in_kernels"] = kernels.seconds / profile.seconds;
  state.counters["in_recording"] = profile.recording_seconds / profile.seconds;
  state.counters["in_launching"] = profile.launch_seconds / profile.seconds;
}

void habit(benchmark::State& state, Habit which) {
  state.SetLabel(kModels.at(state.range(0)));
  Training with(kModels.at(state.range(0)), which);
  Training without(kModels.at(state.range(0)));
  const RaceTimes times = race(state, [&] { with.step(); }, [&] { without.step(); }, {.seconds = 1e-3});
  state.counters["slowdown"] = times.subject / times.rival;
}

// With a thread of other work on every core, a step on all the threads races a step on one.
void busy_machine(benchmark::State& state) {
  state.SetLabel(kModels.at(state.range(0)));
  const int threads = get_num_threads();
  std::vector<std::jthread> others(threads);
  for (std::jthread& other : others) {
    other = std::jthread([](const std::stop_token& stop) {
      while (!stop.stop_requested()) benchmark::ClobberMemory();
    });
  }
  Training on_all(kModels.at(state.range(0)));
  Training on_one(kModels.at(state.range(0)));
  // A turn must outlast the system's time slices.
  const auto steps = [](Training& training, int count) {
    set_num_threads(count);
    for (int step = 0; step < kWarmUpSteps; ++step) training.step();
  };
  const RaceTimes times = race(state, [&] { steps(on_all, threads); }, [&] { steps(on_one, 1); });
  set_num_threads(threads);
  state.counters["slowdown"] = times.subject / times.rival;
}

#if defined(__x86_64__)
using Floats8 [[gnu::vector_size(32)]] = float;
using Floats16 [[gnu::vector_size(64)]] = float;

// Independent chains of fused multiply-adds, in registers. Returns how many operations it did.
template <class Vector>
[[gnu::always_inline]] inline double multiply_and_add() {
  constexpr int kChains = 12;
  constexpr int kSteps = 1'000'000;
  float factor = 0.5;
  benchmark::DoNotOptimize(factor);
  std::array<Vector, kChains> sums{};
  for (int chain = 0; chain < kChains; ++chain) sums[chain] = Vector{} + (factor * static_cast<float>(chain));
  for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll 12
    for (Vector& sum : sums) sum = sum * factor + 1.0F;
  }
  for (const Vector& sum : sums) factor += sum[0];
  benchmark::DoNotOptimize(factor);
  return 2.0 * kChains * kSteps * sizeof(Vector) / sizeof(float);
}

[[gnu::target("avx512f,fma")]] double on_avx512() { return multiply_and_add<Floats16>(); }
[[gnu::target("avx2,fma")]] double on_avx2() { return multiply_and_add<Floats8>(); }

void machine_peak(benchmark::State& state) {
  const std::string isa = current_isa();
  if (isa == "portable") return state.SkipWithError("this needs AVX2 or AVX-512");
  double flops = 0;
  while (state.KeepRunning()) flops += isa == "avx512" ? on_avx512() : on_avx2();
  state.counters["flops"] = {flops, benchmark::Counter::kIsRate};
}

BENCHMARK(machine_peak)->Threads(static_cast<int>(std::thread::hardware_concurrency()))->UseRealTime();
#endif

void each_model(benchmark::internal::Benchmark* benchmark) {
  benchmark->DenseRange(0, kModels.size() - 1)->UseRealTime();
}

BENCHMARK_CAPTURE(step_shares, small, kModels)->Apply(each_model)->Iterations(kTimedSteps);
BENCHMARK_CAPTURE(step_shares, published, kPublished)
    ->DenseRange(0, kPublished.size() - 1)
    ->UseRealTime()
    ->Iterations(8);
BENCHMARK(busy_machine)->Apply(each_model)->Iterations(5);
BENCHMARK_CAPTURE(habit, reads_early, Habit::reads_early)->Apply(each_model)->Iterations(kTurns);
BENCHMARK_CAPTURE(habit, keeps_names, Habit::keeps_names)->Apply(each_model)->Iterations(kTurns);

}  // namespace
}  // namespace weft::benchmarks
