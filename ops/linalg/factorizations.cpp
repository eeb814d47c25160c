// The LU, Cholesky and QR factorizations, and their gradients.
#include <numeric>

#include "ops/linalg/matrices.hpp"

namespace weft {
namespace {

using linalg::Item;
using linalg::map_matrices;

// X times the inverse of the transpose of an upper triangle.
Tensor over_transposed(const Tensor& x, const Tensor& upper) {
  return weft::linalg_solve_triangular(upper.mT(), x, /*upper=*/false, /*left=*/false);
}

// The symmetric matrix that has this one's lower triangle.
Tensor mirrored(const Tensor& x) { return x.tril() + x.tril(-1).mT(); }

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
  const Tensor upper = saved[1].mT();
  const Tensor inner = mirrored(upper.matmul(gradients[0])) * 0.5;
  return {over_transposed(weft::linalg_solve_triangular(upper, inner, /*upper=*/true), upper)};
}

// The columns of a wide matrix beyond its square part are just Q times those of R.
std::vector<Tensor> qr_gradient(TensorList gradients, TensorList saved) {
  const Tensor& q = saved[1];
  const int64_t size = q.size(-1);
  WEFT_CHECK(size <= saved[0].size(-1), "linalg_qr: the complete factors of a tall matrix have no gradient");
  const Tensor r = saved[2].slice(-1, 0, size);
  const Tensor beside = gradients[1].slice(-1, size);
  const Tensor q_gradient = gradients[0] + saved[0].slice(-1, size).matmul(beside.mT());
  const Tensor inner = mirrored(r.matmul(gradients[1].slice(-1, 0, size).mT()) - q_gradient.mT().matmul(q));
  return {weft::cat({over_transposed(q_gradient + q.matmul(inner), r), q.matmul(beside)}, -1)};
}

template <class T>
void factor_qr(const Item<T>& item) {
  const int rows = item.rows();
  const int columns = item.columns();
  const int reflections = std::min(rows, columns);
  const int width = static_cast<int>(item.out(0).size() / rows);
  std::vector<T> packed(item.in(0).begin(), item.in(0).end());
  std::vector<T> scales(reflections);
  int status = item.lapack->geqrf(item.kLayout, rows, columns, packed.data(), columns, scales.data());
  for (int64_t row = 0; row < rows; ++row) {
    const T* const source = &packed[row * columns];
    std::copy_n(source, reflections, &item.out(0)[row * width]);
    if (row < reflections) std::copy(source + row, source + columns, &item.out(1)[(row * columns) + row]);
  }
  if (status == 0)
    status = item.lapack->orgqr(item.kLayout, rows, width, reflections, item.out(0).data(), width, scales.data());
  if (status != 0) {
    item.fill_with_nan(0);
    item.fill_with_nan(1);
  }
}

template <class T>
void permute_by_pivots(const Item<T>& item) {
  std::vector<int64_t> order(item.rows());
  std::iota(order.begin(), order.end(), 0);
  size_t row = 0;
  for (const int32_t pivot : item.template in<int32_t>(1)) {
    WEFT_CHECK(pivot >= 1 && pivot <= item.rows(), "a pivot is ", pivot, ", but there are ", item.rows(), " rows");
    std::swap(order[row++], order[pivot - 1]);
  }
  for (row = 0; row < order.size(); ++row) item.out(0)[(order[row] * order.size()) + row] = 1;
}

}  // namespace

detail::ThreeTensors native::linalg_lu_factor_ex(const Tensor& input) {
  const char* const op = "linalg_lu_factor";
  linalg::check_matrices(op, input);
  const int64_t rows = input.size(-2);
  const int64_t columns = input.size(-1);
  const auto factor = [](const auto& item) {
    item.template out<int32_t>(2)[0] = item.lapack->getrf(item.kLayout, item.rows(), item.columns(), item.copied(0, 0),
                                                          item.columns(), item.template out<int32_t>(1).data());
  };
  const std::vector<Tensor> results =
      map_matrices(op, input, {{{rows, columns}, input.dtype()}, {{std::min(rows, columns)}, kInt32}, {{}, kInt32}},
                   factor, lu_gradient);
  return {results[0], results[1], results[2]};
}

detail::TwoTensors native::linalg_lu_factor(const Tensor& input) {
  const auto [factors, pivots, status] = weft::linalg_lu_factor_ex(input);
  linalg::check_status("linalg_lu_factor", status, "is singular");
  return {factors, pivots};
}

detail::ThreeTensors native::linalg_lu(const Tensor& input) {
  const auto [factors, pivots, status] = weft::linalg_lu_factor_ex(input);
  return weft::lu_unpack(factors, pivots);
}

detail::ThreeTensors native::lu_unpack(const Tensor& factors, const Tensor& pivots) {
  const char* const op = "lu_unpack";
  linalg::check_matrices(op, factors);
  WEFT_CHECK(pivots.dtype() == kInt32 && pivots.sizes() == linalg::diagonals(factors).sizes(), op,
             ": factors of shape ", factors.sizes(), " do not suit ", dtype_name(pivots.dtype()), " pivots of shape ",
             pivots.sizes());
  const int64_t rows = factors.size(-2);
  const int64_t size = pivots.size(-1);
  const Tensor p = size == 0 ? linalg::identities(factors, rows, rows)
                             : map_matrices(op, {factors.detach(), pivots}, {{{rows, rows}, factors.dtype()}},
                                            [](const auto& item) { permute_by_pivots(item); })[0];
  return {p, factors.slice(-1, 0, size).tril(-1) + linalg::identities(factors, rows, size),
          factors.slice(-2, 0, size).triu()};
}

detail::TwoTensors native::linalg_cholesky_ex(const Tensor& input, bool upper) {
  const char* const op = "linalg_cholesky";
  linalg::check_square(op, input);
  const auto factor = [](const auto& item) {
    const int size = item.rows();
    auto* const lower = item.copied(0, 0);
    int32_t& status = item.template out<int32_t>(1)[0];
    status = item.lapack->potrf(item.kLayout, 'L', size, lower, size);
    for (int64_t row = 0; row < size; ++row) {
      std::fill(lower + (row * size) + row + 1, lower + ((row + 1) * size), 0);
      // OpenBLAS does not report a NaN, as the reference LAPACK does.
      if (status == 0 && std::isnan(lower[(row * size) + row])) status = static_cast<int32_t>(row + 1);
    }
  };
  const std::vector<Tensor> results =
      map_matrices(op, upper ? input.mT() : input, {{{input.size(-1), input.size(-1)}, input.dtype()}, {{}, kInt32}},
                   factor, cholesky_gradient);
  return {upper ? results[0].mT() : results[0], results[1]};
}

Tensor native::linalg_cholesky(const Tensor& input, bool upper) {
  const auto [factor, status] = weft::linalg_cholesky_ex(input, upper);
  linalg::check_status("linalg_cholesky", status, "is not positive-definite");
  return factor;
}

Tensor native::cholesky(const Tensor& input, bool upper) { return weft::linalg_cholesky(input, upper); }

detail::TwoTensors native::linalg_qr(const Tensor& input, std::string_view mode) {
  const char* const op = "linalg_qr";
  linalg::check_matrices(op, input);
  WEFT_CHECK(mode == "reduced" || mode == "complete" || mode == "r", op, ": there is no mode \"", mode, '"');
  const int64_t rows = input.size(-2);
  const int64_t columns = input.size(-1);
  const int64_t width = mode == "complete" ? rows : std::min(rows, columns);
  const std::vector<Tensor> results = map_matrices(
      op, input, {{{rows, width}, input.dtype()}, {{width, columns}, input.dtype()}},
      [](const auto& item) { factor_qr(item); }, qr_gradient);
  if (mode == "r") return {weft::empty({0}, input.options()), results[1]};
  return {columns == 0 ? linalg::identities(input, rows, width).clone() : results[0], results[1]};
}

detail::TwoTensors native::qr(const Tensor& input, bool some) {
  return weft::linalg_qr(input, some ? "reduced" : "complete");
}

}  // namespace weft
