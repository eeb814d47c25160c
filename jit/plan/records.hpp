// Lets a loop that runs down an array of short records, such as points (x, y, z), move them as whole vectors.
#pragma once

#include "jit/ir/loop.hpp"
#include "jit/plan/plan.hpp"

namespace weft::jit {

// Marks the ports that are fields of a record, going by their places in `call`. If it is the loop's rows that step
// from field to field, they are first unrolled into the body, which changes the call's ports and extents.
void find_records(LoopCall& call, Loop& loop);

}  // namespace weft::jit
