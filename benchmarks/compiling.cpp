// The time to plan and compile a kernel, on random programs that no cache has seen.
#include <benchmark/benchmark.h>

#include <array>
#include <random>
#include <weft/weft.hpp>

namespace weft::benchmarks {
namespace {

using Op = Tensor (*)(const Tensor& x, const Tensor& other);

constexpr std::array<Op, 8> kOpChoices = {
    [](const Tensor& x, const Tensor& other) { return x + other; },
    [](const Tensor& x, const Tensor& other) { return x - other; },
    [](const Tensor& x, const Tensor& other) { return x * other; },
    [](const Tensor& x, const Tensor& other) { return x / other; },
    [](const Tensor& x, const Tensor& other) { return maximum(x, other); },
    [](const Tensor& x, const Tensor& other) { return minimum(x, other); },
    [](const Tensor& x, const Tensor& /*other*/) { return x.tanh(); },
    [](const Tensor& x, const Tensor& /*other*/) { return x.sigmoid(); },
};

void compiling(benchmark::State& state) {
  // It outlives the call, since the library calls each benchmark several times, and the caches would remember.
  static std::mt19937 random;
  const ModeGuard guard(Mode::fused);
  const std::array inputs = {rand({100}), rand({100}), rand({100})};
  eval({inputs.begin(), inputs.end()});

  reset_stats();
  while (state.KeepRunning()) {
    Tensor x = inputs[0];
    for (int64_t i = 0; i < state.range(0); ++i) {
      const Op op = kOpChoices[random() % kOpChoices.size()];
      x = op(x, inputs[random() % inputs.size()]);
    }
    eval({x});
  }
  const Stats counts = stats();
  if (counts.kernels_compiled == 0) {
    state.SkipWithError("this instruction set has no compiler");
    return;
  }
  const auto kernels = static_cast<double>(counts.kernels_compiled);
  state.counters["us_per_kernel"] = 1e6 * counts.compile_seconds / kernels;
  state.counters["kernels_per_program"] = {kernels, benchmark::Counter::kAvgIterations};
}

BENCHMARK(compiling)->ArgName("ops")->Arg(8)->Arg(32)->Arg(128);

}  // namespace
}  // namespace weft::benchmarks
