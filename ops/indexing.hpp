// What the ops that take index tensors share.
#pragma once

#include "runtime/tensor/arguments.hpp"

namespace weft::runtime {

// A tensor of rank 0 is indexed as one of shape [1].
inline Variable at_least_1d(const Variable& source) { return source.rank() == 0 ? reshape(source, {1}) : source; }

enum class Negatives : uint8_t { are_errors, count_from_end };

// Reads an int64 or int32 index tensor for a dim of size `bound`. An index out of range is an error, and is replaced by
// a safe one. The result's rank is at least 1.
Variable read_index(const char* op, const Tensor& index, const Size& bound,
                    Negatives negatives = Negatives::are_errors);

// gather and scatter_add, for an index from read_index(). If a symbolic dim turns out empty, even the safe index 0 is
// out of range, so these extend the dim to at least one element.
Variable gather_checked(const Variable& source, int dim, const Variable& index);
Variable scatter_add_checked(const Variable& values, int dim, const Variable& index, const Size& extent);

// The part of `source`, from its first element on, that has the sizes of `shape` in each of `dims`.
// It is poisoned if `source` turns out smaller.
Variable leading_block(const char* op, Variable source, ShapeRef shape, DimSet dims);

// `base`, plus each value at its index along `dim`. Here and in written_at(), `values` has the shape of `base` outside
// `dim`, and `index` broadcasts to `values` with the same rank.
Variable added_at(const Variable& base, int dim, const Variable& index, const Variable& values);

// `base`, with each value written at its index. For duplicate indices the last value wins but, as in PyTorch, all of
// them get that element's gradient.
Variable written_at(const Variable& base, int dim, const Variable& index, const Variable& values);

}  // namespace weft::runtime
