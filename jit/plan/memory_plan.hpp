// Memory planning for the CPU. A temporary that one fusion group writes and reads, block by block, needs only one
// block's worth of each thread's scratch, and stays in cache. The other temporaries of a phase share an arena, by live
// range. A buffer that outlives its phase gets its own allocation, once its size is known.
#pragma once

#include <vector>

#include "jit/plan/plan.hpp"

namespace weft::jit {

// Creates the plan's phases, launches and fusion groups, without their calls. Returns the start of each buffer.
std::vector<Anchor> plan_memory(const Schedule& schedule, const SizeFacts& facts, int32_t input_count, Plan& plan);

}  // namespace weft::jit
