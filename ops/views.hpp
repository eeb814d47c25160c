// The views that other ops are made of.
#pragma once

#include <vector>

#include "runtime/tensor/tensor_impl.hpp"

namespace weft::runtime {

// ---- Unchecked ----

// `primitive` is piece or slice.
Tensor view_of_range(const Tensor& source, trace::Primitive primitive, Range range);
// The same for a range of one entry, and without its dim.
Tensor view_of_entry(const Tensor& source, trace::Primitive primitive, int dim, const Size& position);

// Piece i runs from boundary i - 1 to boundary i, the first from 0, and the last to the end of `dim`. So there is one
// more piece than boundaries. Whatever their symbols turn out to be, the boundaries lie in order within the dim.
std::vector<Tensor> split_at(const Tensor& source, int dim, ShapeRef boundaries);

// Each of `dims` has size 1.
Tensor without_dims(const Tensor& source, trace::DimSet dims);

// `source`, with `size` substituted for the size of `dim`. `check` verifies at run time that they agree, and poisons
// the view if not. See runtime/tensor/agreement.hpp.
Tensor relabelled(const Tensor& source, int dim, const Size& size, const Variable& check);

// An end of a slice, as Python reads it: a negative one counts back from `extent`, and one out of range is clamped.
Size slice_position(const Size& index, const Size& extent);

// ---- Checked, at the call or when the sizes are known. A shape may have a -1, as the user's may. ----

// `source`, whose `dim` must turn out to have at least `needed` indices.
Tensor at_least(const char* op, const Tensor& source, int dim, const Size& needed);

// A negative start counts back from the end.
Tensor narrowed(const char* op, const Tensor& source, int dim, const Size& start, const Size& length);

Tensor viewed(const char* op, const Tensor& source, ShapeRef shape);

// A view where the strides allow one, and otherwise a copy.
Tensor reshaped(const char* op, const Tensor& source, ShapeRef shape);

Tensor expanded(const char* op, const Tensor& source, ShapeRef shape);

}  // namespace weft::runtime
