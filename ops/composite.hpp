// For ops that are written on other ops. Each computes in float32 at least, and rounds its result once.
#pragma once

#include "ops/native.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/operators.hpp"

namespace weft::runtime {

inline Tensor in_compute_dtype(const Tensor& tensor) {
  return tensor.is_floating_point() ? tensor.to(compute_dtype(tensor.dtype())) : tensor;
}

// Integers and bools become the default dtype.
inline Tensor in_floating_dtype(const Tensor& tensor) {
  return isIntegralType(tensor.dtype(), /*includeBool=*/true) ? tensor.to(get_default_dtype()) : tensor;
}

// The dtype that two operands promote to. Throws unless it is floating, and their shapes may broadcast.
inline ScalarType common_floating_dtype(const char* op, const Tensor& a, const Tensor& b) {
  const ScalarType dtype = promoteTypes(a.dtype(), b.dtype());
  check_floating(op, dtype);
  joint_shape(op, shape_of(a), shape_of(b));
  return dtype;
}

inline bool is_given(const optional<Tensor>& tensor) { return tensor && tensor->defined(); }

}  // namespace weft::runtime
