// Writes a loop's few rows out in its body, so that one pass over the columns does them all.
#pragma once

#include "jit/ir/loop.hpp"
#include "jit/plan/plan.hpp"

namespace weft::jit {

// Blocks must not cut the rows. The innermost of the call's outer loops, if it has any, becomes the new rows.
void unroll_rows(LoopCall& call, Loop& loop);

}  // namespace weft::jit
