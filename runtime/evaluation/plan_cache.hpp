// The plan cache: a bounded, thread-safe LRU cache from keys to compiled plans.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/evaluation/guarded_plans.hpp"
#include "trace/key.hpp"

namespace weft::runtime {

// A plan whose guards hold for `scalars`. For a dynamic-shape plan, the values of its symbols are appended to them.
PlanPointer find_or_build_plan(const trace::Key& key, std::vector<uint64_t>& scalars, const jit::Options& options);

// Describes how `key` differs from the nearest cached key. It scans the whole cache.
std::string explain_miss(const trace::Key& key, const jit::Options& options);

void clear_plan_cache();

}  // namespace weft::runtime
