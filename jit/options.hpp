// Everything besides the graph that decides what plan is built.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "kernels/isa.hpp"

namespace weft::jit {

// The optimisations. Results are the same, within rounding, with any of them off.
enum class Pass : uint8_t {
  piecewise,   // Cut consumers of a cat at its pieces' boundaries, rather than store it.
  products,    // Fold transposes and widening into matmuls, skip their unread rows, and merge sums of short ones.
  fuse,        // Pass pointwise results to their consumers in registers.
  horizontal,  // Run independent work in one loop, or in one launch.
  kernels,     // Give an op a kernel of its own where the target has one, rather than decompose it.
  chain,       // Carry a block of rows through several loops and matmuls while it is in cache.
  shuffle,     // Load and store narrow, interleaved pieces as whole vectors.
  in_place,    // Write an update over the buffer that it replaces.
  predicate,   // Compute on every row under a mask, rather than compact the selected rows.
  any_size,    // Once a graph's sizes have been seen to vary, build one plan for all of them.
  replay,      // Run a repeated plan on a GPU as a CUDA graph.
  windows,     // Run convolution as an implicit GEMM or by Winograd, rather than store its im2col matrix.
  layout,      // Keep a convolution's channels last through the ops that follow it.
  algebra,     // Fold constants, and apply identities such as x * 1 = x.
  fragments,   // Record a backward pass that has been seen before as one call of a cached subgraph.
  memory,      // Recompute cheap values rather than keep them, and compute very large ones a block at a time.
};

constexpr std::array<std::string_view, 16> kPassNames{
    "piecewise", "products", "fuse",   "horizontal", "kernels", "chain",   "shuffle",   "in_place",
    "predicate", "any_size", "replay", "windows",    "layout",  "algebra", "fragments", "memory"};

struct alignas(8) Options {
  kernels::Isa isa = kernels::Isa::portable;
  int8_t device = -1;  // A CUDA device's number, or -1 for the CPU.
  uint16_t disabled_passes = 0;
  int16_t threads = 1;
  bool verifies : 1 = false;  // Check the graph after each pass. The tests do.
  bool saves_any_memory : 1 =
      false;  // Recompute, block, narrow and update in place however small the tensors are. For tests.
  // Multiply bfloat16 as pairs. Without AVX512-BF16 that is interpreted, so there only the tests set it.
  bool has_bfloat16_dot : 1 = false;
  bool rounds_matmuls : 1 = false;    // A float32 matmul may round its operands to bfloat16, if that is faster.
  bool uses_cudnn : 1 = true;         // If there is one.
  bool convolves_in_tf32 : 1 = true;  // cuDNN may round float32 operands to TF32.

  bool is_cuda() const { return device >= 0; }
  bool uses(Pass pass) const { return (disabled_passes & bit(pass)) == 0; }
  void disable(Pass pass) { disabled_passes |= bit(pass); }
  void disable_all() { disabled_passes = UINT16_MAX; }
  bool operator==(const Options&) const = default;

 private:
  static uint16_t bit(Pass pass) { return static_cast<uint16_t>(1U << static_cast<unsigned>(pass)); }
};

}  // namespace weft::jit
