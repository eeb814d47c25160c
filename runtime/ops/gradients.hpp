// Gradients that differ from those of the primitives that compute an op's value.
#pragma once

#include "autograd/variable.hpp"

namespace weft::runtime {

// `result`, which also depends on `operand`, with a gradient of zeros.
autograd::Variable with_zero_gradient(const autograd::Variable& result, const autograd::Variable& operand);

// The value of `result`, with the gradient of `model`, which has its shape and dtype and is never computed.
inline autograd::Variable with_gradient_of(const autograd::Variable& result, const autograd::Variable& model) {
  return autograd::Variable(result.value, model.history);
}

}  // namespace weft::runtime
