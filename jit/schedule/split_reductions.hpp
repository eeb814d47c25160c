// A GPU arranges its threads by the dims that a loop reduces, so one loop cannot sum both rows and columns.
#pragma once

#include "jit/schedule/schedule.hpp"

namespace weft::jit {

// The dims along which a reduction's result has stride 0.
trace::DimSet reduced_dims(const Operand& result);

// Loop fission: makes one loop for each distinct set of reduced dims. Each recomputes the values that it needs, and the
// first keeps the stores. It runs before launches are formed.
void split_reductions(Schedule& schedule);

}  // namespace weft::jit
