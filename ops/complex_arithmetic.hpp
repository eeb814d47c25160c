// Multiplication, division and comparison that also take complex numbers, for which there is no primitive. Both
// arguments have the same compute dtype.
#pragma once

#include "autograd/variable.hpp"

namespace weft::runtime {

ad::Variable product(const ad::Variable& a, const ad::Variable& b);
ad::Variable quotient(const ad::Variable& a, const ad::Variable& b);

// `op` is a comparison. Complex numbers take only eq and ne.
ad::Variable compared(trace::ScalarOp op, const ad::Variable& a, const ad::Variable& b);

}  // namespace weft::runtime
