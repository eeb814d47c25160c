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
  Shape shape;  // Of the whole gradient.
};

// Null unless the tensor is the whole of such a gradient, and has not been written since.
std::shared_ptr<const GradientRows> rows_of(const Tensor& tensor);

// Each returns false, and does nothing, unless `gradient` is a list of rows and is better left one.
// The first adds `addend`, whose list is `rows`. The second leaves it no rows, and so zeroes it.
bool add_rows(const Tensor& gradient, const Variable& addend, const ad::RowGradient& rows);
bool clear_rows(const Tensor& gradient);

// Call after a write to a storage that is `listed_in` a gradient, which then changes too.
void follow_written_values(const char* op, const Storage& values);

// A tensor for `dense`, which is the same gradient as `rows`.
Tensor with_rows(const Variable& dense, const ad::RowGradient& rows);

// Whether touching only `listed` rows of a table is much less work than a pass over all of it.
bool is_worth_listing(const Size& listed, ShapeRef table);

}  // namespace weft::runtime
