// What the ops that select by a mask share.
#pragma once

#include "runtime/tensor/arguments.hpp"

namespace weft::runtime {

// A bool value, and how many of its elements are true.
struct CountedMask {
  Variable mask;
  Size count;
};

CountedMask counted(const Variable& mask);

// True where `tensor` is not zero. Selections that are recorded together through one tensor share its count, so their
// sizes are known to agree.
CountedMask read_mask(const Tensor& tensor);

// The mask, broadcast to `shape`, which has at least its rank.
CountedMask broadcast_mask(const char* op, const CountedMask& mask, ShapeRef shape);

// The rows of `source` where the mask, which covers its leading dims, holds.
inline Variable selected_rows(const Variable& source, const CountedMask& mask) {
  return compact(source, mask.mask, mask.count, true);
}

// The flat, row-major indices where the mask is true.
Variable positions_of(const CountedMask& mask);

}  // namespace weft::runtime
