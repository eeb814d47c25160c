// Linear algebra. A sample's result does not depend on the signs that LAPACK gives to vectors.
#include "tests/ops/row.hpp"

namespace weft::op_table {
namespace {

// Its singular values, and the eigenvalues of its symmetric part, are far apart.
Tensor spread(const Tensor& a) {
  return a + (eye(a.size(-2), a.size(-1), a.options()) * (arange(a.size(-1), a.options()) + 1) * 12);
}

Tensors squared(Tensors results) {
  for (Tensor& result : results) result = result.square().contiguous();
  return results;
}

Tensor lu_solved(const Tensor& a, const Tensor& b, bool left = true, bool adjoint = false) {
  const auto [factors, pivots] = linalg_lu_factor(a);
  return linalg_lu_solve(factors, pivots, b, left, adjoint).contiguous();
}

// The eigenvalues and the projections on their vectors, summed with weights that do not depend on their order.
Tensor eigenvalue_blend(const Tensor& a) {
  const auto [values, vectors] = linalg_eig(a);
  return view_as_real((vectors * values.square().unsqueeze(-2)).matmul(vectors.mH())).contiguous();
}

void add_factorizations(Table& table) {
  table.add("linalg_lu", {kFloat64})
      .sample(CALL(squared(as_list(linalg_lu(regular(a))))), {reals({2, 3, 3})})
      .also_on({reals({2, 4})})
      .also_on({reals({4, 2})})
      .pin(CALL(std::get<0>(linalg_lu_factor(a))), {{{1.0, 2.0}, {2.0, 2.0}}}, {{{2.0, 2.0}, {0.5, 1.0}}})
      .rejects(CALL(linalg_lu_factor(a * 0)), {reals({2, 2})})
      .does_not_fuse();
  table.add("linalg_cholesky", {kFloat64})
      .sample(CALL(linalg_cholesky(positive_definite(a)).contiguous()), {reals({2, 3, 3})})
      .sample(CALL(linalg_cholesky(positive_definite(a), true).contiguous()), {reals({3, 3})})
      .pin(CALL(linalg_cholesky(a)), {{{4.0, 2.0}, {2.0, 10.0}}}, {{{2.0, 0.0}, {1.0, 3.0}}})
      .rejects(CALL(linalg_cholesky(-positive_definite(a))), {reals({2, 2})})
      .does_not_fuse();
  table.add("linalg_qr", {kFloat64})
      .sample(CALL(squared(as_list(linalg_qr(regular(a))))), {reals({2, 3, 3})})
      .also_on({reals({2, 4})})
      .also_on({reals({4, 2})})
      .pin(CALL(linalg_qr(a)), {{{3.0}, {4.0}}}, {{{-0.6}, {-0.8}}, {{-5.0}}})
      .pin(CALL(std::get<0>(linalg_qr(a, "complete"))), {{{3.0}, {4.0}}}, {{{-0.6, -0.8}, {-0.8, 0.6}}})
      .rejects(CALL(linalg_qr(a, "thin")), {reals({2, 2})})
      .does_not_fuse();
}

void add_solves(Table& table) {
  table.add("linalg_solve", {kFloat64})
      .sample(CALL(linalg_solve(regular(a), b).contiguous()), {reals({2, 3, 3}), reals({3, 2})})
      .also_on({reals({3, 3}), reals({2, 3, 2})})
      .also_on({reals({2, 3, 3}), reals({2, 3})})
      .sample(CALL(linalg_solve(regular(a), b, false).contiguous()), {reals({3, 3}), reals({2, 3})})
      .sample(CALL(lu_solved(regular(a), b)), {reals({3, 3}), reals({3, 2})})
      .sample(CALL(cholesky_solve(b, linalg_cholesky(positive_definite(a))).contiguous()),
              {reals({3, 3}), reals({3, 2})})
      .pin(CALL(linalg_solve(a, b)), {{{0.0, 2.0}, {4.0, 0.0}}, {6.0, 8.0}}, {{2.0, 3.0}})
      .rejects(CALL(linalg_solve(a * 0, b)), {reals({2, 2}), reals({2})})
      .rejects(CALL(linalg_solve(regular(a), b)), {reals({2, 2}), reals({3, 1})})
      .does_not_fuse();
  table.add("linalg_lu_solve", {kFloat64})
      .sample(CALL(lu_solved(regular(a), b, false, false)), {reals({3, 3}), reals({2, 3})})
      .sample(CALL(lu_solved(regular(a), b, false, true)), {reals({3, 3}), reals({2, 3})})
      .sample(CALL(lu_solved(regular(a), b, true, true)), {reals({3, 3}), reals({3, 2})})
      .pin(CALL(std::get<0>(linalg_solve_ex(a, b, false))), {{{0.0, 2.0}, {4.0, 0.0}}, {{8.0, 6.0}}}, {{{3.0, 2.0}}})
      .does_not_fuse();
  table.add("linalg_solve_triangular", {kFloat64})
      .sample(CALL(linalg_solve_triangular(spread(a), b, true).contiguous()), {reals({2, 3, 3}), reals({3, 2})})
      .sample(CALL(linalg_solve_triangular(a, b, true, false, true).contiguous()), {reals({3, 3}), reals({2, 3})})
      .pin(CALL(linalg_solve_triangular(a, b, false)), {{{2.0, 9.0}, {1.0, 4.0}}, {{2.0}, {9.0}}}, {{{1.0}, {2.0}}})
      .does_not_fuse();
  table.add("linalg_inv", {kFloat64})
      .sample(CALL(linalg_inv(regular(a)).contiguous()), {reals({2, 3, 3})})
      .sample(CALL(linalg_matrix_power(regular(a) / 9, -3).contiguous()), {reals({3, 3})})
      .sample(CALL(cholesky_inverse(linalg_cholesky(positive_definite(a))).contiguous()), {reals({3, 3})})
      .pin(CALL(inverse(a)), {{{1.0, 2.0}, {3.0, 4.0}}}, {{{-2.0, 1.0}, {1.5, -0.5}}})
      .pin(CALL(matrix_power(a, 5)), {{{1.0, 1.0}, {1.0, 0.0}}}, {{{8.0, 5.0}, {5.0, 3.0}}})
      .rejects(CALL(linalg_inv(a)), {reals({2, 3})})
      .does_not_fuse();
  table.add("linalg_det", {kFloat64})
      .sample(CALL(linalg_det(regular(a) / 9)), {reals({2, 3, 3})})
      .sample(CALL(std::get<1>(linalg_slogdet(regular(a)))), {reals({2, 3, 3})})
      .sample(CALL(logdet(positive_definite(a))), {reals({3, 3})})
      .pin(CALL(det(a)), {{{1.0, 2.0}, {3.0, 4.0}}}, {-2.0})
      .pin(CALL(slogdet(a)), {{{0.0, 1.0}, {1.0, 0.0}}}, {-1.0, 0.0})
      .rejects(CALL(linalg_det(a)), {reals({2})})
      .does_not_fuse();
}

void add_spectra(Table& table) {
  table.add("linalg_svd", {kFloat64})
      .sample(CALL(squared(as_list(linalg_svd(spread(a), false)))), {reals({2, 3, 3})})
      .also_on({reals({2, 4})})
      .also_on({reals({4, 2})})
      .pin(CALL(linalg_svdvals(a)), {{{0.0, -3.0}, {2.0, 0.0}}}, {{3.0, 2.0}})
      .rejects(CALL(linalg_svdvals(a * kNan)), {reals({2, 2})})
      .does_not_fuse();
  table.add("linalg_eigh", {kFloat64})
      .sample(CALL(squared(as_list(linalg_eigh(spread(a) + spread(a).mT())))), {reals({2, 3, 3})})
      .pin(CALL(linalg_eigvalsh(a, "U")), {{{2.0, 1.0}, {7.0, 2.0}}}, {{1.0, 3.0}})
      .rejects(CALL(linalg_eigh(a, "X")), {reals({2, 2})})
      .does_not_fuse();
  table.add("linalg_pinv", {kFloat64})
      .sample(CALL(linalg_pinv(regular(a)).contiguous()), {reals({2, 4, 2})})
      .also_on({reals({2, 3})})
      .sample(CALL(std::get<0>(linalg_lstsq(regular(a), b)).contiguous()), {reals({4, 2}), reals({4, 3})})
      .pin(CALL(linalg_pinv(a)), {{{1.0, 1.0}, {1.0, 1.0}}}, {{{0.25, 0.25}, {0.25, 0.25}}})
      .pin(CALL(std::get<1>(linalg_lstsq(a, b, std::nullopt, "gelsd"))), {{{1.0}, {1.0}}, {{1.0}, {3.0}}}, {{2.0}})
      .pin(CALL(linalg_matrix_rank(a, 1.5, true)), {{{1.0, 9.0}, {0.0, 4.0}}}, {1})
      .pin(CALL(linalg_matrix_rank(a)), {{{1.0, 2.0}, {2.0, 4.0}}}, {1})
      .does_not_fuse();
  table.add("linalg_matrix_norm", {kFloat64})
      .sample(CALL(linalg_matrix_norm(spread(a), "nuc")), {reals({2, 3, 3})})
      .sample(CALL(linalg_norm(spread(a), 2)), {reals({3, 2})})
      .sample(CALL(linalg_matrix_norm(a, "fro", {2, 0}, true).contiguous()), {reals({2, 3, 4})})
      .pin(CALL(linalg_norm(a, 1)), {{{1.0, -2.0}, {3.0, 4.0}}}, {6.0})
      .pin(CALL(linalg_norm(a, -kInf)), {{{1.0, -2.0}, {3.0, 4.0}}}, {3.0})
      .pin(CALL(linalg_norm(a)), {{3.0, 4.0}}, {5.0})
      .rejects(CALL(linalg_matrix_norm(a, 3)), {reals({2, 2})})
      .does_not_fuse();
}

void add_products(Table& table) {
  table.add("linalg_eig", {kFloat64})
      .sample(CALL(eigenvalue_blend(a + (ones_like(a).triu(1) - ones_like(a).tril(-1)) * 4)), {reals({2, 3, 3})})
      .pin(CALL(view_as_real(linalg_eigvals(a))), {{{1.0, -2.0}, {2.0, 1.0}}}, {{{1.0, 2.0}, {1.0, -2.0}}})
      .rejects(CALL(linalg_eig(a * kNan)), {reals({2, 2})})
      .does_not_fuse();
  table.add("linalg_householder_product", {kFloat64})
      .sample(CALL(linalg_householder_product(a, b).contiguous()), {reals({2, 4, 3}), reals({2, 2}, 0.125, 0.25)})
      .sample(CALL(ormqr(a, b, c, false, true).contiguous()), {reals({4, 3}), reals({3}, 0.125, 0.25), reals({2, 4})})
      .pin(CALL(std::apply(linalg_householder_product, geqrf(a))), {{{3.0}, {4.0}}}, {{{-0.6}, {-0.8}}})
      .does_not_fuse();
  table.add("linalg_matrix_exp", {kFloat64})
      .sample(CALL(linalg_matrix_exp(a).contiguous()), {reals({2, 3, 3}, -1, 1)})
      .gives({{{0.0, -3.0}, {3.0, 0.0}}}, {{{-0.9899925, -0.14112001}, {0.14112001, -0.9899925}}})
      .does_not_fuse();
  table.add("linalg_multi_dot", {kFloat64})
      .sample(CALL(linalg_multi_dot({a, b, c})), {reals({5, 2}), reals({2, 4}), reals({4})})
      .sample(CALL(linalg_vecdot(linalg_vander(a, 3), b)), {reals({2, 4}), reals({3})})
      .pin(CALL(vander(a, 3)), {{2, 3}}, {{{4, 2, 1}, {9, 3, 1}}})
      .rejects(CALL(linalg_multi_dot({a, a})), {reals({2, 3})})
      .does_not_fuse();
  table.add("linalg_cond", {kFloat64})
      .sample(CALL(linalg_cond(spread(a)) + linalg_cond(spread(a), "fro")), {reals({2, 3, 3})})
      .sample(CALL(linalg_tensorsolve(regular(a).view({4, 2, 2}), b)), {reals({4, 4}), reals({4})})
      .sample(CALL(linalg_tensorinv(regular(a).view({4, 2, 2}), 1).contiguous()), {reals({4, 4})})
      .sample(CALL(std::get<0>(triangular_solve(b, spread(a), true, true)).contiguous()),
              {reals({3, 3}), reals({3, 2})})
      .pin(CALL(linalg_cond(a, 1)), {{{{2.0, 0.0}, {0.0, 8.0}}, {{1.0, 1.0}, {1.0, 1.0}}}}, {{4.0, kInf}})
      .does_not_fuse();
}

}  // namespace

Table linalg_rows() {
  Table table;
  add_factorizations(table);
  add_solves(table);
  add_spectra(table);
  add_products(table);
  return table;
}

}  // namespace weft::op_table
