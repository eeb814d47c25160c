// Matmuls through cuBLAS, which reads and writes strided slices in place, and triangular solves.
#pragma once

#include <array>
#include <optional>

#include "kernels/cuda/stream.hpp"
#include "weft/dtype.hpp"

namespace weft::kernels::cuda {

// In elements.
struct MatrixStrides {
  int64_t row = 0;
  int64_t column = 0;
  int64_t batch = 0;
};

// c = a b, `batch` times over. No extent is 0.
struct MatmulShape {
  ScalarType dtype = kFloat32;
  int64_t m = 1, n = 1, k = 1, batch = 1;
  MatrixStrides a{}, b{}, c{};
};

// A matmul in cuBLAS's terms, which are column-major.
class Gemm {
 public:
  // Returns nullopt if cuBLAS does not support the dtype or the strides.
  static std::optional<Gemm> describe(const MatmulShape& shape);

  // `matrices` are a, b and c.
  void launch(Stream& stream, const std::array<Address, 3>& matrices, bool allows_tf32) const;

 private:
  struct Operand {
    int order = kAsStored;
    int64_t leading = 1;
    int64_t batch_stride = 0;
  };

  static std::optional<Operand> as_operand(int64_t rows, int64_t columns, const MatrixStrides& strides);
  template <class T>
  Status call(BlasHandle handle, GemmSignature<T>* single, BatchedGemmSignature<T>* batched,
              const std::array<Address, 3>& matrices) const;

  ScalarType dtype_ = kFloat32;
  int64_t m_ = 1, n_ = 1, k_ = 1, batch_ = 1;
  bool swaps_operands_ = false;  // It computes the transpose of c, as b' a'.
  Operand left_, right_, result_;
};

// Overwrites `b`, which has `count` columns, with the X of AX = B. Both matrices are dense and column-major.
template <class T>
void solve_triangular(Stream& stream, bool is_upper, bool has_unit_diagonal, int size, int count, const T* a, T* b);

// Loads and starts cuBLAS, or throws. Once this has returned, a launch allocates nothing.
void prepare_blas(int device);

// Whether float32 matmuls may round their operands to TF32. Off by default.
bool allows_tf32();
void set_allows_tf32(bool allows);

}  // namespace weft::kernels::cuda
