// What a phase needs that follows from its sizes: its blocks, its threads, and where its temporaries lie.
// A phase whose sizes are constant is laid out once, and any other on each run.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "jit/ir/reduction.hpp"
#include "jit/schedule/blocks.hpp"
#include "jit/schedule/buffer_assignment.hpp"

namespace weft::jit {

struct Phase;
struct Plan;

// A part of the arena or of scratch, within one phase.
using PlaceId = int32_t;
constexpr PlaceId kAtBase = 0;

// A temporary in the arena, or in scratch, where its live range counts the kernels of its fusion group.
struct Temporary {
  PlaceId place = kAtBase;
  Size bytes = 0;
  LiveRange live{};
};

struct ReductionLayout {
  Partials partials;
  int64_t blocks_per_fold = 1;
  int64_t totals_offset = 0;  // In the arena. Each task's totals follow the last's.
  int64_t totals_stride = 0;
};

struct FusionGroupLayout {
  Cuts cuts;
  double cycles = 0;
  size_t first_reduction = 0;
  int64_t matmul_scratch_offset = 0;
  int64_t matmul_scratch_bytes = 0;
};

struct Task {
  int32_t group = 0;
  int32_t index = 0;  // Within the fusion group.
};

struct LaunchLayout {
  size_t first_group = 0;
  size_t first_task = 0;
  int64_t task_count = 0;
  int threads = 1;
};

struct Layout {
  std::vector<LaunchLayout> launches;
  std::vector<FusionGroupLayout> groups;
  std::vector<Task> tasks;
  std::vector<ReductionLayout> reductions;
  std::vector<int64_t> offsets;  // By place.
  int64_t arena_bytes = 0;
  int64_t scratch_bytes = 0;  // For each thread.
  int threads = 1;
};

// Sets the phase's block symbols too. It reuses the memory of `layout`. Throws if a size is too large to allocate.
void lay_out(const Plan& plan, const Phase& phase, std::span<int64_t> symbols, Layout& layout);

}  // namespace weft::jit
