// Plans by key. Bounded: the least recently used go first. Safe to use from many threads.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/evaluation/guarded_plans.hpp"
#include "trace/key.hpp"

namespace weft::runtime {

// A plan whose guards hold for these scalars. If it serves many sizes, the ones that it needs are appended to them.
PlanPointer find_or_build_plan(const trace::Key& key, std::vector<uint64_t>& scalars, const jit::Options& options);

// In words, what differs between `key` and the nearest that has a plan of its own. It looks at every one.
std::string explain_miss(const trace::Key& key, const jit::Options& options);

}  // namespace weft::runtime
