// Where each buffer lives. A temporary that a single fusion group writes and reads, block by block, needs only one
// block's worth of each thread's scratch, and never leaves the cache. The others of one phase share an arena, by
// lifetime. What outlives its phase is allocated by itself, once its size is known.
#pragma once

#include <vector>

#include "jit/plan/plan.hpp"

namespace weft::jit {

// Gives the plan its phases, launches and fusion groups, with their memory but no calls. Returns where each buffer
// begins.
std::vector<Anchor> plan_memory(const Schedule& schedule, const SizeFacts& facts, int32_t input_count, Plan& plan);

}  // namespace weft::jit
