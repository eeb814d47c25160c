// Plans by key. Bounded: the least recently used go first. Safe to use from many threads.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/evaluation/guarded_plans.hpp"
#include "trace/key.hpp"

namespace weft::runtime {

// A plan whose guards hold for these scalars. If it serves many sizes, the ones that it needs are appended to them.
PlanPointer find_or_build_plan(const trace::Key& key, std::vector<uint64_t>& scalars, const jit::Options& options);

}  // namespace weft::runtime
