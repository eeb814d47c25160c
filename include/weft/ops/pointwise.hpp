// Part of the list of ops: see schema.hpp. Included by itself, it declares the ops.
#ifndef WEFT_OP
#include "weft/ops/operators.hpp"
#else
// clang-format off

// ---- Pointwise ops of one tensor ----

WEFT_OP(Tensor, neg, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, abs, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, reciprocal, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, square, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, sqrt, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, rsqrt, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, exp, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, exp2, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, expm1, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, log, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, log1p, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, log2, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, log10, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, sin, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, cos, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, tan, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, asin, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, acos, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, atan, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, sinh, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, cosh, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, tanh, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, sigmoid, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, erf, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, asinh, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, acosh, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, atanh, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, sinc, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, deg2rad, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, rad2deg, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, erfinv, (function, method, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, lgamma, (function, method, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, digamma, (function, method, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, sgn, (function, method, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, floor, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, ceil, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, round, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, round, (function, method, function_, method_, out), (const Tensor&, input), (int64_t, decimals))
WEFT_OP(Tensor, trunc, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, frac, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, sign, (function, method, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, logical_not, (function, method, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, bitwise_not, (function, method, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, isnan, (function, method), (const Tensor&, input))
WEFT_OP(Tensor, isinf, (function, method), (const Tensor&, input))
WEFT_OP(Tensor, isposinf, (function, method, out), (const Tensor&, input))
WEFT_OP(Tensor, isneginf, (function, method, out), (const Tensor&, input))
WEFT_OP(Tensor, signbit, (function, method, out), (const Tensor&, input))
WEFT_OP(Tensor, isfinite, (function, method), (const Tensor&, input))
/// The inverse of `sigmoid`. With `eps`, the input is first clamped to [eps, 1 - eps].
WEFT_OP(Tensor, logit, (function, method, function_, method_, out),
        (const Tensor&, input), (optional<double>, eps, nullopt))
/// By default NaN becomes 0, and each infinity the nearest finite number.
WEFT_OP(Tensor, nan_to_num, (function, method, function_, method_, out), (const Tensor&, input),
        (optional<double>, nan, nullopt), (optional<double>, posinf, nullopt), (optional<double>, neginf, nullopt))

// ---- Pointwise ops of several: operands broadcast and promote as in PyTorch ----

WEFT_OP(Tensor, add, (function, method, method_, out),
        (const Operand&, input), (const Operand&, other), (const Scalar&, alpha, 1))
WEFT_OP(Tensor, sub, (function, method, method_, out),
        (const Operand&, input), (const Operand&, other), (const Scalar&, alpha, 1))
WEFT_OP(Tensor, mul, (function, method, method_, out), (const Operand&, input), (const Operand&, other))
WEFT_OP(Tensor, div, (function, method, method_, out), (const Operand&, input), (const Operand&, other))
/// `rounding_mode` is "trunc", "floor" or nothing.
WEFT_OP(Tensor, div, (function, method, method_, out),
        (const Operand&, input), (const Operand&, other), (optional<std::string_view>, rounding_mode))
WEFT_OP(Tensor, floor_divide, (function, method, method_, out), (const Tensor&, input), (const Operand&, other))
/// The result of `remainder` has the divisor's sign, and that of `fmod` the dividend's.
WEFT_OP(Tensor, remainder, (function, method, method_, out), (const Operand&, input), (const Operand&, other))
WEFT_OP(Tensor, fmod, (function, method, method_, out), (const Tensor&, input), (const Operand&, other))
WEFT_OP(Tensor, pow, (function, method, method_, out), (const Operand&, input), (const Operand&, exponent))
WEFT_OP(Tensor, atan2, (function, method, method_, out), (const Tensor&, input), (const Tensor&, other))
WEFT_OP(Tensor, minimum, (function, method, out), (const Tensor&, input), (const Tensor&, other))
WEFT_OP(Tensor, maximum, (function, method, out), (const Tensor&, input), (const Tensor&, other))
WEFT_OP(Tensor, min, (function, method, out), (const Tensor&, input), (const Tensor&, other))
WEFT_OP(Tensor, max, (function, method, out), (const Tensor&, input), (const Tensor&, other))
/// These two pass over a NaN, unless both operands are NaN.
WEFT_OP(Tensor, fmin, (function, method, out), (const Tensor&, input), (const Tensor&, other))
WEFT_OP(Tensor, fmax, (function, method, out), (const Tensor&, input), (const Tensor&, other))
WEFT_OP(Tensor, hypot, (function, method, method_, out), (const Tensor&, input), (const Tensor&, other))
WEFT_OP(Tensor, logaddexp, (function, method, out), (const Tensor&, input), (const Tensor&, other))
WEFT_OP(Tensor, logaddexp2, (function, method, out), (const Tensor&, input), (const Tensor&, other))
/// `input` times 2 to the power of `exponent`.
WEFT_OP(Tensor, ldexp, (function, method, function_, method_, out), (const Tensor&, input), (const Tensor&, exponent))
WEFT_OP(Tensor, nextafter, (function, method, method_, out), (const Tensor&, input), (const Tensor&, other))
WEFT_OP(Tensor, copysign, (function, method, method_, out), (const Tensor&, input), (const Operand&, other))
/// `input` times the logarithm of `other`, and 0 where `input` is 0.
WEFT_OP(Tensor, xlogy, (function, method, method_, out), (const Operand&, input), (const Operand&, other))
/// `other` less `alpha` times `input`.
WEFT_OP(Tensor, rsub, (function), (const Tensor&, input), (const Operand&, other), (const Scalar&, alpha, 1))
WEFT_OP(Tensor, logical_and, (function, method, method_, out), (const Tensor&, input), (const Tensor&, other))
WEFT_OP(Tensor, logical_or, (function, method, method_, out), (const Tensor&, input), (const Tensor&, other))
WEFT_OP(Tensor, logical_xor, (function, method, method_, out), (const Tensor&, input), (const Tensor&, other))
WEFT_OP(Tensor, bitwise_and, (function, method, method_, out), (const Operand&, input), (const Operand&, other))
WEFT_OP(Tensor, bitwise_or, (function, method, method_, out), (const Operand&, input), (const Operand&, other))
WEFT_OP(Tensor, bitwise_xor, (function, method, method_, out), (const Operand&, input), (const Operand&, other))
WEFT_OP(Tensor, bitwise_left_shift, (function, method, method_, out), (const Operand&, input), (const Operand&, other))
WEFT_OP(Tensor, bitwise_right_shift, (function, method, method_, out), (const Operand&, input), (const Operand&, other))
WEFT_OP(Tensor, eq, (function, method, method_, out), (const Tensor&, input), (const Operand&, other))
WEFT_OP(Tensor, ne, (function, method, method_, out), (const Tensor&, input), (const Operand&, other))
WEFT_OP(Tensor, lt, (function, method, method_, out), (const Tensor&, input), (const Operand&, other))
WEFT_OP(Tensor, le, (function, method, method_, out), (const Tensor&, input), (const Operand&, other))
WEFT_OP(Tensor, gt, (function, method, method_, out), (const Tensor&, input), (const Operand&, other))
WEFT_OP(Tensor, ge, (function, method, method_, out), (const Tensor&, input), (const Operand&, other))
WEFT_OP(Tensor, isclose, (function, method), (const Tensor&, input), (const Tensor&, other), (double, rtol, 1e-5),
        (double, atol, 1e-8), (bool, equal_nan, false))
WEFT_OP(Tensor, clamp, (function, method, function_, method_, out),
        (const Tensor&, input), (const optional<Scalar>&, min), (const optional<Scalar>&, max, nullopt))
WEFT_OP(Tensor, clamp, (function, method, function_, method_, out),
        (const Tensor&, input), (const optional<Tensor>&, min, nullopt), (const optional<Tensor>&, max, nullopt))
WEFT_OP(Tensor, clip, (function, method, function_, method_, out),
        (const Tensor&, input), (const optional<Scalar>&, min), (const optional<Scalar>&, max, nullopt))
WEFT_OP(Tensor, clip, (function, method, function_, method_, out),
        (const Tensor&, input), (const optional<Tensor>&, min, nullopt), (const optional<Tensor>&, max, nullopt))
WEFT_OP(Tensor, clamp_min, (function, method, function_, method_, out), (const Tensor&, input), (const Operand&, min))
WEFT_OP(Tensor, clamp_max, (function, method, function_, method_, out), (const Tensor&, input), (const Operand&, max))
WEFT_OP(Tensor, lerp, (function, method, method_, out),
        (const Tensor&, input), (const Tensor&, end), (const Operand&, weight))
WEFT_OP(Tensor, addcmul, (function, method, method_, out),
        (const Tensor&, input), (const Tensor&, tensor1), (const Tensor&, tensor2), (const Scalar&, value, 1))
WEFT_OP(Tensor, addcdiv, (function, method, method_, out),
        (const Tensor&, input), (const Tensor&, tensor1), (const Tensor&, tensor2), (const Scalar&, value, 1))
WEFT_OP(Tensor, masked_fill, (function, method, partial_method_),
        (const Tensor&, input), (const Tensor&, mask), (const Operand&, value))
/// The elements of `input` where `condition` holds, and those of `other` elsewhere.
WEFT_OP(Tensor, where, (function, out), (const Tensor&, condition), (const Operand&, input), (const Operand&, other))
WEFT_OP(Tensor, heaviside, (function, method, method_, out), (const Tensor&, input), (const Tensor&, at_zero))
/// `pow` in float64.
WEFT_OP(Tensor, float_power, (function, method, out), (const Tensor&, input), (const Operand&, exponent))
WEFT_OP(Tensor, float_power, (function, out), (const Scalar&, base), (const Tensor&, exponent))

// clang-format on
#endif
