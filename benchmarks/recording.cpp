// What an op costs apart from its arithmetic: chains of ops on one element. Every step is recorded afresh, so this is
// the floor under a step's time.
#include <benchmark/benchmark.h>

#include <weft/weft.hpp>

namespace weft::benchmarks {
namespace {

constexpr int kOps = 1000;

Tensor chain(const Tensor& start, const Tensor& gain) {
  Tensor x = start;
  for (int op = 0; op < kOps; op += 4) x = (x * gain + 0.25).tanh() - start;
  return x;
}

benchmark::Counter seconds_each(double count_per_iteration) {
  return {count_per_iteration, benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
}

// The chain is recorded and dropped, and never runs.
void recording_forward(benchmark::State& state) {
  const ModeGuard guard(Mode::fused);
  const Tensor start = full({1}, 0.5);
  const Tensor gain = full({1}, 0.9, requires_grad(state.range(0) != 0));
  eval({start, gain});
  while (state.KeepRunning()) benchmark::DoNotOptimize(chain(start, gain));
  state.counters["per_op"] = seconds_each(kOps);
}

// Recording, differentiating, finding the plan and running it.
void recording_cached_step(benchmark::State& state) {
  const ModeGuard guard(Mode::fused);
  const Tensor start = full({1}, 0.5);
  const Tensor gain = full({1}, 0.9, requires_grad());
  eval({start, gain});
  optim::SGD optimizer({gain}, 1e-6);
  const auto step = [&] {
    optimizer.zero_grad();
    chain(start, gain).sum().backward();
    optimizer.step();
  };
  for (int warm_up = 0; warm_up < 3; ++warm_up) step();

  reset_stats();
  while (state.KeepRunning()) step();
  const Stats counts = stats();
  state.counters["per_forward_op"] = seconds_each(kOps);
  state.counters["per_node"] =
      seconds_each(static_cast<double>(counts.ops_recorded) / static_cast<double>(state.iterations()));
  state.counters["plans_built"] = static_cast<double>(counts.plans_built);
}

BENCHMARK(recording_forward)->ArgName("requires_grad")->Arg(0)->Arg(1);
BENCHMARK(recording_cached_step);

}  // namespace
}  // namespace weft::benchmarks
