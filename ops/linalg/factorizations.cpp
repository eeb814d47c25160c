// The LU, Cholesky and QR factorizations, and their gradients.
#include <numeric>

#include "ops/linalg/matrices.hpp"

namespace weft {
namespace {

using linalg::Item;
using linalg::map_matrices;
using linalg::mirrored;

// X times the inverse of the transpose of an upper triangle.
Tensor over_transposed(const Tensor& x, const Tensor& upper) {
  return weft::linalg_solve_triangular(upper.mT(), x, /*upper=*/false, /*left=*/false);
}

// A wide matrix has more of U to the right of the square part, and a tall one has more of L below it.
std::vector<Tensor> lu_gradient(TensorList gradients, TensorList saved) {
  const auto [p, l, u] = weft::lu_unpack(saved[1], saved[2]);
  const int64_t size = l.size(-1);
  const Tensor l_gradient = gradients[0].slice(-1, 0, size).tril(-1);
  const Tensor u_gradient = gradients[0].slice(-2, 0, size).triu();
  const auto top = [&](const Tensor& x) { return x.slice(-2, 0, size); };
  const auto left = [&](const Tensor& x) { return x.slice(-1, 0, size); };
  const Tensor below = l_gradient.slice(-2, size);
  const Tensor beside = u_gradient.slice(-1, size);
  const Tensor inner = (top(l).mT().matmul(top(l_gradient)) - beside.matmul(u.slice(-1, size).mT())).tril(-1) +
                       (left(u_gradient).matmul(left(u).mT()) - l.slice(-2, size).mT().matmul(below)).triu();
  Tensor gradient = weft::linalg_solve_triangular(top(l).mT(), weft::cat({over_transposed(inner, left(u)), beside}, -1),
                                                  /*upper=*/true, /*left=*/true, /*unitriangular=*/true);
  if (below.size(-2) > 0) gradient = weft::cat({gradient, over_transposed(below, u)}, -2);
  return {p.matmul(gradient)};
}

std::vector<Tensor> cholesky_gradient(TensorList gradients, TensorList saved) {
  const Tensor upper = saved[1].tril().mT();
  const Tensor inner = mirrored(upper.matmul(gradients[0])) * 0.5;
  return {over_transposed(weft::linalg_solve_triangular(upper, inner, /*upper=*/true), upper)};
}

// The columns of a wide matrix beyond its square part are just Q times those of R.
std::vector<Tensor> qr_gradient(TensorList gradients, TensorList saved) {
  const Tensor& q = saved[1];
  const int64_t size = q.size(-1);
  WEFT_CHECK(size <= saved[0].size(-1), "linalg_qr: the complete factors of a tall matrix have no gradient");
  const Tensor r = saved[2].slice(-2, 0, size).slice(-1, 0, size).triu();
  const Tensor r_gradient = gradients[1].slice(-2, 0, size);
  const Tensor beside = r_gradient.slice(-1, size);
  const Tensor q_gradient = gradients[0] + saved[0].slice(-1, size).matmul(beside.mT());
  const Tensor inner = mirrored(r.matmul(r_gradient.slice(-1, 0, size).mT()) - q_gradient.mT().matmul(q));
  return {weft::cat({over_transposed(q_gradient + q.matmul(inner), r), q.matmul(beside)}, -1)};
}

// On the host alone.
template <class T>
void permute_by_pivots(const Item<T>& item) {
  const int64_t rows = item.rows();
  std::vector<int64_t> order(rows);
  std::iota(order.begin(), order.end(), 0);
  for (int row = 0; row < std::min(item.rows(), item.columns()); ++row) {
    const int32_t pivot = item.template in<int32_t>(1)[row];
    WEFT_CHECK(pivot >= 1 && pivot <= rows, "a pivot is ", pivot, ", but there are ", rows, " rows");
    std::swap(order[row], order[pivot - 1]);
  }
  std::fill_n(item.out(0), rows * rows, 0);
  for (int64_t column = 0; column < rows; ++column) item.out(0)[(column * rows) + order[column]] = 1;
}

// The product of Householder reflections is I - V T V', where T is triangular. This gives V and T V'.
std::pair<Tensor, Tensor> compact_reflections(const char* op, const Tensor& vectors, const Tensor& scales) {
  linalg::check_matrices(op, vectors);
  WEFT_CHECK(scales.dtype() == vectors.dtype() && scales.dim() == vectors.dim() - 1 &&
                 scales.sizes().slice(0, scales.dim() - 1) == vectors.sizes().slice(0, scales.dim() - 1) &&
                 scales.size(-1) <= std::min(vectors.size(-2), vectors.size(-1)),
             op, ": ", dtype_name(vectors.dtype()), " vectors of shape ", vectors.sizes(), " do not suit ",
             dtype_name(scales.dtype()), " scales of shape ", scales.sizes());
  const int64_t count = scales.size(-1);
  const Tensor v = vectors.slice(-1, 0, count).tril(-1) + linalg::identities(vectors, vectors.size(-2), count);
  const Tensor scaled = scales.unsqueeze(-1) * v.mT();
  return {v, weft::linalg_solve_triangular(scaled.matmul(v), scaled, /*upper=*/true, /*left=*/true,
                                           /*unitriangular=*/true)};
}

}  // namespace

detail::ThreeTensors native::linalg_lu_factor_ex(const Tensor& input, bool pivot, bool check_errors) {
  const char* const op = "linalg_lu_factor";
  WEFT_CHECK(pivot, op, ": it always pivots");
  linalg::check_matrices(op, input);
  const int64_t rows = input.size(-2);
  const int64_t columns = input.size(-1);
  const auto factor = [](const auto& item) {
    item.lapack->getrf(item.rows(), item.columns(), item.copied(0, 0), item.template out<int32_t>(1), item.status());
  };
  const std::vector<Tensor> results =
      map_matrices(op, input, {{{rows, columns}, input.dtype()}, {{std::min(rows, columns)}, kInt32}, {{}, kInt32}},
                   factor, lu_gradient);
  if (check_errors) linalg::check_status(op, results[2], "is singular");
  return {results[0], results[1], results[2]};
}

detail::TwoTensors native::linalg_lu_factor(const Tensor& input, bool pivot) {
  const auto [factors, pivots, status] = weft::linalg_lu_factor_ex(input, pivot, /*check_errors=*/true);
  return {factors, pivots};
}

detail::ThreeTensors native::linalg_lu(const Tensor& input, bool pivot) {
  const auto [factors, pivots, status] = weft::linalg_lu_factor_ex(input, pivot);
  return weft::lu_unpack(factors, pivots);
}

detail::ThreeTensors native::lu_unpack(const Tensor& factors, const Tensor& pivots, bool unpack_data,
                                       bool unpack_pivots) {
  const char* const op = "lu_unpack";
  linalg::check_matrices(op, factors);
  WEFT_CHECK(pivots.dtype() == kInt32 && pivots.sizes() == linalg::diagonals(factors).sizes(), op,
             ": factors of shape ", factors.sizes(), " do not suit ", dtype_name(pivots.dtype()), " pivots of shape ",
             pivots.sizes());
  const int64_t rows = factors.size(-2);
  const int64_t size = pivots.size(-1);
  const Tensor p = size == 0
                       ? linalg::identities(factors, rows, rows)
                       : map_matrices(op, {factors.detach().cpu(), pivots.cpu()}, {{{rows, rows}, factors.dtype()}},
                                      [](const auto& item) { permute_by_pivots(item); })[0]
                             .to(factors.device());
  const Tensor permutation = unpack_pivots ? p : factors.new_empty({0});
  if (!unpack_data) return {permutation, factors.new_empty({0}), factors.new_empty({0})};
  return {permutation, factors.slice(-1, 0, size).tril(-1) + linalg::identities(factors, rows, size),
          factors.slice(-2, 0, size).triu()};
}

detail::TwoTensors native::linalg_cholesky_ex(const Tensor& input, bool upper, bool check_errors) {
  const char* const op = "linalg_cholesky";
  linalg::check_square(op, input);
  const auto factor = [](const auto& item) { item.lapack->potrf(item.rows(), item.copied(0, 0), item.status()); };
  const std::vector<Tensor> results =
      map_matrices(op, upper ? input.mT() : input, {{{input.size(-1), input.size(-1)}, input.dtype()}, {{}, kInt32}},
                   factor, cholesky_gradient);
  // OpenBLAS does not report a NaN, as the reference LAPACK does. One on the diagonal spreads to the rest of it.
  const Tensor spoilt = linalg::diagonals(results[0]).isnan().sum(-1, /*keepdim=*/false, kInt32);
  const Tensor status = weft::where((results[1] == 0) & (spoilt > 0), input.size(-1) + 1 - spoilt, results[1]);
  if (check_errors) linalg::check_status(op, status, "is not positive-definite");
  return {upper ? results[0].mT().triu() : results[0].tril(), status};
}

Tensor native::linalg_cholesky(const Tensor& input, bool upper) {
  return std::get<0>(weft::linalg_cholesky_ex(input, upper, /*check_errors=*/true));
}

Tensor native::cholesky(const Tensor& input, bool upper) { return weft::linalg_cholesky(input, upper); }

detail::TwoTensors native::linalg_qr(const Tensor& input, std::string_view mode) {
  const char* const op = "linalg_qr";
  linalg::check_matrices(op, input);
  WEFT_CHECK(mode == "reduced" || mode == "complete" || mode == "r", op, ": there is no mode \"", mode, '"');
  const int64_t rows = input.size(-2);
  const int64_t columns = input.size(-1);
  const int64_t width = mode == "complete" ? rows : std::min(rows, columns);
  const auto reflections = static_cast<int>(std::min(rows, columns));
  const auto factor = [=](const auto& item) {
    item.lapack->geqrf(item.rows(), item.columns(), item.copied(0, 1), item.out(2));
    item.lapack->copy(item.out(1), rows * reflections, item.out(0));
    item.lapack->orgqr(item.rows(), static_cast<int>(width), reflections, item.out(0), item.out(2));
  };
  const ScalarType dtype = input.dtype();
  const std::vector<Tensor> results = map_matrices(
      op, input, {{{rows, width}, dtype}, {{rows, columns}, dtype}, {{reflections}, dtype}}, factor, qr_gradient);
  const Tensor r = results[1].slice(-2, 0, width).triu();
  if (mode == "r") return {weft::empty({0}, input.options()), r};
  return {columns == 0 ? linalg::identities(input, rows, width).clone() : results[0], r};
}

detail::TwoTensors native::qr(const Tensor& input, bool some) {
  return weft::linalg_qr(input, some ? "reduced" : "complete");
}

detail::TwoTensors native::geqrf(const Tensor& input) {
  linalg::check_matrices("geqrf", input);
  const int64_t rows = input.size(-2);
  const int64_t columns = input.size(-1);
  const auto factor = [](const auto& item) {
    item.lapack->geqrf(item.rows(), item.columns(), item.copied(0, 0), item.out(1));
  };
  const std::vector<Tensor> results = map_matrices(
      "geqrf", input, {{{rows, columns}, input.dtype()}, {{std::min(rows, columns)}, input.dtype()}}, factor);
  return {results[0], results[1]};
}

Tensor native::linalg_householder_product(const Tensor& vectors, const Tensor& scales) {
  const auto [left, right] = compact_reflections("linalg_householder_product", vectors, scales);
  WEFT_CHECK(vectors.size(-2) >= vectors.size(-1), "linalg_householder_product: shape ", vectors.sizes(),
             " has more columns than rows");
  return linalg::identities(vectors, vectors.size(-2), vectors.size(-1)) -
         left.matmul(right.slice(-1, 0, vectors.size(-1)));
}

Tensor native::orgqr(const Tensor& vectors, const Tensor& scales) {
  return weft::linalg_householder_product(vectors, scales);
}

Tensor native::ormqr(const Tensor& vectors, const Tensor& scales, const Tensor& other, bool left, bool transpose) {
  linalg::check_matrices("ormqr", other);
  if (!left) return vectors.ormqr(scales, other.mT(), true, !transpose).mT();
  const auto [v, rest] = compact_reflections("ormqr", vectors, scales);
  WEFT_CHECK(other.size(-2) == v.size(-2), "ormqr: vectors of shape ", vectors.sizes(),
             " do not suit the other matrix");
  return other - (transpose ? rest.mT().matmul(v.mT().matmul(other)) : v.matmul(rest.matmul(other)));
}

}  // namespace weft
