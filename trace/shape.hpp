// Shapes, strides and sets of dims.
#pragma once

#include <cstdint>
#include <string_view>

#include "trace/small_vector.hpp"
#include "weft/array_ref.hpp"

namespace weft::trace {

// Also used for strides, and for lists of dims.
using Shape = SmallVector<int64_t, 4>;

// A permutation of this many dims fits in one word.
constexpr int kMaxRank = 16;

inline Shape to_shape(IntArrayRef list) { return {list.begin(), list.end()}; }

inline int rank(IntArrayRef shape) { return static_cast<int>(shape.size()); }

inline int64_t numel(IntArrayRef shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) count *= extent;
  return count;
}

// Throws, naming `op`, unless the rank is in range, no extent is negative and byte counts cannot overflow.
void check_shape(std::string_view op, IntArrayRef shape);

// PyTorch's row-major strides.
Shape contiguous_strides(IntArrayRef shape);

// Widens `shape` to its broadcast with `other`. Returns false, leaving it unspecified, if there is none.
bool broadcast_with(Shape& shape, IntArrayRef other);

bool broadcasts_to(IntArrayRef shape, IntArrayRef target);

Shape with_extent(IntArrayRef shape, int dim, int64_t extent);

// Bit d stands for dim d.
using DimSet = uint32_t;

constexpr bool contains(DimSet dims, int dim) { return ((dims >> dim) & 1U) != 0; }
constexpr DimSet only_dim(int dim) { return DimSet{1} << dim; }
constexpr DimSet all_dims(int rank) { return only_dim(rank) - 1; }

// `shape` with `dims` set to 1 if `keep` holds, and otherwise removed.
Shape reduced_shape(IntArrayRef shape, DimSet dims, bool keep);

// Dim d of a permuted tensor is dim order[d] of its source.
Shape permuted(IntArrayRef list, IntArrayRef order);
Shape inverse_order(IntArrayRef order);
Shape order_swapping(int rank, int dim0, int dim1);
int64_t pack_order(IntArrayRef order);
Shape unpack_order(int64_t packed, int rank);

}  // namespace weft::trace
