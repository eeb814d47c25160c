// A float32 matmul whose operands may be stored as bfloat16, float16 or int8. They are widened in registers, or a block
// at a time in cache, so no wide copy of either is ever whole.
#pragma once

#include <memory>

#include "kernels/matmul.hpp"
#include "kernels/matmul_vector.hpp"

namespace weft::kernels {

constexpr bool is_narrow_operand(ScalarType dtype) { return dtype == kBFloat16 || dtype == kFloat16 || dtype == kInt8; }

struct NarrowOperands {
  ScalarType a = kFloat32;
  ScalarType b = kFloat32;  // Only a float32 b can be packed.
  Isa isa = Isa::portable;
  const Multiplier* wide = nullptr;  // For float32.
  // If set, two bfloat16 operands are not widened. This multiplies them instead, and each of its 32-bit elements of a
  // and b is two neighbours along k.
  const Multiplier* pairs = nullptr;
};

// Copies a matrix of one of those dtypes, or of float32, to a row-major `target`.
void widen_matrix(Isa isa, ScalarType dtype, const Matrix& source, MatrixView<float> target, int64_t rows,
                  int64_t columns);

// It does not take an indirect a.
std::unique_ptr<Multiplier> make_narrow_multiplier(const NarrowOperands& operands);

}  // namespace weft::kernels
