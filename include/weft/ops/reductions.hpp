// Part of the list of ops: see schema.hpp. Included by itself, it declares the ops.
#ifndef WEFT_OP
#include "weft/ops/operators.hpp"
#else
// clang-format off

// ---- Reductions: an empty list of dims means all of them ----

WEFT_OP(Tensor, sum, (function, method, out), (const Tensor&, input), (optional<ScalarType>, dtype, nullopt))
WEFT_OP(Tensor, sum, (function, method, out),
        (const Tensor&, input), (OptionalIntArrayRef, dims), (bool, keepdim, false),
        (optional<ScalarType>, dtype, nullopt))
WEFT_OP(Tensor, mean, (function, method, out), (const Tensor&, input), (optional<ScalarType>, dtype, nullopt))
WEFT_OP(Tensor, mean, (function, method, out),
        (const Tensor&, input), (OptionalIntArrayRef, dims), (bool, keepdim, false),
        (optional<ScalarType>, dtype, nullopt))
WEFT_OP(Tensor, prod, (function, method, out), (const Tensor&, input), (optional<ScalarType>, dtype, nullopt))
WEFT_OP(Tensor, prod, (function, method, out),
        (const Tensor&, input), (int64_t, dim), (bool, keepdim, false), (optional<ScalarType>, dtype, nullopt))
/// The divisor is the count less `correction`, which is 1 by default. A lone integer is a dim, not `unbiased`.
WEFT_OP(Tensor, var, (function, method, out), (const Tensor&, input), (OptionalIntArrayRef, dims),
        (const optional<Scalar>&, correction, nullopt), (bool, keepdim, false))
WEFT_OP(Tensor, var, (function, method, out),
        (const Tensor&, input), (OptionalIntArrayRef, dims), (bool, unbiased), (bool, keepdim, false))
WEFT_OP(Tensor, var, (function, method, out), (const Tensor&, input), (bool, unbiased, true))
WEFT_OP(Tensor, var, (function, method, out), (const Tensor&, input), (int, dim))
WEFT_OP(Tensor, var, (function, method, out), (const Tensor&, input), (int64_t, dim))
WEFT_OP(Tensor, std, (function, method, out), (const Tensor&, input), (OptionalIntArrayRef, dims),
        (const optional<Scalar>&, correction, nullopt), (bool, keepdim, false))
WEFT_OP(Tensor, std, (function, method, out),
        (const Tensor&, input), (OptionalIntArrayRef, dims), (bool, unbiased), (bool, keepdim, false))
WEFT_OP(Tensor, std, (function, method, out), (const Tensor&, input), (bool, unbiased, true))
WEFT_OP(Tensor, std, (function, method, out), (const Tensor&, input), (int, dim))
WEFT_OP(Tensor, std, (function, method, out), (const Tensor&, input), (int64_t, dim))
/// The same, and the mean.
WEFT_OP(detail::TwoTensors, var_mean, (function), (const Tensor&, input), (OptionalIntArrayRef, dims),
        (const optional<Scalar>&, correction, nullopt), (bool, keepdim, false))
WEFT_OP(detail::TwoTensors, var_mean, (function), (const Tensor&, input), (OptionalIntArrayRef, dims), (bool, unbiased),
        (bool, keepdim, false))
WEFT_OP(detail::TwoTensors, var_mean, (function), (const Tensor&, input), (bool, unbiased, true))
WEFT_OP(detail::TwoTensors, var_mean, (function), (const Tensor&, input), (int, dim))
WEFT_OP(detail::TwoTensors, var_mean, (function), (const Tensor&, input), (int64_t, dim))
WEFT_OP(detail::TwoTensors, std_mean, (function), (const Tensor&, input), (OptionalIntArrayRef, dims),
        (const optional<Scalar>&, correction, nullopt), (bool, keepdim, false))
WEFT_OP(detail::TwoTensors, std_mean, (function), (const Tensor&, input), (OptionalIntArrayRef, dims), (bool, unbiased),
        (bool, keepdim, false))
WEFT_OP(detail::TwoTensors, std_mean, (function), (const Tensor&, input), (bool, unbiased, true))
WEFT_OP(detail::TwoTensors, std_mean, (function), (const Tensor&, input), (int, dim))
WEFT_OP(detail::TwoTensors, std_mean, (function), (const Tensor&, input), (int64_t, dim))
/// These two pass over NaN.
WEFT_OP(Tensor, nansum, (function, method, out), (const Tensor&, input), (OptionalIntArrayRef, dims, nullopt),
        (bool, keepdim, false), (optional<ScalarType>, dtype, nullopt))
WEFT_OP(Tensor, nanmean, (function, method, out), (const Tensor&, input), (OptionalIntArrayRef, dims, nullopt),
        (bool, keepdim, false), (optional<ScalarType>, dtype, nullopt))
WEFT_OP(Tensor, count_nonzero, (function, method), (const Tensor&, input), (OptionalIntArrayRef, dims, nullopt))
WEFT_OP(detail::TwoTensors, aminmax, (function, method, two_outs), (const Tensor&, input),
        (optional<int64_t>, dim, nullopt),
        (bool, keepdim, false))
WEFT_OP(Tensor, linalg_vector_norm, (function, out), (const Tensor&, input), (const Scalar&, p, 2),
        (OptionalIntArrayRef, dims, nullopt), (bool, keepdim, false), (optional<ScalarType>, dtype, nullopt))
/// Scales each slice along `dim` down, if its p-norm exceeds `max_norm`.
WEFT_OP(Tensor, renorm, (function, method, method_, out), (const Tensor&, input), (const Scalar&, p), (int64_t, dim),
        (const Scalar&, max_norm))
WEFT_OP(Tensor, norm, (function, method, out), (const Tensor&, input), (const Scalar&, p, 2))
WEFT_OP(Tensor, norm, (function, method, out), (const Tensor&, input), (const optional<Scalar>&, p),
        (detail::NamedDtype, dtype))
WEFT_OP(Tensor, norm, (function, method, out), (const Tensor&, input), (const optional<Scalar>&, p),
        (IntArrayRef, dims), (bool, keepdim, false), (optional<ScalarType>, dtype, nullopt))
/// Over every dim but one, which weight normalization keeps. A `dim` of -1 keeps none.
WEFT_OP(Tensor, norm_except_dim, (function), (const Tensor&, input), (int64_t, p, 2), (int64_t, dim, 0))
WEFT_OP(Tensor, logsumexp, (function, method, out), (const Tensor&, input), (IntArrayRef, dims), (bool, keepdim, false))
WEFT_OP(Tensor, trace, (method), (const Tensor&, input))
WEFT_OP(Tensor, amax, (function, method, out), (const Tensor&, input), (IntArrayRef, dims, {}), (bool, keepdim, false))
WEFT_OP(Tensor, amin, (function, method, out), (const Tensor&, input), (IntArrayRef, dims, {}), (bool, keepdim, false))
WEFT_OP(Tensor, max, (function, method, out), (const Tensor&, input))
WEFT_OP(Tensor, min, (function, method, out), (const Tensor&, input))
/// The values, and their indices.
WEFT_OP(detail::TwoTensors, max, (function, method, two_outs),
        (const Tensor&, input), (int64_t, dim), (bool, keepdim, false))
WEFT_OP(detail::TwoTensors, min, (function, method, two_outs),
        (const Tensor&, input), (int64_t, dim), (bool, keepdim, false))
WEFT_OP(Tensor, argmax, (function, method, out),
        (const Tensor&, input), (optional<int64_t>, dim, nullopt), (bool, keepdim, false))
WEFT_OP(Tensor, argmin, (function, method, out),
        (const Tensor&, input), (optional<int64_t>, dim, nullopt), (bool, keepdim, false))
WEFT_OP(Tensor, any, (function, method, out), (const Tensor&, input))
WEFT_OP(Tensor, all, (function, method, out), (const Tensor&, input))
WEFT_OP(Tensor, any, (function, method, out), (const Tensor&, input), (IntArrayRef, dims), (bool, keepdim, false))
WEFT_OP(Tensor, all, (function, method, out), (const Tensor&, input), (IntArrayRef, dims), (bool, keepdim, false))
WEFT_OP(Tensor, cumsum, (function, method, method_, out),
        (const Tensor&, input), (int64_t, dim), (optional<ScalarType>, dtype, nullopt))
WEFT_OP(Tensor, cumprod, (function, method, method_, out), (const Tensor&, input), (int64_t, dim),
        (optional<ScalarType>, dtype, nullopt))
WEFT_OP(Tensor, logcumsumexp, (function, method, out), (const Tensor&, input), (int64_t, dim))
/// The running extremes, and their indices. Of equal elements, the last counts.
WEFT_OP(detail::TwoTensors, cummax, (function, method, two_outs), (const Tensor&, input), (int64_t, dim))
WEFT_OP(detail::TwoTensors, cummin, (function, method, two_outs), (const Tensor&, input), (int64_t, dim))
/// The differences between neighbours, taken `n` times.
WEFT_OP(Tensor, diff, (function, method, out), (const Tensor&, input), (int64_t, n, 1), (int64_t, dim, -1),
        (const optional<Tensor>&, prepend, nullopt), (const optional<Tensor>&, append, nullopt))
WEFT_OP(Tensor, softmax, (function, method, out),
        (const Tensor&, input), (int64_t, dim), (optional<ScalarType>, dtype, nullopt))
WEFT_OP(Tensor, log_softmax, (function, method, out),
        (const Tensor&, input), (int64_t, dim), (optional<ScalarType>, dtype, nullopt))
/// Undoes a broadcast from `sizes`.
WEFT_OP(Tensor, sum_to_size, (method), (const Tensor&, input), (IntArrayRef, sizes))

// clang-format on
#endif
