// What the compiler and the executor share about the four reductions: add, mul, min and max.
#pragma once

#include <cstddef>
#include <cstdint>

#include "trace/scalar_op.hpp"
#include "weft/dtype.hpp"

namespace weft::jit {

// The bits of the op's identity element.
uint64_t identity_bits(trace::ScalarOp op, ScalarType dtype);

// A dense array of partial results. Tasks reduce into their own, and these are combined in a fixed order.
// float32 partials are totalled in float64, so the error of a sum does not grow with its length.
struct Partials {
  trace::ScalarOp op = trace::ScalarOp::add;
  ScalarType dtype = kFloat32;
  int64_t count = 0;
  // If more than 1, the result is records of this many fields, and the partials keep each field's elements together.
  int64_t fields = 1;

  ScalarType total_dtype() const { return dtype == kFloat32 ? kFloat64 : dtype; }
  int64_t total_bytes() const { return count * elementSize(total_dtype()); }

  void clear(std::byte* partials) const;
  // Combines `partials` into `totals`, or starts the totals with them.
  void fold(const std::byte* partials, std::byte* totals, bool is_first) const;
  // Combines `tasks` arrays of totals, which lie `stride` bytes apart, and stores the result. Overwrites the first.
  void finish(std::byte* totals, int64_t tasks, int64_t stride, ScalarType result_dtype, std::byte* result) const;
};

}  // namespace weft::jit
