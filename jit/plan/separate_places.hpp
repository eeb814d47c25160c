// Gives each temporary a block of its own, so that a checking allocator sees every edge. It is slow, and only for that.
#pragma once

#include <vector>

#include "jit/plan/worker.hpp"
#include "trace/node.hpp"

namespace weft::jit {

// Changes the layout's offsets into the arena, which starts at `arena`, so that they lead to the blocks that it
// returns.
std::vector<trace::Data> separate_arena(const Phase& phase, int64_t arena, std::span<const int64_t> symbols,
                                        Layout& layout);

// run_task(), with a block for each place in scratch.
void run_task_separately(const Bindings& bindings, const FusionGroupProgram& group, const FusionGroupLayout& layout,
                         int64_t task, std::byte* scratch);

}  // namespace weft::jit
