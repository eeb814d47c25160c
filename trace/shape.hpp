// Shapes, strides and sets of dims.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>

#include "trace/size.hpp"
#include "trace/small_vector.hpp"
#include "weft/array_ref.hpp"

namespace weft::trace {

template <>
inline constexpr bool kIsRelocatable<Size> = true;

// Also used for strides.
using Shape = SmallVector<Size, 4>;
using ShapeRef = ArrayRef<Size>;

// Lists of dims, and extents and strides that are known.
using Ints = SmallVector<int64_t, 4>;

// A permutation of this many dims fits in one word.
constexpr int kMaxRank = 16;

// Bytes can be counted in an int64 up to here.
constexpr int64_t kMaxElements = int64_t{1} << 59;

inline Shape to_shape(ShapeRef list) { return {list.begin(), list.end()}; }
inline Shape to_shape(IntArrayRef list) { return {list.begin(), list.end()}; }
inline Ints to_ints(IntArrayRef list) { return {list.begin(), list.end()}; }

inline int rank(ShapeRef shape) { return static_cast<int>(shape.size()); }
inline int rank(IntArrayRef list) { return static_cast<int>(list.size()); }

inline bool is_constant(ShapeRef shape) {
  return std::ranges::all_of(shape, [](const Size& extent) { return extent.is_constant(); });
}

inline Size numel(ShapeRef shape) {
  Size count = 1;
  for (const Size& extent : shape) count *= extent;
  return count;
}

inline int64_t numel(IntArrayRef extents) {
  int64_t count = 1;
  for (const int64_t extent : extents) count *= extent;
  return count;
}

// For a shape in a Graph, given each of that graph's symbols.
Ints values_at(ShapeRef shape, std::span<const int64_t> symbols);

// Throws, naming `op`, unless the rank is in range, no extent is negative and byte counts cannot overflow.
// A symbolic extent counts as 1: the plan that learns its value checks the bytes.
void check_shape(std::string_view op, IntArrayRef shape);
void check_shape(std::string_view op, ShapeRef shape);

// PyTorch's row-major strides, which count a constant extent of 0 as 1.
Shape contiguous_strides(ShapeRef shape);

// Broadcasts `shape` with `other`. Returns false, leaving `shape` unspecified, unless they provably broadcast.
bool broadcast_with(Shape& shape, ShapeRef other);

bool broadcasts_to(ShapeRef shape, ShapeRef target);

Shape with_extent(ShapeRef shape, int dim, Size extent);

// Bit d stands for dim d.
using DimSet = uint32_t;

constexpr bool contains(DimSet dims, int dim) { return ((dims >> dim) & 1U) != 0; }
constexpr DimSet only_dim(int dim) { return DimSet{1} << dim; }
constexpr DimSet all_dims(int rank) { return only_dim(rank) - 1; }

// `shape` with `dims` set to 1 if `keep` holds, and otherwise removed.
Shape reduced_shape(ShapeRef shape, DimSet dims, bool keep);

// Dim d of a permuted tensor is dim order[d] of its source.
Shape permuted(ShapeRef list, IntArrayRef order);
Ints permuted(IntArrayRef list, IntArrayRef order);
Ints inverse_order(IntArrayRef order);
Ints order_swapping(int rank, int dim0, int dim1);
int64_t pack_order(IntArrayRef order);
Ints unpack_order(int64_t packed, int rank);

}  // namespace weft::trace
