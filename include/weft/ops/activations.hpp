// Part of the list of ops: see schema.hpp. Included by itself, it declares the ops.
#ifndef WEFT_OP
#include "weft/ops/operators.hpp"
#else
// clang-format off

// ---- Activations ----

WEFT_OP(Tensor, relu, (function, method, function_, method_), (const Tensor&, input))
WEFT_OP(Tensor, relu6, (function, function_), (const Tensor&, input))
WEFT_OP(Tensor, selu, (function, function_), (const Tensor&, input))
WEFT_OP(Tensor, silu, (function, function_, out), (const Tensor&, input))
WEFT_OP(Tensor, mish, (function, function_, out), (const Tensor&, input))
WEFT_OP(Tensor, hardsigmoid, (function, function_, out), (const Tensor&, input))
WEFT_OP(Tensor, hardswish, (function, function_, out), (const Tensor&, input))
WEFT_OP(Tensor, log_sigmoid, (function, out), (const Tensor&, input))
/// `approximate` is "none" or "tanh".
WEFT_OP(Tensor, gelu, (function, function_, out), (const Tensor&, input), (std::string_view, approximate, "none"))
WEFT_OP(Tensor, leaky_relu, (function, function_, out), (const Tensor&, input), (const Scalar&, negative_slope, 0.01))
WEFT_OP(Tensor, elu, (function, function_, out),
        (const Tensor&, input), (const Scalar&, alpha, 1), (const Scalar&, scale, 1), (const Scalar&, input_scale, 1))
WEFT_OP(Tensor, softplus, (function, out),
        (const Tensor&, input), (const Scalar&, beta, 1), (const Scalar&, threshold, 20))
/// As `clamp`, but with no gradient at the limits.
WEFT_OP(Tensor, hardtanh, (function, function_, out),
        (const Tensor&, input), (const Scalar&, min_val, -1), (const Scalar&, max_val, 1))
/// `weight` is the negative slope: one number, or one for each channel of [N, C, ...].
WEFT_OP(Tensor, prelu, (function, method), (const Tensor&, input), (const Tensor&, weight))
/// The first half of `dim`, times the sigmoid of the second.
WEFT_OP(Tensor, glu, (function, out), (const Tensor&, input), (int64_t, dim, -1))

WEFT_OP(Tensor, celu, (function, function_), (const Tensor&, input), (const Scalar&, alpha, 1))
/// Both give 0 within ±lambda. Beyond it, `softshrink` moves the input towards 0 by lambda.
WEFT_OP(Tensor, hardshrink, (function, method, out), (const Tensor&, input), (const Scalar&, lambda, 0.5))
WEFT_OP(Tensor, softshrink, (function, out), (const Tensor&, input), (const Scalar&, lambda, 0.5))
/// `value` wherever the input is at most `limit`.
WEFT_OP(Tensor, threshold, (function, function_, out), (const Tensor&, input), (const Scalar&, limit),
        (const Scalar&, value))
/// A leaky ReLU. In training each slope is drawn between the two, and otherwise it is their mean.
WEFT_OP(Tensor, rrelu, (function, function_), (const Tensor&, input), (const Scalar&, lower, 0.125),
        (const Scalar&, upper, 1.0 / 3), (bool, training, false), (const optional<Generator>&, generator, nullopt))
// clang-format on
#endif
