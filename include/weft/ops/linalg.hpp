// Part of the list of ops: see schema.hpp. Included by itself, it declares the ops.
#ifndef WEFT_OP
#include "weft/ops/operators.hpp"
#else
// clang-format off

// ---- Linear algebra on float32 and float64 matrices, which are the last two dims. An `_ex` form returns LAPACK's
// status for each matrix and stays lazy. The others read that status at the call, and throw ----

/// The factors in one matrix, and the row that each row was swapped with, counted from 1.
WEFT_OP(detail::TwoTensors, linalg_lu_factor, (function, two_outs), (const Tensor&, input), (bool, pivot, true))
WEFT_OP(detail::ThreeTensors, linalg_lu_factor_ex, (function), (const Tensor&, input), (bool, pivot, true),
        (bool, check_errors, false))
/// P, L and U, whose product is the matrix.
WEFT_OP(detail::ThreeTensors, linalg_lu, (function), (const Tensor&, input), (bool, pivot, true))
WEFT_OP(detail::ThreeTensors, lu_unpack, (function), (const Tensor&, factors), (const Tensor&, pivots),
        (bool, unpack_data, true), (bool, unpack_pivots, true))
WEFT_OP(Tensor, linalg_cholesky, (function, out), (const Tensor&, input), (bool, upper, false))
WEFT_OP(detail::TwoTensors, linalg_cholesky_ex, (function, two_outs), (const Tensor&, input), (bool, upper, false),
        (bool, check_errors, false))
WEFT_OP(Tensor, cholesky, (function, method), (const Tensor&, input), (bool, upper, false))
/// `mode` is "reduced", "complete" or "r".
WEFT_OP(detail::TwoTensors, linalg_qr, (function, two_outs), (const Tensor&, input),
        (std::string_view, mode, "reduced"))
WEFT_OP(detail::TwoTensors, qr, (function, method), (const Tensor&, input), (bool, some, true))
/// R and the Householder vectors in one matrix, and each reflection's scale. It has no gradient.
WEFT_OP(detail::TwoTensors, geqrf, (function, method, two_outs), (const Tensor&, input))
/// The first columns of the Q that those stand for, and its product with `other`.
WEFT_OP(Tensor, linalg_householder_product, (function, out), (const Tensor&, vectors), (const Tensor&, scales))
WEFT_OP(Tensor, orgqr, (function, method, out), (const Tensor&, vectors), (const Tensor&, scales))
WEFT_OP(Tensor, ormqr, (function, method, out), (const Tensor&, vectors), (const Tensor&, scales),
        (const Tensor&, other),
        (bool, left, true), (bool, transpose, false))

/// U, S and the transpose of V. `driver` is a tuning hint. The older `svd` gives V itself.
WEFT_OP(detail::ThreeTensors, linalg_svd, (function), (const Tensor&, input), (bool, full_matrices, true),
        (optional<std::string_view>, driver, nullopt))
WEFT_OP(detail::ThreeTensors, svd, (function, method), (const Tensor&, input), (bool, some, true),
        (bool, compute_uv, true))
WEFT_OP(Tensor, linalg_svdvals, (function, out), (const Tensor&, input), (optional<std::string_view>, driver, nullopt))
/// The ascending eigenvalues, and the eigenvectors, of the symmetric matrix that has this triangle, "L" or "U".
WEFT_OP(detail::TwoTensors, linalg_eigh, (function, two_outs), (const Tensor&, input),
        (std::string_view, triangle, "L"))
WEFT_OP(Tensor, linalg_eigvalsh, (function, out), (const Tensor&, input), (std::string_view, triangle, "L"))
/// The complex eigenvalues and eigenvectors of any square matrix.
WEFT_OP(detail::TwoTensors, linalg_eig, (function, two_outs), (const Tensor&, input))
WEFT_OP(Tensor, linalg_eigvals, (function, out), (const Tensor&, input))

/// The X of AX = B, or unless `left`, of XA = B. `b` may be a vector for each matrix.
WEFT_OP(Tensor, linalg_solve, (function, out), (const Tensor&, a), (const Tensor&, b), (bool, left, true))
WEFT_OP(Tensor, linalg_solve_triangular, (function, out), (const Tensor&, a), (const Tensor&, b), (bool, upper),
        (bool, left, true), (bool, unitriangular, false))
WEFT_OP(Tensor, linalg_lu_solve, (function, out), (const Tensor&, factors), (const Tensor&, pivots), (const Tensor&, b),
        (bool, left, true), (bool, adjoint, false))
WEFT_OP(detail::TwoTensors, linalg_solve_ex, (function, two_outs), (const Tensor&, a), (const Tensor&, b),
        (bool, left, true),
        (bool, check_errors, false))
WEFT_OP(Tensor, lu_solve, (function, method, out), (const Tensor&, b), (const Tensor&, factors),
        (const Tensor&, pivots))
/// X, and a copy of `a`.
WEFT_OP(detail::TwoTensors, triangular_solve, (function, method, two_outs), (const Tensor&, b), (const Tensor&, a),
        (bool, upper, true), (bool, transpose, false), (bool, unitriangular, false))
/// These two take the leading dims for a matrix's rows, and the others for its columns.
WEFT_OP(Tensor, linalg_tensorsolve, (function, out), (const Tensor&, a), (const Tensor&, b),
        (OptionalIntArrayRef, dims, nullopt))
WEFT_OP(Tensor, linalg_tensorinv, (function, out), (const Tensor&, input), (int64_t, leading, 2))
WEFT_OP(Tensor, cholesky_solve, (function, method, out), (const Tensor&, b), (const Tensor&, factor),
        (bool, upper, false))
WEFT_OP(Tensor, cholesky_inverse, (function, method, out), (const Tensor&, factor), (bool, upper, false))
WEFT_OP(Tensor, linalg_inv, (function, out), (const Tensor&, input))
WEFT_OP(Tensor, inverse, (function, method, out), (const Tensor&, input))
WEFT_OP(detail::TwoTensors, linalg_inv_ex, (function, two_outs), (const Tensor&, input), (bool, check_errors, false))

/// It reads the matrices' norms at the call.
WEFT_OP(Tensor, linalg_matrix_exp, (function), (const Tensor&, input))
WEFT_OP(Tensor, matrix_exp, (function, method), (const Tensor&, input))
/// A chain of matrices, multiplied in the cheapest order. The first and the last may be vectors.
WEFT_OP(Tensor, linalg_multi_dot, (function, out), (TensorList, tensors))
WEFT_OP(Tensor, chain_matmul, (function, out), (TensorList, matrices))
WEFT_OP(Tensor, linalg_matmul, (function, out), (const Tensor&, input), (const Tensor&, other))
/// These two conjugate their first operand.
WEFT_OP(Tensor, vdot, (function, method, out), (const Tensor&, input), (const Tensor&, other))
WEFT_OP(Tensor, linalg_vecdot, (function, out), (const Tensor&, x), (const Tensor&, y), (int64_t, dim, -1))
WEFT_OP(Tensor, linalg_diagonal, (function), (const Tensor&, input), (int64_t, offset, 0), (int64_t, dim1, -2),
        (int64_t, dim2, -1))
/// A row of powers for each element.
WEFT_OP(Tensor, linalg_vander, (function), (const Tensor&, x), (optional<int64_t>, columns, nullopt))
WEFT_OP(Tensor, vander, (function), (const Tensor&, x), (optional<int64_t>, columns, nullopt), (bool, increasing, false))
WEFT_OP(Tensor, linalg_matrix_power, (function, out), (const Tensor&, input), (int64_t, exponent))
WEFT_OP(Tensor, matrix_power, (function, method, out), (const Tensor&, input), (int64_t, exponent))

WEFT_OP(Tensor, linalg_det, (function, out), (const Tensor&, input))
WEFT_OP(Tensor, det, (function, method), (const Tensor&, input))
/// The determinant's sign, and the logarithm of its magnitude.
WEFT_OP(detail::TwoTensors, linalg_slogdet, (function, two_outs), (const Tensor&, input))
WEFT_OP(detail::TwoTensors, slogdet, (function, method, two_outs), (const Tensor&, input))
WEFT_OP(Tensor, logdet, (function, method), (const Tensor&, input))

/// A singular value counts as zero if it is at most `atol`, or at most `rtol` times the largest. With neither, `rtol`
/// is the dtype's epsilon times the longer side. With `hermitian`, only the lower triangle is read.
#define WEFT_WITH_TOLERANCES(name)                                                                  \
  WEFT_OP(Tensor, name, (function, out), (const Tensor&, input), (const optional<Tensor>&, atol, nullopt), \
          (const optional<Tensor>&, rtol, nullopt), (bool, hermitian, false))                        \
  WEFT_OP(Tensor, name, (function, out), (const Tensor&, input), (optional<double>, atol), (optional<double>, rtol), \
          (bool, hermitian, false))
WEFT_WITH_TOLERANCES(linalg_pinv)
WEFT_WITH_TOLERANCES(linalg_matrix_rank)
#undef WEFT_WITH_TOLERANCES
/// Here `rcond` is `rtol`, and `tolerance` is `atol`.
WEFT_OP(Tensor, linalg_pinv, (function, out), (const Tensor&, input), (double, rcond), (bool, hermitian, false))
WEFT_OP(Tensor, linalg_pinv, (function, out), (const Tensor&, input), (const Tensor&, rcond), (bool, hermitian, false))
WEFT_OP(Tensor, pinverse, (function, method), (const Tensor&, input), (double, rcond, 1e-15))
WEFT_OP(Tensor, linalg_matrix_rank, (function, out), (const Tensor&, input), (double, tolerance),
        (bool, hermitian, false))
WEFT_OP(Tensor, linalg_matrix_rank, (function, out), (const Tensor&, input), (const Tensor&, tolerance),
        (bool, hermitian, false))
/// The solution of least norm, empty residuals, the rank, and empty singular values, as libtorch's default gives.
/// The drivers "gelsd" and "gelss" fill in all four, and "gels" the first two.
WEFT_OP(detail::FourTensors, linalg_lstsq, (function), (const Tensor&, a), (const Tensor&, b),
        (optional<double>, rcond, nullopt), (optional<std::string_view>, driver, nullopt))

/// `order` is 1, 2 or infinity, or the negative of one; or "fro" or "nuc".
WEFT_OP(Tensor, linalg_matrix_norm, (function, out), (const Tensor&, input), (const Scalar&, order),
        (OptionalIntArrayRef, dims, nullopt), (bool, keepdim, false), (optional<ScalarType>, dtype, nullopt))
WEFT_OP(Tensor, linalg_matrix_norm, (function, out), (const Tensor&, input), (std::string_view, order, "fro"),
        (OptionalIntArrayRef, dims, nullopt), (bool, keepdim, false), (optional<ScalarType>, dtype, nullopt))
/// A matrix norm if it has an order and two dims, and otherwise a vector norm.
WEFT_OP(Tensor, linalg_norm, (function, out), (const Tensor&, input), (const optional<Scalar>&, order, nullopt),
        (OptionalIntArrayRef, dims, nullopt), (bool, keepdim, false), (optional<ScalarType>, dtype, nullopt))
WEFT_OP(Tensor, linalg_norm, (function, out), (const Tensor&, input), (std::string_view, order),
        (OptionalIntArrayRef, dims, nullopt), (bool, keepdim, false), (optional<ScalarType>, dtype, nullopt))
WEFT_OP(Tensor, frobenius_norm, (function, out), (const Tensor&, input), (IntArrayRef, dims), (bool, keepdim, false))
WEFT_OP(Tensor, nuclear_norm, (function, out), (const Tensor&, input), (bool, keepdim, false))
WEFT_OP(Tensor, nuclear_norm, (function, out), (const Tensor&, input), (IntArrayRef, dims), (bool, keepdim, false))
WEFT_OP(Tensor, linalg_cond, (function, out), (const Tensor&, input), (const optional<Scalar>&, order, nullopt))
WEFT_OP(Tensor, linalg_cond, (function, out), (const Tensor&, input), (std::string_view, order))

// clang-format on
#endif
