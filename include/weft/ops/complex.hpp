// Part of the list of ops: see schema.hpp. Included by itself, it declares the ops.
#ifndef WEFT_OP
#include "weft/ops/operators.hpp"
#else
// clang-format off

// ---- Complex numbers. They can be moved, selected, added, subtracted, multiplied, divided, summed, compared for
// equality and cast; other arithmetic on them throws ----

/// From two float32 or two float64 tensors, which broadcast.
WEFT_OP(Tensor, complex, (function, out), (const Tensor&, real), (const Tensor&, imag))
/// Views of the two parts. A tensor that is not complex is its own real part.
WEFT_OP(Tensor, real, (function), (const Tensor&, input))
WEFT_OP(Tensor, imag, (function), (const Tensor&, input))
/// A view with a new last dim, which holds each number's real and imaginary part.
WEFT_OP(Tensor, view_as_real, (function), (const Tensor&, input))
WEFT_OP(Tensor, polar, (function, out), (const Tensor&, magnitude), (const Tensor&, angle))
WEFT_OP(Tensor, angle, (function, method, out), (const Tensor&, input))

// clang-format on
#endif
