// Arithmetic that also takes complex numbers, for which there is no primitive. Two arguments have
// the same compute dtype.
#pragma once

#include "autograd/variable.hpp"

namespace weft::runtime {

ad::Variable product(const ad::Variable& a, const ad::Variable& b);
ad::Variable quotient(const ad::Variable& a, const ad::Variable& b);
ad::Variable matrix_product(const ad::Variable& a, const ad::Variable& b);

// These take complex numbers alone.
ad::Variable conjugate(const ad::Variable& z);
ad::Variable magnitude(const ad::Variable& z);
// z over its magnitude, and 0 at 0.
ad::Variable direction(const ad::Variable& z);
// `op` is exp, log, sqrt, sin or cos.
ad::Variable complex_function(trace::ScalarOp op, const ad::Variable& z);
// Whether `test` holds for either part.
ad::Variable either_part(const ad::Variable& z, ad::Variable (*test)(const ad::Variable&));

// The magnitude of a + ib, for real a and b. No square overflows.
ad::Variable hypotenuse(const ad::Variable& a, const ad::Variable& b);

// `op` is a comparison. Complex numbers take only eq and ne.
ad::Variable compared(trace::ScalarOp op, const ad::Variable& a, const ad::Variable& b);

}  // namespace weft::runtime
