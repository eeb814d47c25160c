// The parts of a plan that depend on a phase's sizes: its blocks, its threads, and the offsets of its temporaries. A
// phase with constant sizes is laid out once, and any other on each run.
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

// Indexes Layout::offsets, which locates each temporary of a phase in the arena or in scratch. Slot 0 has offset 0.
using SlotId = int32_t;
constexpr SlotId kAtBase = 0;

// In the arena, the live range counts launches. In scratch, it counts the kernels of the fusion group.
struct Temporary {
  SlotId slot = kAtBase;
  Size bytes = 0;
  LiveRange live{};
};

struct ReductionLayout {
  Partials partials;
  int64_t blocks_per_fold = 1;
  int64_t totals_offset = 0;  // In the arena. Each task has its own totals, `totals_stride` apart.
  int64_t totals_stride = 0;
};

struct FusionGroupLayout {
  Cuts cuts;
  double cycles = 0;
  size_t first_reduction = 0;
  int64_t kernel_scratch_offset = 0;
  int64_t kernel_scratch_bytes = 0;
};

struct Task {
  int32_t group = 0;  // kNone for padding, which does nothing.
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
  std::vector<int64_t> offsets;  // By slot.
  int64_t arena_bytes = 0;
  int64_t scratch_bytes = 0;  // For each thread.
  int threads = 1;
};

// Sets the phase's block symbols too. It reuses the memory of `layout`. Throws if a size is too large to allocate.
void lay_out(const Plan& plan, const Phase& phase, std::span<int64_t> symbols, Layout& layout);

}  // namespace weft::jit
