// Part of the list of ops: see schema.hpp. Included by itself, it declares the ops.
#ifndef WEFT_OP
#include "weft/ops/operators.hpp"
#else
// clang-format off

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
/// These four compute in `out_dtype`, which is the operands' own, or float32 for 16-bit ones.
WEFT_OP(Tensor, mm, (function, out), (const Tensor&, input), (const Tensor&, other), (ScalarType, out_dtype))
WEFT_OP(Tensor, bmm, (function, out), (const Tensor&, input), (const Tensor&, other), (ScalarType, out_dtype))
WEFT_OP(Tensor, addmm, (function, out), (const Tensor&, input), (const Tensor&, mat1), (const Tensor&, mat2),
        (ScalarType, out_dtype), (const Scalar&, beta, 1), (const Scalar&, alpha, 1))
WEFT_OP(Tensor, baddbmm, (function, out), (const Tensor&, input), (const Tensor&, batch1), (const Tensor&, batch2),
        (ScalarType, out_dtype), (const Scalar&, beta, 1), (const Scalar&, alpha, 1))
WEFT_OP(Tensor, addmv, (function, method, function_, method_, out), (const Tensor&, input),
        (const Tensor&, matrix), (const Tensor&, vector), (const Scalar&, beta, 1), (const Scalar&, alpha, 1))
WEFT_OP(Tensor, addr, (function, method, method_, out), (const Tensor&, input), (const Tensor&, left),
        (const Tensor&, right), (const Scalar&, beta, 1), (const Scalar&, alpha, 1))
WEFT_OP(Tensor, addbmm, (function, method, method_, out), (const Tensor&, input), (const Tensor&, batch1),
        (const Tensor&, batch2), (const Scalar&, beta, 1), (const Scalar&, alpha, 1))
/// `input` times the transpose of `weight`, plus `bias` if it is defined.
WEFT_OP(Tensor, linear, (function, out),
        (const Tensor&, input), (const Tensor&, weight), (const optional<Tensor>&, bias, nullopt))
/// A sum of products in Einstein's notation, such as "bij,bjk->bik". The operands are multiplied from left to right,
/// whatever order `path` suggests.
WEFT_OP(Tensor, einsum, (function), (std::string_view, equation), (TensorList, tensors),
        (OptionalIntArrayRef, path, nullopt))

/// Sums over the last dim of each.
WEFT_OP(Tensor, inner, (function, method, out), (const Tensor&, input), (const Tensor&, other))
WEFT_OP(Tensor, tensordot, (function, out), (const Tensor&, input), (const Tensor&, other), (IntArrayRef, input_dims),
        (IntArrayRef, other_dims))
WEFT_OP(Tensor, kron, (function, method, out), (const Tensor&, input), (const Tensor&, other))
/// Output k is input1ᵀ · weight[k] · input2, plus the bias.
WEFT_OP(Tensor, bilinear, (function), (const Tensor&, input1), (const Tensor&, input2), (const Tensor&, weight),
        (const optional<Tensor>&, bias, nullopt))
/// By default, along the first dim of size 3.
WEFT_OP(Tensor, cross, (function, method, out), (const Tensor&, input), (const Tensor&, other),
        (optional<int64_t>, dim, nullopt))
WEFT_OP(Tensor, linalg_cross, (function, out), (const Tensor&, input), (const Tensor&, other), (int64_t, dim, -1))
// clang-format on
#endif
