// Gradients that differ from those of the primitives that compute an op's value.
#pragma once

#include "autograd/vjp.hpp"

namespace weft::runtime {

// `result`, which also depends on `operand`, with a gradient of zeros.
inline ad::Variable with_zero_gradient(const ad::Variable& result, const ad::Variable& operand) {
  return ad::with_zero_gradient(result, operand.grad_node);
}

// The value of `result`, with the gradient of `model`, which has its shape and dtype and is never computed.
inline ad::Variable with_gradient_of(const ad::Variable& result, const ad::Variable& model) {
  return ad::Variable(result.value, model.grad_node);
}

}  // namespace weft::runtime
