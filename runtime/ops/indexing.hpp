// What the ops that take index tensors share.
#pragma once

#include "runtime/tensor/arguments.hpp"

namespace weft::runtime {

// A tensor of rank 0 is indexed as one of shape [1].
inline Traced with_dims(const Traced& source) { return source.rank() == 0 ? reshape(source, {1}) : source; }

enum class Negatives : uint8_t { are_errors, count_from_end };

// The elements of an int64 or int32 tensor, made safe for a dim of size `bound`. Its rank is at least 1.
Traced read_index(const char* op, const Tensor& index, const Size& bound, Negatives negatives = Negatives::are_errors);

// gather and scatter_add, for an index that read_index() has checked. Where the dim turns out empty, that index is
// still 0, so these give the dim a place for it.
Traced gather_checked(const Traced& source, int dim, const Traced& index);
Traced scatter_add_checked(const Traced& values, int dim, const Traced& index, const Size& extent);

// The part of `source`, from its first element on, that has the sizes of `shape` in each of `dims`.
// It is poisoned if `source` turns out smaller.
Traced corner(const char* op, Traced source, ShapeRef shape, DimSet dims);

// In these two, `values` has the shape of `base` outside `dim`, and `index` has its rank and broadcasts to it.

// `base`, plus each value at its index along `dim`.
Traced added_at(const Traced& base, int dim, const Traced& index, const Traced& values);

// `base`, with each value put at its index. Of the values for one place the last stays, but, as in PyTorch, they all
// get that place's gradient.
Traced written_at(const Traced& base, int dim, const Traced& index, const Traced& values);

}  // namespace weft::runtime
