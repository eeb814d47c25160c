// Plans by key. Bounded: the least recently used go first. Safe to use from many threads.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "jit/compiler.hpp"
#include "trace/key.hpp"

namespace weft::runtime {

// A plan whose guards hold for these scalars.
std::shared_ptr<const jit::CompiledTrace> find_or_build_plan(const trace::Key& key, std::span<const uint64_t> scalars,
                                                             const jit::Options& options);

}  // namespace weft::runtime
