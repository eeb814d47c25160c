// Convolution as an implicit GEMM. The left operand is an im2col view of the input, which the tiles read through tables
// of offsets, so the im2col matrix is never stored.
#pragma once

#include <array>
#include <cstdint>
#include <span>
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

  // The least and the greatest offset of all.
  std::pair<int64_t, int64_t> bounds() const;
  // No two of any `count` successive points are further apart than this.
  int64_t reach(int64_t count) const;

 private:
  static constexpr size_t kMostDims = 16;

  struct Dim {
    int64_t extent = 1;
    int64_t stride = 1;
  };

  std::array<Dim, kMostDims> dims_{};  // Innermost first.
  size_t rank_ = 1;
};

// The dtypes of c = a * b. If c is float32, the operands may be bfloat16, float16 or int8.
struct MatmulDtypes {
  ScalarType a = kFloat32;
  ScalarType b = kFloat32;
  ScalarType c = kFloat32;
};

// A matmul whose a is an im2col view, with a row for each pixel of the output and a column for each element of a
// window, or else the transpose of one. Of a narrow a, it widens the stretch that one block of pixels reads.
class ImplicitGemm {
 public:
  struct View {
    IntArrayRef extents;
    IntArrayRef strides;
    size_t pixel_dims = 0;  // These come first.
    bool is_transposed = false;
  };

  // The multiplier is for c's dtype.
  ImplicitGemm(const Multiplier& multiplier, Isa isa, MatmulDtypes dtypes, const View& a);

  // Enough for this matmul, and for any with fewer rows or columns.
  int64_t scratch_bytes(const Matmul& matmul) const;

  // Multiplies the block of a that begins at this row and column. Of `matmul.a`, only the data is used.
  void multiply(const Matmul& matmul, int64_t first_row, int64_t first_step, std::byte* scratch) const;

 private:
  // The largest part that is multiplied at once, and the offsets of its arrays in scratch memory.
  struct Parts {
    Matmul largest;
    int64_t wide_a = 0, wide_b = 0, inner = 0;
  };

  Parts parts_of(const Matmul& matmul) const;
  std::byte* widen_a(std::byte* images, std::span<int64_t> pixel_offsets, std::byte* wide) const;
  std::byte* widen_b(Matrix b, const Matmul& part, std::byte* wide) const;

  const Multiplier& multiplier_;
  Isa isa_;
  MatmulDtypes dtypes_;
  FlattenedDims pixels_;
  FlattenedDims window_;
  bool is_transposed_;
};

}  // namespace weft::kernels
