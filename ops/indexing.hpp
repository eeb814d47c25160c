// What the ops that take index tensors share.
#pragma once

#include "runtime/tensor/arguments.hpp"

namespace weft::runtime {

// A tensor of rank 0 is indexed as one of shape [1].
inline Variable with_dims(const Variable& source) { return source.rank() == 0 ? reshape(source, {1}) : source; }

enum class Negatives : uint8_t { are_errors, count_from_end };

// The elements of an int64 or int32 tensor, made safe for a dim of size `bound`. Its rank is at least 1.
Variable read_index(const char* op, const Tensor& index, const Size& bound,
                    Negatives negatives = Negatives::are_errors);

// gather and scatter_add, for an index that read_index() has checked. Where the dim turns out empty, that index is
// still 0, so these give the dim a place for it.
Variable gather_checked(const Variable& source, int dim, const Variable& index);
Variable scatter_add_checked(const Variable& values, int dim, const Variable& index, const Size& extent);

// The part of `source`, from its first element on, that has the sizes of `shape` in each of `dims`.
// It is poisoned if `source` turns out smaller.
Variable corner(const char* op, Variable source, ShapeRef shape, DimSet dims);

// In these two, `values` has the shape of `base` outside `dim`, and `index` has its rank and broadcasts to it.

// `base`, plus each value at its index along `dim`.
Variable added_at(const Variable& base, int dim, const Variable& index, const Variable& values);

// `base`, with each value put at its index. Of the values for one place the last stays, but, as in PyTorch, they all
// get that place's gradient.
Variable written_at(const Variable& base, int dim, const Variable& index, const Variable& values);

}  // namespace weft::runtime
