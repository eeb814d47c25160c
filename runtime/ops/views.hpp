// The unchecked views that splits are made of.
#pragma once

#include "trace/primitive.hpp"
#include "trace/range.hpp"
#include "trace/shape.hpp"
#include "weft/tensor.hpp"

namespace weft::runtime {

// `primitive` is piece or slice.
Tensor view_of_range(const Tensor& source, trace::Primitive primitive, const trace::Range& range);

// An end of a slice, as Python reads it: a negative one counts back from `extent`, and one out of range is clamped.
int64_t slice_position(int64_t index, int64_t extent);

// Each of `dims` has size 1.
Tensor without_dims(const Tensor& source, trace::DimSet dims);

}  // namespace weft::runtime
