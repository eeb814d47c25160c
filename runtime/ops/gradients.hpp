// Gradients that differ from those of the primitives that compute an op's value.
#pragma once

#include "autograd/rules.hpp"

namespace weft::runtime {

// `result`, which also depends on `operand`, with a gradient of zeros.
inline autograd::Traced with_zero_gradient(const autograd::Traced& result, const autograd::Traced& operand) {
  return autograd::with_zero_gradient(result, operand.history);
}

// The value of `result`, with the gradient of `model`, which has its shape and dtype and is never computed.
inline autograd::Traced with_gradient_of(const autograd::Traced& result, const autograd::Traced& model) {
  return autograd::Traced(result.value, model.history);
}

}  // namespace weft::runtime
