// Interleaved access: lets a loop over an array of short records, such as points (x, y, z), load and store whole
// vectors and shuffle them, rather than gather each field.
#pragma once

#include "jit/ir/loop.hpp"
#include "jit/plan/plan.hpp"

namespace weft::jit {

// Marks the ports that are fields of one record, judging by their addresses in `call`. If the rows of the loop step
// from field to field, they are first unrolled into the body, which changes the ports and extents of `call`.
void find_records(LoopCall& call, Loop& loop);

}  // namespace weft::jit
