// Part of the list of ops: see schema.hpp. Included by itself, it declares the ops.
#ifndef WEFT_OP
#include "weft/ops/operators.hpp"
#else
// clang-format off

// ---- Special functions. `torch::special` has these without their prefix ----

WEFT_OP(Tensor, erfc, (function, method, function_, method_, out), (const Tensor&, input))
/// exp(x²) erfc(x).
WEFT_OP(Tensor, special_erfcx, (function, out), (const Tensor&, input))
/// The standard normal distribution's cumulative probability, and its logarithm.
WEFT_OP(Tensor, special_ndtr, (function, out), (const Tensor&, input))
WEFT_OP(Tensor, special_log_ndtr, (function, out), (const Tensor&, input))
/// -x log(x).
WEFT_OP(Tensor, special_entr, (function, out), (const Tensor&, input))
WEFT_OP(Tensor, special_xlog1py, (function, out), (const Operand&, input), (const Operand&, other))
WEFT_OP(Tensor, mvlgamma, (function, method, method_, out), (const Tensor&, input), (int64_t, p))

// ---- A library computes these on the host, one element at a time, so they do not fuse ----

/// The inverse of `special_ndtr`.
WEFT_OP(Tensor, special_ndtri, (function, out), (const Tensor&, input))
/// The modified Bessel functions of the first kind. An `e` means times exp(-|x|).
WEFT_OP(Tensor, i0, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, special_i0e, (function, out), (const Tensor&, input))
WEFT_OP(Tensor, special_i1, (function, out), (const Tensor&, input))
WEFT_OP(Tensor, special_i1e, (function, out), (const Tensor&, input))
/// The regularized incomplete gamma functions, lower and upper. Only `x` gets a gradient.
WEFT_OP(Tensor, igamma, (function, method, method_, out), (const Tensor&, a), (const Tensor&, x))
WEFT_OP(Tensor, igammac, (function, method, method_, out), (const Tensor&, a), (const Tensor&, x))
/// A derivative of `digamma`. Orders 0 and 1 fuse.
WEFT_OP(Tensor, polygamma, (function, out), (int64_t, order), (const Tensor&, input))
/// Hurwitz's. Only `q` gets a gradient.
WEFT_OP(Tensor, special_zeta, (function, out), (const Operand&, s), (const Operand&, q))
/// The mantissas, and their int32 exponents.
WEFT_OP(detail::TwoTensors, frexp, (function, method, two_outs), (const Tensor&, input))
WEFT_OP(Tensor, gcd, (function, method, function_, method_, out), (const Tensor&, input), (const Tensor&, other))
WEFT_OP(Tensor, lcm, (function, method, function_, method_, out), (const Tensor&, input), (const Tensor&, other))

// clang-format on
#endif
