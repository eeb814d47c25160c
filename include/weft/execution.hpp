// When and how recorded work runs, and what it cost.
#pragma once

#include <cstdint>
#include <vector>

#include "weft/tensor.hpp"

namespace weft {

/// Computes these tensors now, in one plan. Undefined ones are skipped. It does not wait for a GPU.
/// It is a template only so that a program's own `eval` of this signature is preferred, rather than ambiguous.
template <class = void>
void eval(const std::vector<Tensor>& tensors);
template <>
void eval(const std::vector<Tensor>& tensors);

/// Computes this thread's pending writes, gradients and one-element results, so that the next step's trace is the
/// same as this one's. It runs ordered external ops too. Optimizers call it. It is never needed for correctness.
/// Throws, once, any deferred error that no read has. It does not wait for a GPU, so an error there comes from the
/// first call after the device has found it.
void end_step();

/// Computes every live pending tensor, on every thread, runs ordered external ops, and waits for every GPU.
void synchronize();

enum class Mode : uint8_t {
  fused,      ///< Work is recorded, and fused when a result is needed.
  eager,      ///< Each op runs at its call, with the same vector code, matmul and threads.
  reference,  ///< Each op runs at its call, unfused, and on the CPU in the portable interpreter.
};

/// This thread's mode. `WEFT_MODE` sets the default.
Mode current_mode();

/// Sets this thread's mode until the end of the scope.
class ModeGuard {
 public:
  explicit ModeGuard(Mode mode);
  ModeGuard(const ModeGuard&) = delete;
  ModeGuard& operator=(const ModeGuard&) = delete;
  ~ModeGuard();

 private:
  Mode previous_;
};

/// The most threads that one launch uses. `WEFT_NUM_THREADS` sets the default.
int get_num_threads();
void set_num_threads(int threads);

/// A limit on the bytes of all the process's tensors, or 0 for none. `WEFT_MEMORY_MB` sets the default. A step on the
/// CPU that would pass it recomputes activations instead of keeping them. If that is not enough, it throws an error
/// that gives the least budget that would do.
int64_t memory_budget();
void set_memory_budget(int64_t bytes);

/// The instruction set of generated code: "avx512", "avx2" or "portable". `WEFT_ISA` sets the default.
const char* current_isa();

/// Process-wide counts since the last `reset_stats()`.
///
/// A kernel is one loop nest, matmul or library call. A launch is a parallel region that runs one or more kernels:
/// threads wait for each other only between launches. On a GPU, the count is of CUDA launches and library calls.
struct Stats {
  int64_t ops_recorded = 0;         ///< Nodes in the graphs that were evaluated, forward and backward.
  int64_t evaluations = 0;          ///< Times that pending work was run.
  int64_t plans_built = 0;          ///< Misses of the plan cache.
  int64_t kernels_compiled = 0;     ///< Kernels whose machine code was not yet in the cache.
  int64_t kernels_launched = 0;     ///< Launches, however many kernels each runs.
  int64_t kernels_interpreted = 0;  ///< Launches that used the interpreter.
  int64_t loops_run = 0;            ///< Kernels in those launches.
  int64_t graphs_replayed = 0;      ///< Evaluations that a GPU ran as CUDA graphs.
  int64_t syncs = 0;                ///< Times that the host waited for a GPU.
  int64_t peak_bytes = 0;           ///< Most tensor and scratch memory in use, above the level at the reset.
  double compile_seconds = 0;       ///< Time spent building plans, their machine code included.
};

Stats stats();
void reset_stats();

}  // namespace weft
