// A GPU arranges its threads by the dims that a loop reduces, so one loop cannot sum both rows and columns.
#pragma once

#include "jit/schedule/schedule.hpp"

namespace weft::jit {

// Those along which a reduction's result does not move.
trace::DimSet reduced_dims(const Operand& result);

// Makes a loop for each set of dims that a loop reduces over. Each computes what it needs, and the first has the
// stores. The schedule has no launches yet.
void split_reductions(Schedule& schedule);

}  // namespace weft::jit
