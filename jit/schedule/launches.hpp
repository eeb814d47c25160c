// Chains kernels into fusion groups, and gathers fusion groups into launches.
#pragma once

#include "jit/schedule/schedule.hpp"

namespace weft::jit {

// Fills in the schedule's launches, but for their blocks and threads, and its reuses.
void form_launches(Schedule& schedule, const SizeFacts& facts);

}  // namespace weft::jit
