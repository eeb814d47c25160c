// Gives each temporary its own allocation, so that a checking allocator catches overruns. Otherwise it is unused.
#pragma once

#include <vector>

#include "jit/plan/worker.hpp"
#include "trace/node.hpp"

namespace weft::jit {

// Redirects the layout's offsets, which are relative to `arena`, to new allocations, and returns those.
std::vector<trace::Data> separate_arena(const Phase& phase, int64_t arena, std::span<const int64_t> symbols,
                                        Layout& layout);

// As run_task(), with an allocation for each slot of scratch.
void run_task_separately(const Bindings& bindings, const FusionGroupProgram& group, const FusionGroupLayout& layout,
                         int64_t task, std::byte* scratch);

}  // namespace weft::jit
