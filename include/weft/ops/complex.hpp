// Part of the list of ops: see schema.hpp. Included by itself, it declares the ops.
#ifndef WEFT_OP
#include "weft/ops/operators.hpp"
#else
// clang-format off

// ---- Complex numbers. docs/reference.md lists the other ops that take them ----

/// From two float32 or two float64 tensors, which broadcast.
WEFT_OP(Tensor, complex, (function, out), (const Tensor&, real), (const Tensor&, imag))
/// Views of the two parts. A tensor that is not complex is its own real part.
WEFT_OP(Tensor, real, (function), (const Tensor&, input))
WEFT_OP(Tensor, imag, (function), (const Tensor&, input))
/// A view with a new last dim, which holds each number's real and imaginary part.
WEFT_OP(Tensor, view_as_real, (function), (const Tensor&, input))
WEFT_OP(Tensor, view_as_complex, (function), (const Tensor&, input))
/// The conjugate of a complex tensor is a copy, so there is never one to resolve. Any other tensor is its own.
WEFT_OP(Tensor, conj, (function, method), (const Tensor&, input))
WEFT_OP(Tensor, conj_physical, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, resolve_conj, (function, method), (const Tensor&, input))
WEFT_OP(Tensor, resolve_neg, (function, method), (const Tensor&, input))
/// The conjugate transposes of the last two dims.
WEFT_OP(Tensor, adjoint, (function, method), (const Tensor&, input))
WEFT_OP(Tensor, mH, (method), (const Tensor&, input))
WEFT_OP(Tensor, matrix_H, (method), (const Tensor&, input))
WEFT_OP(Tensor, isreal, (function, method), (const Tensor&, input))
WEFT_OP(Tensor, polar, (function, out), (const Tensor&, magnitude), (const Tensor&, angle))
WEFT_OP(Tensor, angle, (function, method, out), (const Tensor&, input))

// clang-format on
#endif
