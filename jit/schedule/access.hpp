// Affine index maps. Every view, split and broadcast is lowered to one of these, and moves no data.
#pragma once

#include <cstdint>
#include <optional>

#include "jit/schedule/size_math.hpp"
#include "jit/size_facts.hpp"

namespace weft::jit {

using trace::SmallVector;

// An offset that is known only at run time: `stride` times a scalar argument, which lies in [0, count).
struct Shift {
  int32_t scalar = 0;
  Size stride = 0;
  Size count = 1;

  bool operator==(const Shift&) const = default;
};

// Maps each point i of a domain to the position offset + dot(strides, i) + shifts, in elements.
struct Access {
  Shape strides;
  Size offset = 0;
  SmallVector<Shift, 1> shifts;

  bool operator==(const Access&) const = default;
};

// A domain, and for each of its points a row-major position in some node's value.
struct View {
  Shape extents;
  Access access;

  bool operator==(const View&) const = default;
};

size_t hash_value(const View& view);

// Row-major. A dim of extent 1 has stride 0, here as everywhere, so that equal accesses compare equal.
Access dense_access(ShapeRef shape);

// Whether `access` walks a run of memory in row-major order.
bool is_dense(ShapeRef shape, const Access& access);

// Reads a value of `shape`, broadcast to `target`.
Access broadcast_access(ShapeRef shape, ShapeRef target);

// The same points, without the dims of extent 1.
View squeezed(const View& view);

// Composes two index maps: `view` maps points to row-major positions in a value of `shape`, and `layout` maps that
// value's elements to memory. Returns nothing unless the result is provably affine, which it always is if the layout is
// dense or the view visits each element in order. The result is meaningless on a run where the view is empty.
std::optional<Access> compose(const View& view, ShapeRef shape, const Access& layout, const SizeFacts& facts);

}  // namespace weft::jit
