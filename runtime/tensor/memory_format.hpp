// The order in memory that PyTorch gives the result of an op that is not pointwise. An order lists the dims, outermost
// first, and is empty for row-major.
#pragma once

#include "runtime/tensor/tensor_impl.hpp"

namespace weft::runtime {

MemoryFormat suggested_format(const Layout& layout);

Ints order_of(MemoryFormat format);
// For a result of `shape` that the caller wants in `format`. With none, or with Preserve, it is `usual`.
Ints order_for(const char* op, optional<MemoryFormat> format, ShapeRef shape, IntArrayRef usual);

inline Ints suggested_order(const Tensor& input) { return order_of(suggested_format(input.impl()->layout())); }

// `layout`, with its dims in `order`. It is contiguous if `layout` is dense in that order.
Layout in_order(const Layout& layout, IntArrayRef order);

// `layout`, with a dim of size 1 before `dim`.
Layout unsqueezed(Layout layout, int dim);

// For a new tensor, which nothing aliases.
inline Tensor as_row_major(const Tensor& result) {
  return is_contiguous(result.impl()->layout()) ? result : wrap(read(result));
}

}  // namespace weft::runtime
