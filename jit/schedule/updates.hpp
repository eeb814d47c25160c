// In-place updates: which outputs are written over the inputs that they replace.
#pragma once

#include <vector>

#include "jit/schedule/schedule.hpp"

namespace weft::jit {

// Fills in the schedule's reuses, and returns for each kernel whether it must wait until the end of the plan.
// By then every other reader of an old value has finished, and every fault has been found.
std::vector<bool> plan_updates(Schedule& schedule);

}  // namespace weft::jit
