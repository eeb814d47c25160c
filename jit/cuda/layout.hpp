// The regions that can be queued without waiting for the device, laid out for the sizes that the host knows. Memory is
// taken for a size's bound. Where that would be far too much, the stretch ends, and the host waits for the count.
#pragma once

#include <unordered_map>
#include <variant>
#include <vector>

#include "jit/cuda/jobs.hpp"

namespace weft::jit::cuda {

struct Command {
  int32_t region = 0;
  std::variant<GridLaunch, GemmCall> call;
};

struct Layout {
  int32_t end_region = 0;
  Table table;
  std::vector<Command> commands;
  std::vector<Allocation> allocations;  // Of what outlives the stretch. Their sizes are constant.
  std::vector<int32_t> releases;        // The bases of earlier stretches' temporaries that end in this one.
  std::unordered_map<int32_t, int64_t> arena_offsets;  // By base.
  int64_t arena_bytes = 0;
};

// The stretch that begins at `first_region`. It may be empty, unless every size that exists by then is known.
// Throws if a size is too large to allocate. It needs no device.
Layout lay_out(const Plan& plan, int32_t first_region, const KnownSizes& sizes);

// The plan's sizes that are arguments, from a run's scalars.
KnownSizes given_sizes(const Plan& plan, std::span<const uint64_t> scalars);

}  // namespace weft::jit::cuda
