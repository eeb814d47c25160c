// Rearrangements that several ops share.
#pragma once

#include "runtime/tensor/tensor_impl.hpp"

namespace weft::runtime {

// `source`, with copies of the rank-0 `filler` before and after it along `dim`.
Variable padded(const Variable& source, int dim, const Size& before, const Size& after, const Variable& filler);

// The permutation that moves dim `from` to `to`, and keeps the others in their order.
Ints order_moving(int rank, int from, int to);

}  // namespace weft::runtime
