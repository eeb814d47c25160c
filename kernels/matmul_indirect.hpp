// Convolution as an implicit GEMM. The left operand is an im2col view of the input, which the tiles read through tables
// of offsets, so the im2col matrix is never stored.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "kernels/matmul.hpp"
#include "weft/array_ref.hpp"

namespace weft::kernels {

// Several strided dims, counted in row-major order as if they were one.
class FlattenedDims {
 public:
  FlattenedDims(IntArrayRef extents, IntArrayRef strides);

  // Writes the offsets, in elements, of `count` points from `first` on.
  void write_offsets(int64_t first, int64_t count, int64_t* offsets) const;

 private:
  static constexpr size_t kMostDims = 16;

  struct Dim {
    int64_t extent = 1;
    int64_t stride = 1;
  };

  std::array<Dim, kMostDims> dims_{};  // Innermost first.
  size_t rank_ = 1;
};

// An im2col view, or its transpose: a row for each output position, and a column for each kernel offset and channel.
struct IndirectMatrix {
  IndirectMatrix(IntArrayRef extents, IntArrayRef strides, size_t window_dims, bool is_transposed)
      : rows(extents.slice(0, window_dims), strides.slice(0, window_dims)),
        steps(extents.slice(window_dims), strides.slice(window_dims)) {
    if (is_transposed) std::swap(rows, steps);
  }

  FlattenedDims rows;
  FlattenedDims steps;
};

// Enough for this matmul, and for any with fewer rows or columns.
int64_t im2col_scratch_bytes(const Multiplier& multiplier, const Matmul& matmul);

// Multiplies the rows of `a` from `first_row` on. Of `matmul.a`, only the data is used.
void multiply_im2col(const Multiplier& multiplier, int64_t element_bytes, const Matmul& matmul, const IndirectMatrix& a,
                     int64_t first_row, std::byte* scratch);

}  // namespace weft::kernels
