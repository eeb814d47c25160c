// The first 500 training steps, compiling included, while a size is drawn anew for each. Fused against eager.
#include <benchmark/benchmark.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <functional>
#include <optional>
#include <random>
#include <vector>
#include <weft/weft.hpp>

#include "benchmarks/models.hpp"

namespace weft::benchmarks {
namespace {

constexpr int kSteps = 500;
constexpr int kRounds = 5;

struct Run {
  double seconds = 0;
  double mean_loss = 0;
  Stats built{};
};

// Each step trains on the images cut short along `dim`, to any length from 1 to the whole.
template <class Model>
Run train(int64_t hidden, IntArrayRef largest_shape, int64_t dim) {
  manual_seed(0);
  const Tensor images = randn(largest_shape);
  const Tensor labels = randint(kClasses, {largest_shape[0]});
  Model model(hidden);
  optim::Adam optimizer(model.parameters(), kLearningRate);
  synchronize();

  std::mt19937 random(1);
  Run run;
  reset_stats();
  const auto start = std::chrono::steady_clock::now();
  for (int step = 0; step < kSteps; ++step) {
    const Tensor some = images.narrow(dim, 0, 1 + static_cast<int64_t>(random() % largest_shape[dim]));
    run.mean_loss += train_on(model, optimizer, some, labels.narrow(0, 0, some.size(0))) / kSteps;
  }
  run.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  run.built = stats();
  return run;
}

// This process never calls weft, so each child starts with empty caches and no threads. Empty if the child fails.
std::optional<Run> in_new_process(Mode mode, const std::function<Run()>& job) {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) return std::nullopt;
  const auto [read_end, write_end] = ends;
  const pid_t child = fork();
  if (child == 0) {
    const ModeGuard guard(mode);
    const Run run = job();
    _exit(write(write_end, &run, sizeof run) == sizeof run ? 0 : 1);
  }
  close(write_end);
  Run run;
  const bool has_reported = read(read_end, &run, sizeof run) == sizeof run;
  close(read_end);
  if (child > 0) waitpid(child, nullptr, 0);
  return has_reported ? std::optional(run) : std::nullopt;
}

Run median(std::vector<Run> runs) {
  std::ranges::sort(runs, {}, &Run::seconds);
  return runs[runs.size() / 2];
}

void race_from_cold(benchmark::State& state, const std::function<Run()>& job) {
  std::vector<Run> fused_runs;
  std::vector<Run> eager_runs;
  while (state.KeepRunning()) {
    const std::optional<Run> fused = in_new_process(Mode::fused, job);
    const std::optional<Run> eager = in_new_process(Mode::eager, job);
    if (!fused || !eager) return state.SkipWithError("a run failed");
    const bool losses_agree = std::abs(fused->mean_loss - eager->mean_loss) < 1e-4;
    if (!losses_agree) return state.SkipWithError("the losses differ");
    fused_runs.push_back(*fused);
    eager_runs.push_back(*eager);
  }
  const Run fused = median(fused_runs);
  const Run eager = median(eager_runs);
  state.counters["fused_ms"] = 1e3 * fused.seconds;
  state.counters["eager_ms"] = 1e3 * eager.seconds;
  state.counters["speedup"] = eager.seconds / fused.seconds;
  state.counters["fused_compile_ms"] = 1e3 * fused.built.compile_seconds;
  state.counters["fused_plans"] = static_cast<double>(fused.built.plans_built);
  state.counters["fused_loops"] = static_cast<double>(fused.built.kernels_compiled);
  state.counters["eager_compile_ms"] = 1e3 * eager.built.compile_seconds;
}

void mlp_batch_from_1_to_256(benchmark::State& state) {
  race_from_cold(state, [&] { return train<Mlp>(state.range(0), {256, 28, 28}, 0); });
}

void lstm_length_from_1_to_64(benchmark::State& state) {
  race_from_cold(state, [&] { return train<Lstm>(state.range(1), {state.range(0), 64, 28}, 1); });
}

BENCHMARK(mlp_batch_from_1_to_256)->ArgName("hidden")->Arg(64)->Arg(256)->Iterations(kRounds);
BENCHMARK(lstm_length_from_1_to_64)->ArgNames({"batch", "hidden"})->Args({8, 32})->Args({32, 128})->Iterations(kRounds);

}  // namespace
}  // namespace weft::benchmarks

BENCHMARK_MAIN();
