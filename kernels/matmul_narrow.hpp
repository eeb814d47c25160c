// A float32 matmul whose operands may be stored as bfloat16, float16 or int8. They are widened in registers, or a block
// at a time in cache, so no wide copy of either is ever whole.
#pragma once

#include <memory>

#include "kernels/matmul.hpp"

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

// It does not take an indirect a.
std::unique_ptr<Multiplier> make_narrow_multiplier(const NarrowOperands& operands);

}  // namespace weft::kernels
