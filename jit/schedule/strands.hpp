// Chains stages into strands, and gathers strands into kernels.
#pragma once

#include "jit/schedule/schedule.hpp"

namespace weft::jit {

// Fills in the schedule's kernels, but for their blocks and threads, and its reuses.
void form_kernels(Schedule& schedule, const SizeFacts& facts);

}  // namespace weft::jit
