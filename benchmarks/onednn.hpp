// What the races against oneDNN share.
#pragma once

#include <benchmark/benchmark.h>
#include <dlfcn.h>

#include <span>
#include <vector>
#include <weft/weft.hpp>

#include "benchmarks/race.hpp"

namespace weft::benchmarks {

// Gives both libraries this many threads, while it lives.
class BothOnThreads {
 public:
  explicit BothOnThreads(int64_t threads) {
    WEFT_CHECK(set_openmp_threads_ != nullptr, "this oneDNN was built without OpenMP, so its threads cannot be set");
    set(static_cast<int>(threads));
  }
  BothOnThreads(const BothOnThreads&) = delete;
  BothOnThreads& operator=(const BothOnThreads&) = delete;
  ~BothOnThreads() { set(before_); }

 private:
  void set(int threads) const {
    set_num_threads(threads);
    set_openmp_threads_(threads);
  }

  // It must be of the OpenMP library that oneDNN has loaded, which need not be this compiler's.
  void (*set_openmp_threads_)(int) = reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "omp_set_num_threads"));
  int before_ = get_num_threads();
};

// In row-major order.
inline std::vector<float> elements_of(const Tensor& tensor) {
  std::vector<float> elements(tensor.numel());
  tensor.copy_to(std::as_writable_bytes(std::span(elements)));
  return elements;
}

inline bool agrees_with(const Tensor& result, std::span<const float> expected) {
  const Tensor wanted = from_bytes(std::as_bytes(expected), result.sizes());
  return result.allclose(wanted, /*rtol=*/0, /*atol=*/1e-4 * wanted.abs().max().item<double>());
}

inline void race_onednn(benchmark::State& state, double flops, const Job& weft_job, const Job& onednn_job) {
  // Idle OpenMP threads spin for some milliseconds, and would take a core from weft's turn.
  const RunUp run_up{.seconds = get_num_threads() > 1 ? 0.03 : 0};
  const RaceTimes times = race(state, weft_job, onednn_job, run_up);
  state.counters["weft_gflops"] = 1e-9 * flops / times.subject;
  state.counters["onednn_gflops"] = 1e-9 * flops / times.rival;
  state.counters["speedup"] = times.rival / times.subject;
}

}  // namespace weft::benchmarks
