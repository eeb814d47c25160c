// A layout is the commands and memory for consecutive regions that can be queued without waiting for the device. A
// buffer whose size only the device knows is allocated at its upper bound. Where that would waste too much, the layout
// ends, and the host reads the size back before it makes the next.
#pragma once

#include <unordered_map>
#include <variant>
#include <vector>

#include "jit/cuda/jobs.hpp"

namespace weft::jit::cuda {

struct Command {
  int32_t region = 0;
  std::variant<GridLaunch, LibraryLaunch> call;
};

struct Layout {
  int32_t end_region = 0;
  Table table;
  std::vector<Command> commands;
  std::vector<Allocation> allocations;  // Buffers that outlive the layout. Their sizes are constant.
  std::vector<int32_t> releases;        // The bases of earlier layouts' temporaries that die in this one.
  std::unordered_map<int32_t, int64_t> arena_offsets;  // By base.
  int64_t arena_bytes = 0;
};

// The layout that begins at `first_region`. It may be empty, unless every size computed before then is known. Throws if
// a size is too large to allocate.
Layout lay_out(const Plan& plan, int32_t first_region, const KnownSizes& sizes);

// The plan's sizes that are arguments, from a run's scalars.
KnownSizes given_sizes(const Plan& plan, std::span<const uint64_t> scalars);

}  // namespace weft::jit::cuda
