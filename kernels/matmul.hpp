// The single-threaded matmul: packing and cache blocking around a register tile, as in BLIS.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/isa.hpp"
#include "weft/dtype.hpp"

namespace weft::kernels {

// Strides are in elements. They may be anything, zero and negative included.
struct Matrix {
  std::byte* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 0;
};

// c[m, n] = a[m, k] * b[k, n]. All three sizes are at least 1, and c overlaps neither operand.
struct Matmul {
  int64_t m = 0, n = 0, k = 0;
  Matrix a{}, b{}, c{};
  bool b_is_packed = false;  // b.data is pack()'s result for these n columns, and b's strides are unused.
  bool adds_to_c = false;
};

// Matmuls of one shape, whose operands lie this many bytes apart.
struct Batch {
  int64_t count = 1;
  int64_t a_stride = 0, b_stride = 0, c_stride = 0;
};

// Addresses an indirect left operand, such as an im2col view, which two strides cannot describe: element (i, j) is at
// offset rows[i] + steps[j], in elements.
struct OffsetTables {
  const int64_t* rows = nullptr;
  const int64_t* steps = nullptr;
};

// Multiplies matrices of one dtype, with one instruction set. Every method is safe to call from many threads.
class Multiplier {
 public:
  virtual ~Multiplier() = default;

  // Callers that cut a matmul into blocks do best to cut at multiples of these.
  virtual int64_t tile_rows() const = 0;
  virtual int64_t tile_columns() const = 0;

  // The packed form of b is a run of panels, each tile_columns() wide. So, if j is a multiple of that width,
  // the packed form of the columns from j on begins packed_bytes(k, j) bytes into the packed form of the whole.
  virtual int64_t packed_bytes(int64_t k, int64_t n) const = 0;
  virtual void pack(const Matrix& b, int64_t k, int64_t n, std::byte* packed) const = 0;

  // Enough scratch memory for this matmul, and for any with fewer rows or columns. Ignores `data`.
  virtual int64_t scratch_bytes(const Matmul& matmul) const = 0;

  // Packed data and scratch memory are aligned to 64 bytes. Allocates nothing.
  virtual void multiply(const Matmul& matmul, std::byte* scratch) const = 0;

  // The same for each of a batch, which begins with `first`.
  virtual void multiply_each(Matmul first, const Batch& batch, std::byte* scratch) const;

  // The same for an indirect `a`. Its strides are given as if it were row-major.
  virtual int64_t indirect_scratch_bytes(const Matmul& matmul) const { return scratch_bytes(matmul); }
  virtual void multiply_indirect(const Matmul& matmul, const OffsetTables& a, std::byte* scratch) const = 0;
};

// Plain C++, for int32, int64, float32 and float64. For bfloat16 it takes pairs: see matmul_narrow.hpp.
// It lives as long as the process.
const Multiplier& portable_multiplier(ScalarType dtype, Isa isa = Isa::portable);

}  // namespace weft::kernels
