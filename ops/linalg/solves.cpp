// Linear systems, inverses and determinants.
#include <limits>
#include <numeric>

#include "ops/linalg/matrices.hpp"
#include "weft/custom_function.hpp"

namespace weft {
namespace {

using linalg::diagonals;
using linalg::map_matrices;

// The two sides of AX = B, with one batch shape.
std::pair<Tensor, Tensor> lined_up(const char* op, const Tensor& a, const Tensor& b) {
  WEFT_CHECK(b.dim() >= 2 && b.size(-2) == a.size(-1), op, ": matrices of shape ", a.sizes(),
             " do not suit right-hand sides of shape ", b.sizes());
  WEFT_CHECK(a.dtype() == b.dtype(), op, ": the matrices are ", dtype_name(a.dtype()),
             ", but the right-hand sides are ", dtype_name(b.dtype()));
  linalg::check_matrices(op, b);
  const Shape batch = runtime::joint_shape(op, trace::to_shape(a.sizes().slice(0, a.dim() - 2)),
                                           trace::to_shape(b.sizes().slice(0, b.dim() - 2)));
  const auto expanded = [&](const Tensor& x) {
    Ints sizes = runtime::resolve(batch);
    sizes.push_back(x.size(-2));
    sizes.push_back(x.size(-1));
    return x.expand(sizes);
  };
  return {expanded(a), expanded(b)};
}

TensorSpec matrix_like(const Tensor& x) { return {.sizes = {x.size(-2), x.size(-1)}, .dtype = x.dtype()}; }

// Only the gradient reads `a`, whose factors and pivots are given. So no derivative factors it again.
Tensor solve_factored(const Tensor& a, const Tensor& factors, const Tensor& pivots, const Tensor& b, bool transposes) {
  const auto solve = [transposes](const auto& item) {
    item.lapack->getrs(transposes, item.rows(), item.columns(3), item.in(1), item.template in<int32_t>(2),
                       item.copied(3, 0));
  };
  const auto gradient = [transposes](TensorList gradients, TensorList saved) -> std::vector<Tensor> {
    const Tensor of_b = solve_factored(saved[0], saved[1], saved[2], gradients[0], !transposes);
    const Tensor of_a = -of_b.matmul(saved[4].mT());
    return {transposes ? of_a.mT() : of_a, Tensor(), Tensor(), of_b};
  };
  return map_matrices("linalg_solve", {a, factors, pivots, b}, {matrix_like(b)}, solve, gradient)[0];
}

// The solutions, and the status of each factorization.
detail::TwoTensors solve_matrices(const char* op, const Tensor& given_a, const Tensor& given_b, bool checks) {
  const auto [a, b] = lined_up(op, given_a, given_b);
  const auto [factors, pivots, status] = weft::linalg_lu_factor_ex(given_a.detach());
  if (checks) linalg::check_status(op, status, "is singular");
  return {solve_factored(a, factors.expand_as(a), pivots.expand_as(diagonals(a)), b, /*transposes=*/false), status};
}

detail::TwoTensors solve_any(const char* op, const Tensor& a, const Tensor& b, bool left, bool checks) {
  linalg::check_square(op, a);
  if (b.dim() == 1 || b.sizes() == a.sizes().slice(0, a.dim() - 1)) {
    WEFT_CHECK(left, op, ": vectors of shape ", b.sizes(), " can only be on the right of the matrices");
    const auto [columns, status] = solve_matrices(op, a, b.unsqueeze(-1), checks);
    return {columns.squeeze(-1), status};
  }
  linalg::check_matrices(op, b);
  if (left) return solve_matrices(op, a, b, checks);
  const auto [transposed, status] = solve_matrices(op, a.mT(), b.mT(), checks);
  return {transposed.mT(), status};
}

detail::TwoTensors inverses(const char* op, const Tensor& input, bool checks) {
  linalg::check_square(op, input);
  return solve_matrices(op, input, linalg::identities(input, input.size(-1), input.size(-1)), checks);
}

Tensor permutation_signs(const Tensor& pivots) {
  const Tensor swaps = (pivots != weft::arange(1, pivots.size(-1) + 1, pivots.options())).sum(-1);
  return 1 - (2 * swaps.remainder(2));
}

Tensor determinants(const Tensor& factors, const Tensor& pivots) {
  return diagonals(factors).prod(-1) * permutation_signs(pivots).to(factors.dtype());
}

// Its gradient is the matrix of cofactors, which a singular matrix has too. For one, a zero pivot becomes a tiny one,
// whose reciprocal in the inverse cancels it in the determinant.
struct Determinant : autograd::Function<Determinant> {
  static Tensor forward(autograd::AutogradContext* context, const Tensor& input) {
    const auto [factors, pivots, status] = weft::linalg_lu_factor_ex(input);
    context->save_for_backward({input, factors, pivots, status});
    return determinants(factors, pivots);
  }

  static autograd::variable_list backward(autograd::AutogradContext* context, autograd::variable_list gradients) {
    const autograd::variable_list saved = context->get_saved_variables();
    const Tensor& input = saved[0];
    const Tensor& factors = saved[1];
    const Tensor& pivots = saved[2];
    if (input.numel() == 0) return {weft::zeros_like(input)};
    // The tiny pivot would leave no digits in a second derivative.
    if (GradMode::is_enabled())
      linalg::check_status("linalg_det", saved[3], "is singular, so create_graph cannot be used");
    const Tensor is_zero = diagonals(factors) == 0;
    const Tensor least = diagonals(factors).abs().masked_fill(is_zero, 1).amin(-1, /*keepdim=*/true);
    const Tensor nudged = factors + weft::where(is_zero, least * linalg::epsilon_of(input), 0).diag_embed();
    const Tensor scale = GradMode::is_enabled() ? apply(input) : determinants(nudged, pivots);
    const Tensor identities = linalg::identities(input, input.size(-1), input.size(-1));
    return {(gradients[0] * scale).unsqueeze(-1).unsqueeze(-1) *
            solve_factored(input, nudged, pivots, identities, /*transposes=*/true)};
  }
};

}  // namespace

Tensor native::linalg_solve(const Tensor& a, const Tensor& b, bool left) {
  return std::get<0>(solve_any("linalg_solve", a, b, left, /*checks=*/true));
}

detail::TwoTensors native::linalg_solve_ex(const Tensor& a, const Tensor& b, bool left, bool check_errors) {
  return solve_any("linalg_solve_ex", a, b, left, check_errors);
}

Tensor native::linalg_solve_triangular(const Tensor& a, const Tensor& b, bool upper, bool left, bool unitriangular) {
  const char* const op = "linalg_solve_triangular";
  linalg::check_square(op, a);
  linalg::check_matrices(op, b);
  if (!left) return weft::linalg_solve_triangular(a.mT(), b.mT(), !upper, true, unitriangular).mT();
  const auto solve = [=](const auto& item) {
    item.lapack->trsm(upper, unitriangular, item.rows(), item.columns(1), item.in(0), item.copied(1, 0));
  };
  const auto gradient = [=](TensorList gradients, TensorList saved) -> std::vector<Tensor> {
    const Tensor of_b = weft::linalg_solve_triangular(saved[0].mT(), gradients[0], !upper, true, unitriangular);
    const Tensor of_a = -of_b.matmul(saved[2].mT());
    const int64_t gap = unitriangular ? 1 : 0;
    return {upper ? of_a.triu(gap) : of_a.tril(-gap), of_b};
  };
  const auto [triangles, sides] = lined_up(op, a, b);
  return map_matrices(op, {triangles, sides}, {matrix_like(b)}, solve, gradient)[0];
}

Tensor native::linalg_lu_solve(const Tensor& factors, const Tensor& pivots, const Tensor& b, bool left, bool adjoint) {
  linalg::check_square("linalg_lu_solve", factors);
  linalg::check_matrices("linalg_lu_solve", b);
  if (!left) return weft::linalg_lu_solve(factors, pivots, b.mT(), true, !adjoint).mT();
  const Tensor sides = lined_up("linalg_lu_solve", factors, b).second;
  const Tensor p = std::get<0>(weft::lu_unpack(factors, pivots));
  // Either way the lower triangle is solved first. The one that comes from L has ones on its diagonal.
  const Tensor triangles = adjoint ? factors.mT() : factors;
  const Tensor half = weft::linalg_solve_triangular(triangles, adjoint ? sides : p.mT().matmul(sides), /*upper=*/false,
                                                    /*left=*/true, /*unitriangular=*/!adjoint);
  const Tensor solved =
      weft::linalg_solve_triangular(triangles, half, /*upper=*/true, /*left=*/true, /*unitriangular=*/adjoint);
  return adjoint ? p.matmul(solved) : solved;
}

Tensor native::lu_solve(const Tensor& b, const Tensor& factors, const Tensor& pivots) {
  return weft::linalg_lu_solve(factors, pivots, b);
}

detail::TwoTensors native::triangular_solve(const Tensor& b, const Tensor& a, bool upper, bool transpose,
                                            bool unitriangular) {
  linalg::check_square("triangular_solve", a);
  const auto [triangles, sides] = lined_up("triangular_solve", a, b);
  return {weft::linalg_solve_triangular(transpose ? triangles.mT() : triangles, sides, upper != transpose,
                                        /*left=*/true, unitriangular),
          triangles.clone()};
}

Tensor native::linalg_tensorinv(const Tensor& input, int64_t leading) {
  WEFT_CHECK(leading > 0 && leading <= input.dim(), "linalg_tensorinv: shape ", input.sizes(), " has no first ",
             leading, " dims");
  const int64_t rows = trace::numel(input.sizes().slice(0, leading));
  WEFT_CHECK(rows == trace::numel(input.sizes().slice(leading)), "linalg_tensorinv: the first ", leading,
             " dims of shape ", input.sizes(), " must have as many elements as the others");
  Ints shape = trace::to_ints(input.sizes());
  std::ranges::rotate(shape, shape.begin() + leading);
  return input.reshape({rows, rows}).inverse().reshape(shape);
}

Tensor native::linalg_tensorsolve(const Tensor& a, const Tensor& b, OptionalIntArrayRef dims) {
  Ints last(dims ? dims->size() : 0);
  std::iota(last.begin(), last.end(), -std::ssize(last));
  const Tensor moved = last.empty() ? a : a.movedim(*dims, last);
  WEFT_CHECK(b.dim() <= a.dim() && trace::numel(moved.sizes().slice(b.dim())) == b.numel() &&
                 moved.sizes().slice(0, b.dim()) == b.sizes(),
             "linalg_tensorsolve: shape ", a.sizes(), " is no square system for shape ", b.sizes());
  return weft::linalg_solve(moved.reshape({b.numel(), b.numel()}), b.flatten()).reshape(moved.sizes().slice(b.dim()));
}

Tensor native::cholesky_solve(const Tensor& b, const Tensor& factor, bool upper) {
  linalg::check_square("cholesky_solve", factor);
  const auto [lower, sides] = lined_up("cholesky_solve", upper ? factor.mT() : factor, b);
  return weft::linalg_solve_triangular(lower.mT(), weft::linalg_solve_triangular(lower, sides, /*upper=*/false),
                                       /*upper=*/true);
}

Tensor native::cholesky_inverse(const Tensor& factor, bool upper) {
  linalg::check_square("cholesky_inverse", factor);
  linalg::check_status("cholesky_inverse", (diagonals(factor) == 0).any(-1), "is singular");
  return linalg::identities(factor, factor.size(-1), factor.size(-1)).cholesky_solve(factor, upper);
}

Tensor native::linalg_inv(const Tensor& input) { return std::get<0>(inverses("linalg_inv", input, /*checks=*/true)); }

detail::TwoTensors native::linalg_inv_ex(const Tensor& input, bool check_errors) {
  return inverses("linalg_inv_ex", input, check_errors);
}

Tensor native::inverse(const Tensor& input) { return weft::linalg_inv(input); }

Tensor native::linalg_det(const Tensor& input) {
  linalg::check_square("linalg_det", input);
  return Determinant::apply(input);
}

Tensor native::det(const Tensor& input) { return weft::linalg_det(input); }

detail::TwoTensors native::linalg_slogdet(const Tensor& input) {
  linalg::check_square("linalg_slogdet", input);
  const auto [factors, pivots, status] = weft::linalg_lu_factor_ex(input);
  const Tensor diagonal = diagonals(factors);
  return {diagonal.detach().sign().prod(-1) * permutation_signs(pivots).to(input.dtype()),
          diagonal.abs().log().sum(-1)};
}

detail::TwoTensors native::slogdet(const Tensor& input) { return weft::linalg_slogdet(input); }

Tensor native::logdet(const Tensor& input) {
  const auto [sign, logarithm] = weft::linalg_slogdet(input);
  return logarithm.masked_fill(sign < 0, std::numeric_limits<double>::quiet_NaN());
}

}  // namespace weft
