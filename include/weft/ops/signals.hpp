// Part of the list of ops: see schema.hpp. Included by itself, it declares the ops.
#ifndef WEFT_OP
#include "weft/ops/operators.hpp"
#else
// clang-format off

// ---- Windows. A periodic one, which is the default, is the symmetric one of `length + 1` without its last point ----

WEFT_OP(Tensor, hann_window, (function), (int64_t, length), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, hann_window, (function), (int64_t, length), (bool, periodic), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, hamming_window, (function), (int64_t, length), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, hamming_window, (function), (int64_t, length), (bool, periodic), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, hamming_window, (function), (int64_t, length), (bool, periodic), (double, alpha),
        (const TensorOptions&, options, {}))
WEFT_OP(Tensor, hamming_window, (function), (int64_t, length), (bool, periodic), (double, alpha), (double, beta),
        (const TensorOptions&, options, {}))
WEFT_OP(Tensor, kaiser_window, (function), (int64_t, length), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, kaiser_window, (function), (int64_t, length), (bool, periodic), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, kaiser_window, (function), (int64_t, length), (bool, periodic), (double, beta),
        (const TensorOptions&, options, {}))
WEFT_OP(Tensor, blackman_window, (function), (int64_t, length), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, blackman_window, (function), (int64_t, length), (bool, periodic), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, bartlett_window, (function), (int64_t, length), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, bartlett_window, (function), (int64_t, length), (bool, periodic), (const TensorOptions&, options, {}))

// ---- Integrals, derivatives and covariances of samples ----

/// `x` has the samples' positions: one vector, or a tensor that broadcasts with `y`.
WEFT_OP(Tensor, trapezoid, (function), (const Tensor&, y), (const Tensor&, x), (int64_t, dim, -1))
WEFT_OP(Tensor, trapezoid, (function), (const Tensor&, y), (const Scalar&, dx, 1), (int64_t, dim, -1))
WEFT_OP(Tensor, trapz, (function), (const Tensor&, y), (const Tensor&, x), (int64_t, dim, -1))
WEFT_OP(Tensor, trapz, (function), (const Tensor&, y), (double, dx, 1), (int64_t, dim, -1))
WEFT_OP(Tensor, cumulative_trapezoid, (function), (const Tensor&, y), (const Tensor&, x), (int64_t, dim, -1))
WEFT_OP(Tensor, cumulative_trapezoid, (function), (const Tensor&, y), (const Scalar&, dx, 1), (int64_t, dim, -1))
/// The slope along each dim, by central differences. The second form takes each dim's positions.
WEFT_OP(std::vector<Tensor>, gradient, (function), (const Tensor&, y), (const optional<Scalar>&, spacing, nullopt),
        (OptionalIntArrayRef, dims, nullopt), (int64_t, edge_order, 1))
WEFT_OP(std::vector<Tensor>, gradient, (function), (const Tensor&, y), (TensorList, positions),
        (OptionalIntArrayRef, dims, nullopt), (int64_t, edge_order, 1))
/// With one spacing for each dim.
WEFT_OP(std::vector<Tensor>, gradient, (function), (const Tensor&, y), (ArrayRef<Scalar>, spacings),
        (OptionalIntArrayRef, dims, nullopt), (int64_t, edge_order, 1))
/// Each row is a variable, and each column an observation.
WEFT_OP(Tensor, cov, (function, method), (const Tensor&, input), (int64_t, correction, 1),
        (const optional<Tensor>&, frequencies, nullopt), (const optional<Tensor>&, importances, nullopt))
WEFT_OP(Tensor, corrcoef, (function, method), (const Tensor&, input))

// clang-format on
#endif
