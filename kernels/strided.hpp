// Library routines over strided arrays, for the work that is not a generated loop.
#pragma once

#include <cstddef>
#include <cstdint>

#include "weft/array_ref.hpp"
#include "weft/dtype.hpp"

namespace weft::kernels {

// Strides are in elements.
struct Strided {
  std::byte* data = nullptr;
  IntArrayRef strides;
};

// The two may not overlap.
void copy(ScalarType dtype, IntArrayRef shape, Strided source, Strided target);

// Adds each of `values` to `target`, at its own position plus its int64 index times `indexed_stride`.
// The order of the additions is fixed, so the result is repeatable.
void scatter_add(ScalarType dtype, IntArrayRef shape, Strided values, Strided index, Strided target,
                 int64_t indexed_stride);

}  // namespace weft::kernels
