// Part of the list of ops: see schema.hpp. Included by itself, it declares the ops.
#ifndef WEFT_OP
#include "weft/ops/operators.hpp"
#else
// clang-format off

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

/// `base` to the power of each element of `linspace`.
WEFT_OP(Tensor, logspace, (function), (const Scalar&, start), (const Scalar&, end), (int64_t, steps),
        (double, base, 10), (const TensorOptions&, options, {}))
/// The rows and the columns of a triangle, as [2, n]. They are int64, unless `options` names a dtype.
WEFT_OP(Tensor, tril_indices, (function), (int64_t, rows), (int64_t, columns), (int64_t, offset, 0),
        (const TensorOptions&, options, {}))
WEFT_OP(Tensor, triu_indices, (function), (int64_t, rows), (int64_t, columns), (int64_t, offset, 0),
        (const TensorOptions&, options, {}))
WEFT_OP(Tensor, empty_strided, (function), (IntArrayRef, shape), (IntArrayRef, strides), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, new_empty_strided, (method), (const Tensor&, input), (IntArrayRef, shape), (IntArrayRef, strides),
        (const TensorOptions&, options, {}))

// clang-format on
#endif
