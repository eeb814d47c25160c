// Part of the list of ops: see schema.hpp. Included by itself, it declares the ops.
#ifndef WEFT_OP
#include "weft/ops/operators.hpp"
#else
// clang-format off

// ---- Linear algebra on float32 and float64 matrices, which are the last two dims. An `_ex` form returns LAPACK's
// status for each matrix and stays lazy. The others read that status at the call, and throw ----

/// The factors in one matrix, and the row that each row was swapped with, counted from 1.
WEFT_OP(detail::TwoTensors, linalg_lu_factor, (function), (const Tensor&, input))
WEFT_OP(detail::ThreeTensors, linalg_lu_factor_ex, (function), (const Tensor&, input))
/// P, L and U, whose product is the matrix.
WEFT_OP(detail::ThreeTensors, linalg_lu, (function), (const Tensor&, input))
WEFT_OP(detail::ThreeTensors, lu_unpack, (function), (const Tensor&, factors), (const Tensor&, pivots))
WEFT_OP(Tensor, linalg_cholesky, (function), (const Tensor&, input), (bool, upper, false))
WEFT_OP(detail::TwoTensors, linalg_cholesky_ex, (function), (const Tensor&, input), (bool, upper, false))
WEFT_OP(Tensor, cholesky, (function, method), (const Tensor&, input), (bool, upper, false))
/// `mode` is "reduced", "complete" or "r".
WEFT_OP(detail::TwoTensors, linalg_qr, (function), (const Tensor&, input), (std::string_view, mode, "reduced"))
WEFT_OP(detail::TwoTensors, qr, (function, method), (const Tensor&, input), (bool, some, true))

/// U, S and the transpose of V. The older `svd` gives V itself.
WEFT_OP(detail::ThreeTensors, linalg_svd, (function), (const Tensor&, input), (bool, full_matrices, true))
WEFT_OP(detail::ThreeTensors, svd, (function, method), (const Tensor&, input), (bool, some, true))
WEFT_OP(Tensor, linalg_svdvals, (function), (const Tensor&, input))
/// The ascending eigenvalues, and the eigenvectors, of the symmetric matrix that has this triangle, "L" or "U".
WEFT_OP(detail::TwoTensors, linalg_eigh, (function), (const Tensor&, input), (std::string_view, triangle, "L"))
WEFT_OP(Tensor, linalg_eigvalsh, (function), (const Tensor&, input), (std::string_view, triangle, "L"))

/// The X of AX = B, or unless `left`, of XA = B. `b` may be a vector for each matrix.
WEFT_OP(Tensor, linalg_solve, (function), (const Tensor&, a), (const Tensor&, b), (bool, left, true))
WEFT_OP(Tensor, linalg_solve_triangular, (function), (const Tensor&, a), (const Tensor&, b), (bool, upper),
        (bool, left, true), (bool, unitriangular, false))
WEFT_OP(Tensor, linalg_lu_solve, (function), (const Tensor&, factors), (const Tensor&, pivots), (const Tensor&, b))
WEFT_OP(Tensor, cholesky_solve, (function, method), (const Tensor&, b), (const Tensor&, factor), (bool, upper, false))
WEFT_OP(Tensor, cholesky_inverse, (function, method), (const Tensor&, factor), (bool, upper, false))
WEFT_OP(Tensor, linalg_inv, (function), (const Tensor&, input))
WEFT_OP(Tensor, inverse, (function, method), (const Tensor&, input))
WEFT_OP(Tensor, linalg_matrix_power, (function), (const Tensor&, input), (int64_t, exponent))
WEFT_OP(Tensor, matrix_power, (function, method), (const Tensor&, input), (int64_t, exponent))

WEFT_OP(Tensor, linalg_det, (function), (const Tensor&, input))
WEFT_OP(Tensor, det, (function, method), (const Tensor&, input))
/// The determinant's sign, and the logarithm of its magnitude.
WEFT_OP(detail::TwoTensors, linalg_slogdet, (function), (const Tensor&, input))
WEFT_OP(detail::TwoTensors, slogdet, (function, method), (const Tensor&, input))
WEFT_OP(Tensor, logdet, (function, method), (const Tensor&, input))

/// A singular value counts as zero if it is at most `rcond` times the largest. The default is the dtype's epsilon
/// times the longer side.
WEFT_OP(Tensor, linalg_pinv, (function), (const Tensor&, input), (optional<double>, rcond, nullopt))
WEFT_OP(Tensor, pinverse, (function, method), (const Tensor&, input), (double, rcond, 1e-15))
WEFT_OP(Tensor, linalg_matrix_rank, (function), (const Tensor&, input))
/// The solution of least norm, empty residuals, the rank, and empty singular values, as libtorch's default gives.
WEFT_OP(detail::FourTensors, linalg_lstsq, (function), (const Tensor&, a), (const Tensor&, b),
        (optional<double>, rcond, nullopt))

/// `order` is 1, 2 or infinity, or the negative of one; or "fro" or "nuc".
WEFT_OP(Tensor, linalg_matrix_norm, (function), (const Tensor&, input), (const Scalar&, order),
        (OptionalIntArrayRef, dims, nullopt), (bool, keepdim, false))
WEFT_OP(Tensor, linalg_matrix_norm, (function), (const Tensor&, input), (std::string_view, order, "fro"),
        (OptionalIntArrayRef, dims, nullopt), (bool, keepdim, false))
/// A matrix norm if it has an order and two dims, and otherwise a vector norm.
WEFT_OP(Tensor, linalg_norm, (function), (const Tensor&, input), (const optional<Scalar>&, order, nullopt),
        (OptionalIntArrayRef, dims, nullopt), (bool, keepdim, false))
WEFT_OP(Tensor, linalg_norm, (function), (const Tensor&, input), (std::string_view, order),
        (OptionalIntArrayRef, dims, nullopt), (bool, keepdim, false))

// clang-format on
#endif
