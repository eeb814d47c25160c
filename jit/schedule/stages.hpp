// Turns each group of terms into a stage. A value that crosses from one group to another gets a place in memory.
#pragma once

#include "jit/schedule/groups.hpp"
#include "jit/schedule/schedule.hpp"
#include "jit/target.hpp"

namespace weft::jit {

// Fills in the schedule's buffers and stages.
Schedule build_stages(Program program, const Groups& groups, const Target& target);

}  // namespace weft::jit
