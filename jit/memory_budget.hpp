// A limit on the process's tensor memory. The compiler keeps each plan for the CPU within it, by recomputing.
#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "jit/compiler.hpp"
#include "jit/target.hpp"
#include "kernels/memory.hpp"

namespace weft::jit {

// In bytes, or 0 for none.
inline constinit std::atomic<int64_t> memory_budget{0};

struct OverBudget : kernels::OutOfMemory {
  struct Buffer {
    trace::NodeId node = 0;  // In the recorded graph.
    int64_t bytes = 0;
  };

  OverBudget(const std::string& message, std::vector<Buffer> buffers)
      : OutOfMemory(message), buffers(std::move(buffers)) {}

  std::vector<Buffer> buffers;  // Those that the smallest plan holds at its peak.
};

// Whether a run with these arguments would fit beside the memory in use now. A size that depends on values is
// estimated.
bool fits_budget(const CompiledTrace& compiled, std::span<const uint64_t> scalars);

// Calls `compile` with ever more recomputation, and returns the first plan that fits beside the memory in use now.
// Throws OverBudget if none does.
CompiledTrace compile_within_budget(const Options& options,
                                    const std::function<CompiledTrace(const Target&, Intermediates&)>& compile,
                                    Intermediates& intermediates);

}  // namespace weft::jit
