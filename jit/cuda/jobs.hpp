// Writes each kind of job's words, whose format the files in device/ describe, and chooses its number of blocks. Jobs
// use grid-stride loops, so a number chosen from a size's bound is correct whatever the size turns out to be.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "jit/cuda/table.hpp"
#include "jit/tuning/cuda.hpp"
#include "kernels/cuda/library_call.hpp"

namespace weft::jit::cuda {

// A call of cuBLASLt or cuDNN.
struct LibraryLaunch {
  std::shared_ptr<const kernels::cuda::LibraryCall> call;
  int32_t first_word = 0;  // The starts of its arrays are in the table,
  trace::Ints offsets{};   // and these bytes are added to them.
};

struct BatchCalls {
  std::vector<LibraryLaunch> library_calls{};
  std::vector<GridLaunch> launches{};  // In order. Those with no blocks are skipped.
};

BatchCalls add_loops(TableWriter& table, const Batch& batch);
BatchCalls add_matmuls(TableWriter& table, const Batch& batch);
BatchCalls add_library_jobs(TableWriter& table, const Batch& batch);

// The most blocks that one job gets. Ragged pieces cannot all be as large as their bounds, so they share the limit.
inline int64_t most_blocks(const TableWriter& table, const Batch& batch, const Kernel& kernel) {
  if (std::ranges::all_of(kernel.extents, [&](const Size& extent) { return table.sizes().knows(extent); }))
    return tuning::kMostBlocks;
  return std::max(tuning::kFewestBlocksForRaggedJob,
                  tuning::kMostBlocks / 2 / (std::ssize(batch.groups) + std::ssize(batch.kernels)));
}

}  // namespace weft::jit::cuda
