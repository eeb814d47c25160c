// Part of the list of ops: see schema.hpp. Included by itself, it declares the ops.
#ifndef WEFT_OP
#include "weft/ops/operators.hpp"
#else
// clang-format off

// ---- Distances ----

WEFT_OP(Tensor, dist, (function, method), (const Tensor&, input), (const Tensor&, other), (const Scalar&, p, 2))
/// The p-norm of x1 - x2 + eps, along the last dim.
WEFT_OP(Tensor, pairwise_distance, (function), (const Tensor&, x1), (const Tensor&, x2), (double, p, 2),
        (double, eps, 1e-6), (bool, keepdim, false))
/// Each norm counts as at least `eps`.
WEFT_OP(Tensor, cosine_similarity, (function), (const Tensor&, x1), (const Tensor&, x2), (int64_t, dim, 1),
        (double, eps, 1e-8))
/// From each row of [..., P, M] to each of [..., R, M]. For p = 2 it uses a matmul, which is less accurate for close
/// rows, if `compute_mode` is 1, or by default if P or R exceeds 25. 2 means never.
WEFT_OP(Tensor, cdist, (function), (const Tensor&, x1), (const Tensor&, x2), (double, p, 2),
        (optional<int64_t>, compute_mode, nullopt))
/// Between each pair of rows, in the order of `triu_indices`.
WEFT_OP(Tensor, pdist, (function), (const Tensor&, input), (double, p, 2))
// clang-format on
#endif
