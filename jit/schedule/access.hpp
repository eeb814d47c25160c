// Index arithmetic. Every view, split and broadcast ends up as one of these, and moves no data.
#pragma once

#include <cstdint>
#include <optional>

#include "trace/shape.hpp"

namespace weft::jit {

using trace::Shape;
using trace::SmallVector;

// An offset that is known only at run time: `stride` times a scalar argument, which lies in [0, count).
struct Shift {
  int32_t scalar = 0;
  int64_t stride = 0;
  int64_t count = 1;

  bool operator==(const Shift&) const = default;
};

// A position, in elements, for each point of some domain.
struct Access {
  Shape strides;
  int64_t offset = 0;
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
Access dense_access(IntArrayRef shape);

// Whether `access` walks a run of memory in row-major order.
bool is_dense(IntArrayRef shape, const Access& access);

// Reads a value of `shape`, broadcast to `target`.
Access broadcast_access(IntArrayRef shape, IntArrayRef target);

// The same points, without the dims of extent 1.
View squeezed(const View& view);

// `view` names elements of a value of `shape`, and `layout` says where each of that value's elements lies.
// The result says where each of the view's points lies, if strides can express that.
std::optional<Access> compose(const View& view, IntArrayRef shape, const Access& layout);

}  // namespace weft::jit
