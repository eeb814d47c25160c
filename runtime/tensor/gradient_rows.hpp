// An embedding's gradient is a list of rows. Its tensor has a dense value like any other, but that stays pending
// unless something reads it, and SGD and Adagrad update only the rows in the list.
#pragma once

#include <memory>

#include "runtime/tensor/tensor_impl.hpp"

namespace weft::runtime {

// The tensor of `values` makes the end of a step compute them, as it does any gradient.
struct GradientRows {
  ad::RowGradient list;
  Tensor values;
};

// Null unless the tensor is the whole of such a gradient, and has not been written since.
std::shared_ptr<const GradientRows> rows_of(const Tensor& tensor);

// A new gradient: `gradient`, which may be undefined, plus `addend`, whose list is `rows`. The result is undefined if
// the sum must be written to `gradient`, or is better dense.
Tensor with_rows_added(const Tensor& gradient, const Variable& addend, const ad::RowGradient& rows);

// A tensor for `dense`, which is the same gradient as `rows`.
Tensor with_rows(const Variable& dense, const ad::RowGradient& rows);

// Whether touching only `listed` rows of a table is much less work than a pass over all of it.
bool is_worth_listing(const Size& listed, ShapeRef table);

}  // namespace weft::runtime
