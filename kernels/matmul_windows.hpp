// Convolution as an implicit matrix product. The left operand is an array's sliding windows. They are gathered a block
// at a time into scratch memory, and multiplied while they are in cache, so they are never stored whole.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/matmul.hpp"
#include "weft/array_ref.hpp"

namespace weft::kernels {

// Several strided dims, counted in row-major order as if they were one.
class Walk {
 public:
  Walk(IntArrayRef extents, IntArrayRef strides);

  // How many neighbours in the count are neighbours in memory too, from any multiple of this number on.
  int64_t run_length() const { return dims_[0].stride == 1 ? dims_[0].extent : 1; }

  // Writes the places, in elements, of `count` points from `first` on, or of that many runs if `by_runs` holds.
  void list_places(int64_t first, int64_t count, bool by_runs, int64_t* places) const;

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
struct WindowedMatrix {
  WindowedMatrix(IntArrayRef extents, IntArrayRef strides, size_t window_dims, bool taps_are_rows)
      : windows(extents.slice(0, window_dims), strides.slice(0, window_dims)),
        taps(extents.slice(window_dims), strides.slice(window_dims)),
        taps_are_rows(taps_are_rows) {}

  Walk windows;
  Walk taps;
  bool taps_are_rows;
};

// Enough for this product, and for any with fewer rows or columns.
int64_t window_scratch_bytes(const Multiplier& multiplier, int64_t element_bytes, const Product& product,
                             bool taps_are_rows);

// The product of the rows of `a` from `first_row` on, for float32 or float64. Of `product.a`, only the data is used.
void multiply_windows(const Multiplier& multiplier, int64_t element_bytes, const Product& product,
                      const WindowedMatrix& a, int64_t first_row, std::byte* scratch);

}  // namespace weft::kernels
