// The arithmetic that has no primitive for complex numbers. Each function takes two values of any one compute dtype.
#pragma once

#include "autograd/traced.hpp"

namespace weft::runtime {

autograd::Traced product(const autograd::Traced& a, const autograd::Traced& b);
autograd::Traced quotient(const autograd::Traced& a, const autograd::Traced& b);

// `op` is a comparison. Complex numbers take only eq and ne.
autograd::Traced compared(trace::ScalarOp op, const autograd::Traced& a, const autograd::Traced& b);

}  // namespace weft::runtime
