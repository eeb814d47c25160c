// The arithmetic that has no primitive for complex numbers. Each function takes two values of any one compute dtype.
#pragma once

#include "autograd/variable.hpp"

namespace weft::runtime {

autograd::Variable product(const autograd::Variable& a, const autograd::Variable& b);
autograd::Variable quotient(const autograd::Variable& a, const autograd::Variable& b);

// `op` is a comparison. Complex numbers take only eq and ne.
autograd::Variable compared(trace::ScalarOp op, const autograd::Variable& a, const autograd::Variable& b);

}  // namespace weft::runtime
