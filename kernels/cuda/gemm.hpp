// Matmuls through cuBLASLt, which reads and writes strided slices in place.
#pragma once

#include <array>
#include <memory>

#include "kernels/cuda/library_call.hpp"
#include "weft/dtype.hpp"

namespace weft::kernels::cuda {

// In elements.
struct MatrixStrides {
  int64_t row = 0;
  int64_t column = 0;
  int64_t batch = 0;
};

// c = a b, `batch` times over. No extent is 0. 16-bit operands are summed in float32, and c may have that dtype.
struct MatmulShape {
  ScalarType operand_dtype = kFloat32;
  ScalarType result_dtype = kFloat32;
  int64_t m = 1, n = 1, k = 1, batch = 1;
  MatrixStrides a{}, b{}, c{};
  bool has_bias = false;  // A dense row in c's dtype, on 16 bytes, which is added before the sums are rounded.
  std::array<uint32_t, 3> alignments{};  // The bytes that a, b and c are sure to be aligned to.
};

// A call whose arrays are a, b, c and any bias. Null if cuBLASLt has no algorithm for it.
std::shared_ptr<const LibraryCall> gemm_for(int device, const MatmulShape& shape);

// Whether float32 matmuls may round their operands to TF32. Off by default.
bool allows_tf32();
void set_allows_tf32(bool allows);

}  // namespace weft::kernels::cuda
