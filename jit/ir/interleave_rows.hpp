// Unroll-and-jam: makes a legalized body do several rows at once. A row of one or two vectors has too little
// independent work to hide the latency of a long chain of arithmetic.
#pragma once

#include <vector>

#include "jit/ir/loop.hpp"
#include "jit/ir/vector_code.hpp"

namespace weft::jit {

// When too few rows are left, the last is done more than once. That is harmless unless the loop accumulates.
bool can_interleave_rows(const Loop& loop);

// Each instruction that varies with the row is repeated, side by side, for each of `rows`. So every copy of a load
// still comes before every copy of a store that overwrites it.
std::vector<VectorInstruction> interleave_rows(const std::vector<VectorInstruction>& body, int rows);

}  // namespace weft::jit
