// What split and cat cost at the two extremes: a few huge pieces, and very many small ones.
#include <chrono>
#include <cstring>
#include <thread>
#include <vector>
#include <weft/weft.hpp>

#include "benchmarks/race.hpp"
#include "kernels/cuda/stream.hpp"

namespace weft::benchmarks {
namespace {

// Each thread copies its own part. Starting the threads is a thousandth of the time.
void threaded_memcpy(std::byte* target, const std::byte* source, size_t bytes) {
  const auto threads = static_cast<size_t>(get_num_threads());
  const auto copy_part = [=](size_t part) {
    const size_t start = bytes * part / threads;
    std::memcpy(target + start, source + start, (bytes * (part + 1) / threads) - start);
  };
  std::vector<std::jthread> helpers;
  for (size_t part = 1; part < threads; ++part) helpers.emplace_back(copy_part, part);
  copy_part(0);
}

struct GatedThirds {
  Tensor x = randn({2048, 12288});

  GatedThirds() { eval({x}); }

  // All of x is read, and two thirds as much is written.
  size_t bytes_moved() const { return x.nbytes() / 3 * 5; }

  void operator()() const {
    const std::vector<Tensor> part = x.chunk(3, 1);
    eval({cat({part[0] * part[1].sigmoid(), part[2].relu() - part[0]}, 1)});
  }
};

void bandwidth_against_eager(benchmark::State& state) { race_fused_against_eager(state, GatedThirds()); }

// The copy reads and writes as many bytes in all as the fused kernel does. On a GPU it is the driver's.
void bandwidth_against_memcpy(benchmark::State& state) {
  const GatedThirds job;
  const auto bytes = static_cast<int64_t>(job.bytes_moved() / 2);
  const Tensor source = ones({bytes}, kUInt8);
  const Tensor target = zeros({bytes}, kUInt8);
  const auto* const from = static_cast<const std::byte*>(source.data_ptr());
  auto* const to = static_cast<std::byte*>(target.data_ptr());
  const RaceTimes times = race(state, job, [&] {
    if (source.is_cpu()) return threaded_memcpy(to, from, bytes);
    using kernels::cuda::address_of;
    kernels::cuda::Stream(source.device().index()).copy(address_of(to), address_of(from), bytes);
  });
  state.counters["fused_GB/s"] = static_cast<double>(job.bytes_moved()) / times.subject / 1e9;
  state.counters["memcpy_GB/s"] = static_cast<double>(job.bytes_moved()) / times.rival / 1e9;
  state.counters["share_of_memcpy"] = times.rival / times.subject;
}

// Unbind, a few ops on each piece, stack, and the gradient.
struct ManyPieces {
  Tensor x;
  std::vector<Tensor> gains;

  ManyPieces(int64_t pieces, int64_t width) : x(randn({pieces, width}, requires_grad())) {
    for (int64_t piece = 0; piece < pieces; ++piece) gains.push_back(randn({width}));
    synchronize();
  }

  void operator()() const {
    std::vector<Tensor> rows = x.unbind(0);
    for (size_t i = 0; i < rows.size(); ++i) rows[i] = (rows[i] * gains[i]).tanh();
    const Tensor y = stack(rows);
    eval({y, autograd::grad({y.square().sum()}, {x})[0]});
  }
};

void pieces_once_cached(benchmark::State& state) { race_fused_against_eager(state, ManyPieces(state.range(0), 64)); }

// Each iteration has a width that no earlier one had, so it is a first call: it records, plans and runs.
void pieces_first_call(benchmark::State& state) {
  static int64_t width = 64;
  const auto seconds_in = [](Mode mode, const ManyPieces& job) {
    const ModeGuard guard(mode);
    const auto start = std::chrono::steady_clock::now();
    job();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  double fused = 0;
  double eager = 0;
  for ([[maybe_unused]] auto iteration : state) {
    const ManyPieces job(state.range(0), ++width);
    fused += seconds_in(Mode::fused, job);
    eager += seconds_in(Mode::eager, job);
  }
  const auto pieces = static_cast<double>(state.iterations() * state.range(0));
  state.counters["fused_us_a_piece"] = fused / pieces * 1e6;
  state.counters["eager_us_a_piece"] = eager / pieces * 1e6;
}

BENCHMARK(bandwidth_against_eager)->UseRealTime();
BENCHMARK(bandwidth_against_memcpy)->UseRealTime();
BENCHMARK(pieces_once_cached)->RangeMultiplier(10)->Range(100, 10'000)->UseRealTime();
BENCHMARK(pieces_first_call)->RangeMultiplier(10)->Range(100, 10'000)->Iterations(5)->UseRealTime();

}  // namespace
}  // namespace weft::benchmarks
