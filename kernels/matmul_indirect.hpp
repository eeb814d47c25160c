// Convolution as an implicit matrix product. The left operand is an array's sliding windows. Tiles read them where they
// lie, by lists of the windows' and the taps' places, so they are never copied.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "kernels/matmul.hpp"
#include "weft/array_ref.hpp"

namespace weft::kernels {

// Several strided dims, counted in row-major order as if they were one.
class Walk {
 public:
  Walk(IntArrayRef extents, IntArrayRef strides);

  // Writes the places, in elements, of `count` points from `first` on.
  void list_offsets(int64_t first, int64_t count, int64_t* places) const;

 private:
  static constexpr size_t kMostDims = 16;

  struct Dim {
    int64_t extent = 1;
    int64_t stride = 1;
  };

  std::array<Dim, kMostDims> dims_{};  // Innermost first.
  size_t rank_ = 1;
};

// A matrix with a row for each window and a column for each tap, or its transpose.
struct IndirectMatrix {
  IndirectMatrix(IntArrayRef extents, IntArrayRef strides, size_t window_dims, bool is_transposed)
      : rows(extents.slice(0, window_dims), strides.slice(0, window_dims)),
        steps(extents.slice(window_dims), strides.slice(window_dims)) {
    if (is_transposed) std::swap(rows, steps);
  }

  Walk rows;
  Walk steps;
};

// Enough for this product, and for any with fewer rows or columns.
int64_t im2col_scratch_bytes(const Multiplier& multiplier, const Matmul& matmul);

// The product of the rows of `a` from `first_row` on. Of `matmul.a`, only the data is used.
void multiply_im2col(const Multiplier& multiplier, int64_t element_bytes, const Matmul& matmul, const IndirectMatrix& a,
                     int64_t first_row, std::byte* scratch);

}  // namespace weft::kernels
