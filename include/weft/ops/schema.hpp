// The list of ops, after ATen's native_functions.yaml. An entry is
//
//   WEFT_OP(result, name, (forms...), (type, parameter), (type, parameter, default), ...)
//
// and its forms are any of these:
//
//   function          neg(x)
//   method            x.neg(), where `x` is the first parameter
//   function_         neg_(x): in place. Every alias of `x` sees the change, and ops recorded earlier do not
//   method_           x.neg_()
//   partial_method_   x.scatter_(...): it leaves most elements alone, so other threads may write those
//   view_method_      x.squeeze_(): every handle of `x` takes the view's shape
//   out               neg_out(out, x): an empty `out` is resized, and any other must have the result's shape
//   two_outs          sort_out(values, indices, x)
//
// All of them call the op's one definition, `native::name` in ops/. To use the list, define WEFT_OP and include this
// file, which undefines it again.
#ifdef WEFT_OP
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
WEFT_OP(Tensor, floor, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, ceil, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, round, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, trunc, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, frac, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, sign, (function, method, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, logical_not, (function, method, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, bitwise_not, (function, method, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, isnan, (function, method), (const Tensor&, input))
WEFT_OP(Tensor, isinf, (function, method), (const Tensor&, input))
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
WEFT_OP(Tensor, logical_and, (function, method, method_, out), (const Tensor&, input), (const Tensor&, other))
WEFT_OP(Tensor, logical_or, (function, method, method_, out), (const Tensor&, input), (const Tensor&, other))
WEFT_OP(Tensor, logical_xor, (function, method, method_, out), (const Tensor&, input), (const Tensor&, other))
WEFT_OP(Tensor, bitwise_and, (function, method, method_, out), (const Tensor&, input), (const Operand&, other))
WEFT_OP(Tensor, bitwise_or, (function, method, method_, out), (const Tensor&, input), (const Operand&, other))
WEFT_OP(Tensor, bitwise_xor, (function, method, method_, out), (const Tensor&, input), (const Operand&, other))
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
        (const Tensor&, input), (const optional<Tensor>&, min), (const optional<Tensor>&, max, nullopt))
WEFT_OP(Tensor, clip, (function, method, function_, method_, out),
        (const Tensor&, input), (const optional<Scalar>&, min), (const optional<Scalar>&, max, nullopt))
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
/// If `train` holds, zeroes each element with probability `p`, and scales the others by 1 / (1 - p). The mask is a
/// function of each element's position, so it fuses, forward and backward.
WEFT_OP(Tensor, dropout, (function, function_), (const Tensor&, input), (double, p), (bool, train))
/// The same, for each whole channel of an input of shape [N, C, ...].
WEFT_OP(Tensor, feature_dropout, (function, function_), (const Tensor&, input), (double, p), (bool, train))

// ---- Complex numbers. They can be moved, selected, added, subtracted, multiplied, divided, summed, compared for
// equality and cast; other arithmetic on them throws ----

/// From two float32 or two float64 tensors, which broadcast.
WEFT_OP(Tensor, complex, (function, out), (const Tensor&, real), (const Tensor&, imag))
/// Views of the two parts. A tensor that is not complex is its own real part.
WEFT_OP(Tensor, real, (function), (const Tensor&, input))
WEFT_OP(Tensor, imag, (function), (const Tensor&, input))
/// A view with a new last dim, which holds each number's real and imaginary part.
WEFT_OP(Tensor, view_as_real, (function), (const Tensor&, input))

// ---- Reductions: an empty list of dims means all of them ----

WEFT_OP(Tensor, sum, (function, method), (const Tensor&, input), (optional<ScalarType>, dtype, nullopt))
WEFT_OP(Tensor, sum, (function, method, out),
        (const Tensor&, input), (IntArrayRef, dims), (bool, keepdim, false), (optional<ScalarType>, dtype, nullopt))
WEFT_OP(Tensor, mean, (function, method), (const Tensor&, input), (optional<ScalarType>, dtype, nullopt))
WEFT_OP(Tensor, mean, (function, method, out),
        (const Tensor&, input), (IntArrayRef, dims), (bool, keepdim, false), (optional<ScalarType>, dtype, nullopt))
WEFT_OP(Tensor, prod, (function, method), (const Tensor&, input), (optional<ScalarType>, dtype, nullopt))
WEFT_OP(Tensor, prod, (function, method, out),
        (const Tensor&, input), (int64_t, dim), (bool, keepdim, false), (optional<ScalarType>, dtype, nullopt))
/// The divisor is the count less `correction`, which is 1 by default. A lone integer is a dim, not `unbiased`.
WEFT_OP(Tensor, var, (function, method, out), (const Tensor&, input), (IntArrayRef, dims),
        (const optional<Scalar>&, correction, nullopt), (bool, keepdim, false))
WEFT_OP(Tensor, var, (function, method, out),
        (const Tensor&, input), (IntArrayRef, dims), (bool, unbiased), (bool, keepdim, false))
WEFT_OP(Tensor, var, (function, method), (const Tensor&, input), (bool, unbiased, true))
WEFT_OP(Tensor, var, (function, method), (const Tensor&, input), (int, dim))
WEFT_OP(Tensor, var, (function, method), (const Tensor&, input), (int64_t, dim))
WEFT_OP(Tensor, std, (function, method, out), (const Tensor&, input), (IntArrayRef, dims),
        (const optional<Scalar>&, correction, nullopt), (bool, keepdim, false))
WEFT_OP(Tensor, std, (function, method, out),
        (const Tensor&, input), (IntArrayRef, dims), (bool, unbiased), (bool, keepdim, false))
WEFT_OP(Tensor, std, (function, method), (const Tensor&, input), (bool, unbiased, true))
WEFT_OP(Tensor, std, (function, method), (const Tensor&, input), (int, dim))
WEFT_OP(Tensor, std, (function, method), (const Tensor&, input), (int64_t, dim))
WEFT_OP(Tensor, norm, (function, method), (const Tensor&, input), (const Scalar&, p, 2))
WEFT_OP(Tensor, norm, (function, method, out), (const Tensor&, input), (const optional<Scalar>&, p),
        (IntArrayRef, dims), (bool, keepdim, false), (optional<ScalarType>, dtype, nullopt))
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
WEFT_OP(Tensor, softmax, (function, method, out),
        (const Tensor&, input), (int64_t, dim), (optional<ScalarType>, dtype, nullopt))
WEFT_OP(Tensor, log_softmax, (function, method, out),
        (const Tensor&, input), (int64_t, dim), (optional<ScalarType>, dtype, nullopt))

// ---- Sorting: always stable, with NaN as the largest. A tuple holds the values, and their indices ----

WEFT_OP(detail::TwoTensors, sort, (function, method, two_outs),
        (const Tensor&, input), (int64_t, dim, -1), (bool, descending, false))
WEFT_OP(detail::TwoTensors, sort, (function, method, two_outs),
        (const Tensor&, input), (optional<bool>, stable), (int64_t, dim), (bool, descending))
WEFT_OP(Tensor, argsort, (function, method), (const Tensor&, input), (int64_t, dim, -1), (bool, descending, false))
WEFT_OP(Tensor, argsort, (function, method, out),
        (const Tensor&, input), (bool, stable), (int64_t, dim), (bool, descending))
WEFT_OP(detail::TwoTensors, topk, (function, method, two_outs),
        (const Tensor&, input), (int64_t, k), (int64_t, dim, -1), (bool, largest, true), (bool, sorted, true))
WEFT_OP(detail::TwoTensors, topk_symint, (function, method),
        (const Tensor&, input), (const SymInt&, k), (int64_t, dim, -1), (bool, largest, true), (bool, sorted, true))

// ---- Matrix products ----

WEFT_OP(Tensor, matmul, (function, method, out), (const Tensor&, input), (const Tensor&, other))
WEFT_OP(Tensor, mm, (function, method, out), (const Tensor&, input), (const Tensor&, other))
WEFT_OP(Tensor, bmm, (function, method, out), (const Tensor&, input), (const Tensor&, other))
WEFT_OP(Tensor, mv, (function, method, out), (const Tensor&, input), (const Tensor&, vector))
WEFT_OP(Tensor, dot, (function, method, out), (const Tensor&, input), (const Tensor&, other))
WEFT_OP(Tensor, outer, (function, method, out), (const Tensor&, input), (const Tensor&, other))
/// `beta` times `input`, plus `alpha` times the product.
WEFT_OP(Tensor, addmm, (function, method, method_, out), (const Tensor&, input), (const Tensor&, mat1),
        (const Tensor&, mat2), (const Scalar&, beta, 1), (const Scalar&, alpha, 1))
WEFT_OP(Tensor, baddbmm, (function, method, method_, out), (const Tensor&, input), (const Tensor&, batch1),
        (const Tensor&, batch2), (const Scalar&, beta, 1), (const Scalar&, alpha, 1))
/// `input` times the transpose of `weight`, plus `bias` if it is defined.
WEFT_OP(Tensor, linear, (function, out),
        (const Tensor&, input), (const Tensor&, weight), (const optional<Tensor>&, bias, nullopt))
/// A sum of products in Einstein's notation, such as "bij,bjk->bik". The operands are multiplied from left to right.
WEFT_OP(Tensor, einsum, (function), (std::string_view, equation), (TensorList, tensors))

// ---- Indexing: an index out of range throws, and of several writes to one place, the last stays ----

/// Python's `x[...]`. It is a view, unless an index is a tensor with dims, or a bool.
WEFT_OP(Tensor, index, (method), (const Tensor&, input), (ArrayRef<indexing::TensorIndex>, indices))
WEFT_OP(Tensor, index_put, (method), (const Tensor&, input), (ArrayRef<indexing::TensorIndex>, indices),
        (const Operand&, value), (bool, accumulate, false))
WEFT_OP(Tensor, index_select, (function, method, out), (const Tensor&, input), (int64_t, dim), (const Tensor&, index))
WEFT_OP(Tensor, gather, (function, method, out), (const Tensor&, input), (int64_t, dim), (const Tensor&, index))
WEFT_OP(Tensor, scatter, (function, method, partial_method_, out),
        (const Tensor&, input), (int64_t, dim), (const Tensor&, index), (const Operand&, source))
WEFT_OP(Tensor, scatter_add, (function, method, partial_method_, out),
        (const Tensor&, input), (int64_t, dim), (const Tensor&, index), (const Tensor&, source))
WEFT_OP(Tensor, index_add, (function, method, partial_method_, out), (const Tensor&, input), (int64_t, dim),
        (const Tensor&, index), (const Tensor&, source), (const Scalar&, alpha, 1))
WEFT_OP(Tensor, index_copy, (function, method, partial_method_, out),
        (const Tensor&, input), (int64_t, dim), (const Tensor&, index), (const Tensor&, source))
WEFT_OP(Tensor, index_fill, (function, method, partial_method_),
        (const Tensor&, input), (int64_t, dim), (const Tensor&, index), (const Operand&, value))
/// The rows of `weight` that `indices` names. Row `padding_idx` gets no gradient. `sparse` must be false.
WEFT_OP(Tensor, embedding, (function), (const Tensor&, weight), (const Tensor&, indices), (int64_t, padding_idx, -1),
        (bool, scale_grad_by_freq, false), (bool, sparse, false))
/// With `num_classes` left at -1, it is one more than the largest element, so `input` is computed at the call.
WEFT_OP(Tensor, one_hot, (function), (const Tensor&, input), (int64_t, num_classes, -1))

// ---- Selections: their sizes depend on values, and stay lazy. See docs/sizes.md ----

WEFT_OP(Tensor, masked_select, (function, method, out), (const Tensor&, input), (const Tensor&, mask))
WEFT_OP(Tensor, masked_scatter, (function, method, partial_method_),
        (const Tensor&, input), (const Tensor&, mask), (const Tensor&, source))
WEFT_OP(Tensor, nonzero, (function, method, out), (const Tensor&, input))
WEFT_OP(Tensor, argwhere, (function, method), (const Tensor&, input))
/// Both give the columns of `nonzero()`.
WEFT_OP(std::vector<Tensor>, nonzero_numpy, (function, method), (const Tensor&, input))
WEFT_OP(std::vector<Tensor>, where, (function), (const Tensor&, condition))
WEFT_OP(Tensor, bincount, (function, method),
        (const Tensor&, input), (const optional<Tensor>&, weights, {}), (int64_t, minlength, 0))
WEFT_OP(Tensor, repeat_interleave, (function, method), (const Tensor&, input), (const Tensor&, repeats),
        (optional<int64_t>, dim, nullopt), (optional<int64_t>, output_size, nullopt))
WEFT_OP(Tensor, repeat_interleave, (function, method), (const Tensor&, input), (int64_t, repeats),
        (optional<int64_t>, dim, nullopt), (optional<int64_t>, output_size, nullopt))
WEFT_OP(Tensor, repeat_interleave_symint, (method), (const Tensor&, input), (const Tensor&, repeats),
        (optional<int64_t>, dim, nullopt), (const optional<SymInt>&, output_size, nullopt))
WEFT_OP(Tensor, repeat_interleave_symint, (method), (const Tensor&, input), (const SymInt&, repeats),
        (optional<int64_t>, dim, nullopt), (const optional<SymInt>&, output_size, nullopt))
/// Each position i of the vector `repeats`, `repeats[i]` times.
WEFT_OP(Tensor, repeat_interleave, (function), (const Tensor&, repeats), (optional<int64_t>, output_size, nullopt))
/// Always sorted. Here and below, every NaN is distinct, and there is no gradient.
WEFT_OP(Tensor, unique, (function), (const Tensor&, input))
/// The tuples hold the distinct elements, the position among those of each of the input's, and how often each occurs.
/// A part that is not asked for is empty.
// NOLINTBEGIN(readability-identifier-naming): libtorch's names.
WEFT_OP(detail::TwoTensors, _unique, (function),
        (const Tensor&, input), (bool, sorted, true), (bool, return_inverse, false))
WEFT_OP(detail::ThreeTensors, _unique2, (function),
        (const Tensor&, input), (bool, sorted, true), (bool, return_inverse, false), (bool, return_counts, false))
// NOLINTEND(readability-identifier-naming)
/// The distinct slices along `dim`, in dictionary order.
WEFT_OP(detail::ThreeTensors, unique_dim, (function), (const Tensor&, input), (int64_t, dim), (bool, sorted, true),
        (bool, return_inverse, false), (bool, return_counts, false))
/// One of each run of equal elements, or of equal slices along `dim`.
WEFT_OP(detail::ThreeTensors, unique_consecutive, (function), (const Tensor&, input), (bool, return_inverse, false),
        (bool, return_counts, false), (optional<int64_t>, dim, nullopt))

// ---- Views: they alias `input` ----

WEFT_OP(Tensor, view, (method), (const Tensor&, input), (IntArrayRef, shape))
WEFT_OP(Tensor, view_symint, (method), (const Tensor&, input), (SymIntArrayRef, shape))
WEFT_OP(Tensor, view_as, (method), (const Tensor&, input), (const Tensor&, other))
/// A view where the strides allow one, and otherwise a copy.
WEFT_OP(Tensor, reshape, (function, method), (const Tensor&, input), (IntArrayRef, shape))
WEFT_OP(Tensor, reshape_symint, (function, method), (const Tensor&, input), (SymIntArrayRef, shape))
WEFT_OP(Tensor, reshape_as, (method), (const Tensor&, input), (const Tensor&, other))
WEFT_OP(Tensor, flatten, (function, method), (const Tensor&, input), (int64_t, start_dim, 0), (int64_t, end_dim, -1))
WEFT_OP(Tensor, unflatten, (function, method), (const Tensor&, input), (int64_t, dim), (IntArrayRef, sizes))
WEFT_OP(Tensor, unflatten_symint, (method), (const Tensor&, input), (int64_t, dim), (SymIntArrayRef, sizes))
WEFT_OP(Tensor, squeeze, (function, method, view_method_), (const Tensor&, input))
WEFT_OP(Tensor, squeeze, (function, method, view_method_), (const Tensor&, input), (int64_t, dim))
WEFT_OP(Tensor, squeeze, (function, method, view_method_), (const Tensor&, input), (IntArrayRef, dims))
WEFT_OP(Tensor, unsqueeze, (function, method, view_method_), (const Tensor&, input), (int64_t, dim))
WEFT_OP(Tensor, permute, (function, method), (const Tensor&, input), (IntArrayRef, dims))
WEFT_OP(Tensor, transpose, (function, method, view_method_), (const Tensor&, input), (int64_t, dim0), (int64_t, dim1))
WEFT_OP(Tensor, t, (function, method, view_method_), (const Tensor&, input))
WEFT_OP(Tensor, mT, (method), (const Tensor&, input))
WEFT_OP(Tensor, movedim, (function, method), (const Tensor&, input), (int64_t, source), (int64_t, destination))
WEFT_OP(Tensor, diagonal, (function, method),
        (const Tensor&, input), (int64_t, offset, 0), (int64_t, dim1, 0), (int64_t, dim2, 1))
WEFT_OP(Tensor, expand, (method), (const Tensor&, input), (IntArrayRef, shape))
WEFT_OP(Tensor, expand_symint, (method), (const Tensor&, input), (SymIntArrayRef, shape))
WEFT_OP(Tensor, expand_as, (method), (const Tensor&, input), (const Tensor&, other))
WEFT_OP(Tensor, narrow, (function, method), (const Tensor&, input), (int64_t, dim), (int64_t, start), (int64_t, length))
/// `start` is an integer of rank 0, which stays lazy.
WEFT_OP(Tensor, narrow, (function, method),
        (const Tensor&, input), (int64_t, dim), (const Tensor&, start), (int64_t, length))
WEFT_OP(Tensor, narrow_symint, (function, method),
        (const Tensor&, input), (int64_t, dim), (const SymInt&, start), (const SymInt&, length))
WEFT_OP(Tensor, slice, (function, method), (const Tensor&, input), (int64_t, dim, 0),
        (optional<int64_t>, start, nullopt), (optional<int64_t>, end, nullopt), (int64_t, step, 1))
WEFT_OP(Tensor, slice_symint, (function, method), (const Tensor&, input), (int64_t, dim, 0),
        (const optional<SymInt>&, start, nullopt), (const optional<SymInt>&, end, nullopt), (const SymInt&, step, 1))
WEFT_OP(Tensor, select, (function, method), (const Tensor&, input), (int64_t, dim), (int64_t, index))
WEFT_OP(Tensor, select_symint, (function, method), (const Tensor&, input), (int64_t, dim), (const SymInt&, index))

// ---- Splits, whose pieces are views, and joins, which are stored only if something needs them whole ----

WEFT_OP(std::vector<Tensor>, split, (function, method), (const Tensor&, input), (int64_t, size), (int64_t, dim, 0))
WEFT_OP(std::vector<Tensor>, split, (function, method), (const Tensor&, input), (IntArrayRef, sizes), (int64_t, dim, 0))
WEFT_OP(std::vector<Tensor>, split_with_sizes, (function, method),
        (const Tensor&, input), (IntArrayRef, sizes), (int64_t, dim, 0))
WEFT_OP(std::vector<Tensor>, split_with_sizes_symint, (function, method),
        (const Tensor&, input), (SymIntArrayRef, sizes), (int64_t, dim, 0))
WEFT_OP(std::vector<Tensor>, chunk, (function, method), (const Tensor&, input), (int64_t, chunks), (int64_t, dim, 0))
WEFT_OP(std::vector<Tensor>, tensor_split, (function, method),
        (const Tensor&, input), (int64_t, sections), (int64_t, dim, 0))
WEFT_OP(std::vector<Tensor>, tensor_split, (function, method),
        (const Tensor&, input), (IntArrayRef, indices), (int64_t, dim, 0))
/// A vector of indices stays lazy. A number of sections, of rank 0, is read at the call.
WEFT_OP(std::vector<Tensor>, tensor_split, (function, method),
        (const Tensor&, input), (const Tensor&, indices_or_sections), (int64_t, dim, 0))
WEFT_OP(std::vector<Tensor>, tensor_split_symint, (method),
        (const Tensor&, input), (SymIntArrayRef, indices), (int64_t, dim, 0))
WEFT_OP(std::vector<Tensor>, unbind, (function, method), (const Tensor&, input), (int64_t, dim, 0))
WEFT_OP(Tensor, cat, (function, out), (TensorList, tensors), (int64_t, dim, 0))
WEFT_OP(Tensor, concat, (function, out), (TensorList, tensors), (int64_t, dim, 0))
WEFT_OP(Tensor, stack, (function, out), (TensorList, tensors), (int64_t, dim, 0))
/// Side by side: along dim 1, or along dim 0 for vectors.
WEFT_OP(Tensor, hstack, (function, out), (TensorList, tensors))
/// One above another: along dim 0, with each vector as a row.
WEFT_OP(Tensor, vstack, (function, out), (TensorList, tensors))

// ---- Copies ----

WEFT_OP(Tensor, clone, (function, method), (const Tensor&, input))
WEFT_OP(Tensor, contiguous, (method), (const Tensor&, input), (MemoryFormat, format, MemoryFormat::Contiguous))
WEFT_OP(Tensor, to, (method), (const Tensor&, input), (const TensorOptions&, options))
WEFT_OP(Tensor, repeat, (method), (const Tensor&, input), (IntArrayRef, repeats))
WEFT_OP(Tensor, repeat_symint, (method), (const Tensor&, input), (SymIntArrayRef, repeats))
WEFT_OP(Tensor, tile, (function, method), (const Tensor&, input), (IntArrayRef, repeats))
WEFT_OP(Tensor, flip, (function, method), (const Tensor&, input), (IntArrayRef, dims))
WEFT_OP(Tensor, roll, (function, method), (const Tensor&, input), (IntArrayRef, shifts), (IntArrayRef, dims, {}))
WEFT_OP(Tensor, tril, (function, method, method_, out), (const Tensor&, input), (int64_t, diagonal, 0))
WEFT_OP(Tensor, triu, (function, method, method_, out), (const Tensor&, input), (int64_t, diagonal, 0))
/// A matrix's diagonal, or the matrix that has a vector for its diagonal.
WEFT_OP(Tensor, diag, (function, method, out), (const Tensor&, input), (int64_t, diagonal, 0))
/// `pad` holds the widths before and after the last dim, then those of the dim before it, and so on. A negative width
/// cuts.
WEFT_OP(Tensor, constant_pad_nd, (function), (const Tensor&, input), (IntArrayRef, pad), (const Scalar&, value, 0))
/// `widths` is as above. `mode` is "constant", "reflect", "replicate" or "circular".
WEFT_OP(Tensor, pad, (function), (const Tensor&, input), (IntArrayRef, widths), (std::string_view, mode, "constant"),
        (optional<double>, value, nullopt))

// ---- Losses ----

WEFT_OP(Tensor, mse_loss, (function, out),
        (const Tensor&, input), (const Tensor&, target), (int64_t, reduction, Reduction::Mean))
WEFT_OP(Tensor, l1_loss, (function),
        (const Tensor&, input), (const Tensor&, target), (int64_t, reduction, Reduction::Mean))
/// Quadratic for errors below `beta`, and beyond it linear with a slope of 1.
WEFT_OP(Tensor, smooth_l1_loss, (function, out),
        (const Tensor&, input), (const Tensor&, target), (int64_t, reduction, Reduction::Mean), (double, beta, 1))
/// Half the squared error below `delta`, and beyond it linear.
WEFT_OP(Tensor, huber_loss, (function, out),
        (const Tensor&, input), (const Tensor&, target), (int64_t, reduction, Reduction::Mean), (double, delta, 1))
/// `input` and `target` hold probabilities, in one shape. Each logarithm is at least -100.
WEFT_OP(Tensor, binary_cross_entropy, (function, out), (const Tensor&, input), (const Tensor&, target),
        (const optional<Tensor>&, weight, {}), (int64_t, reduction, Reduction::Mean))
WEFT_OP(Tensor, binary_cross_entropy_with_logits, (function),
        (const Tensor&, input), (const Tensor&, target), (const optional<Tensor>&, weight, {}),
        (const optional<Tensor>&, pos_weight, {}), (int64_t, reduction, Reduction::Mean))
/// `input` holds log-probabilities, and `target` probabilities, or their logarithms if `log_target` holds.
WEFT_OP(Tensor, kl_div, (function), (const Tensor&, input), (const Tensor&, target),
        (int64_t, reduction, Reduction::Mean), (bool, log_target, false))
/// `input` holds log-probabilities, as [C] or [N, C, ...]; `target` holds int64 classes, as [] or [N, ...].
WEFT_OP(Tensor, nll_loss, (function, out),
        (const Tensor&, input), (const Tensor&, target), (const optional<Tensor>&, weight, nullopt),
        (int64_t, reduction, Reduction::Mean), (int64_t, ignore_index, -100))
WEFT_OP(Tensor, nll_loss_nd, (function),
        (const Tensor&, input), (const Tensor&, target), (const optional<Tensor>&, weight, nullopt),
        (int64_t, reduction, Reduction::Mean), (int64_t, ignore_index, -100))
/// `input` holds logits. `target` holds classes, as for `nll_loss`, or probabilities in the shape of `input`.
WEFT_OP(Tensor, cross_entropy_loss, (function),
        (const Tensor&, input), (const Tensor&, target), (const optional<Tensor>&, weight, nullopt),
        (int64_t, reduction, Reduction::Mean), (int64_t, ignore_index, -100), (double, label_smoothing, 0))

// ---- New tensors. Those with an `input` have its dtype and device, unless `options` names others ----

WEFT_OP(Tensor, full, (function), (IntArrayRef, shape), (const Scalar&, value), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, zeros, (function), (IntArrayRef, shape), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, ones, (function), (IntArrayRef, shape), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, full_symint, (function),
        (SymIntArrayRef, shape), (const Scalar&, value), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, zeros_symint, (function), (SymIntArrayRef, shape), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, ones_symint, (function), (SymIntArrayRef, shape), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, full_like, (function),
        (const Tensor&, input), (const Scalar&, value), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, new_full, (method),
        (const Tensor&, input), (IntArrayRef, shape), (const Scalar&, value), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, new_full_symint, (method),
        (const Tensor&, input), (SymIntArrayRef, shape), (const Scalar&, value), (const TensorOptions&, options, {}))
/// A number as a tensor of rank 0: float32, unless `options` names a dtype. A `SymInt` is not computed.
WEFT_OP(Tensor, scalar_tensor, (function), (const Operand&, number), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, arange, (function),
        (const Scalar&, start), (const Scalar&, end), (const Scalar&, step), (const TensorOptions&, options, {}))
/// 0, 1 and so on, up to `end`, which is not computed. int64, unless `options` names a dtype.
WEFT_OP(Tensor, arange_symint, (function), (const SymInt&, end), (const TensorOptions&, options, {}))
/// `steps` evenly spaced numbers, both ends included.
WEFT_OP(Tensor, linspace, (function),
        (const Scalar&, start), (const Scalar&, end), (int64_t, steps), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, eye, (function), (int64_t, rows), (int64_t, columns), (const TensorOptions&, options, {}))
/// Views of each vector, expanded over the grid of them all. `indexing` is "ij", or "xy" to swap the first two dims.
WEFT_OP(std::vector<Tensor>, meshgrid, (function), (TensorList, tensors), (std::string_view, indexing, "ij"))

// ---- Random tensors. Each call takes its own stream, so its draws do not depend on when or how they are computed ----

WEFT_OP(Tensor, rand, (function), (IntArrayRef, shape), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, randn, (function), (IntArrayRef, shape), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, rand_symint, (function), (SymIntArrayRef, shape), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, randn_symint, (function), (SymIntArrayRef, shape), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, rand_like, (function), (const Tensor&, input), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, randn_like, (function), (const Tensor&, input), (const TensorOptions&, options, {}))
/// Uniform integers in [low, high); int64 unless `options` names a dtype.
WEFT_OP(Tensor, randint, (function),
        (int64_t, low), (int64_t, high), (IntArrayRef, shape), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, randint_symint, (function),
        (int64_t, low), (int64_t, high), (SymIntArrayRef, shape), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, randint_like, (function),
        (const Tensor&, input), (int64_t, low), (int64_t, high), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, randperm, (function), (int64_t, n), (const TensorOptions&, options, {}))
/// There is one generator, so `generator` is always `nullopt`.
WEFT_OP(Tensor, normal, (function), (double, mean), (double, std), (IntArrayRef, shape),
        (std::nullopt_t, generator, nullopt), (const TensorOptions&, options, {}))
/// One draw for each element of `mean` and `std`, which broadcast.
WEFT_OP(Tensor, normal, (function, out), (const Operand&, mean), (const Operand&, std))
/// Ones with the probabilities that `input` holds, or with probability `p`.
WEFT_OP(Tensor, bernoulli, (function, method, out), (const Tensor&, input))
WEFT_OP(Tensor, bernoulli, (function, method), (const Tensor&, input), (double, p))
/// Draws int64 places in the last dim, in proportion to its weights.
WEFT_OP(Tensor, multinomial, (function, method, out),
        (const Tensor&, input), (int64_t, num_samples), (bool, replacement, false))

// ---- Ops that exist only in place ----

WEFT_OP(const Tensor&, copy_, (method), (const Tensor&, input), (const Tensor&, source))
WEFT_OP(const Tensor&, fill_, (function, method), (const Tensor&, input), (const Operand&, value))
WEFT_OP(const Tensor&, zero_, (function, method), (const Tensor&, input))
WEFT_OP(const Tensor&, index_put_, (method), (const Tensor&, input), (ArrayRef<indexing::TensorIndex>, indices),
        (const Operand&, value), (bool, accumulate, false))
WEFT_OP(const Tensor&, uniform_, (method), (const Tensor&, input), (double, from, 0), (double, to, 1))
WEFT_OP(const Tensor&, normal_, (method), (const Tensor&, input), (double, mean, 0), (double, std, 1))
WEFT_OP(const Tensor&, bernoulli_, (method), (const Tensor&, input), (const Operand&, p, 0.5))
WEFT_OP(const Tensor&, exponential_, (method), (const Tensor&, input), (double, lambda, 1))
WEFT_OP(const Tensor&, random_, (method), (const Tensor&, input), (int64_t, from), (int64_t, to))

// clang-format on
#undef WEFT_OP
#endif
