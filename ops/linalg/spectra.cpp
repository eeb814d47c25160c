// Singular values and eigenvalues, and what follows from them: pseudo-inverses, ranks and matrix norms.
#include <cmath>

#include "ops/linalg/matrices.hpp"
#include "weft/custom_function.hpp"

namespace weft {
namespace {

using linalg::map_matrices;

constexpr const char* kNoSpectrum = "made the iteration fail to converge";

bool needs_gradient(const Tensor& input) { return GradMode::is_enabled() && input.requires_grad(); }

// The terms for vectors that nothing reads are zero, even where repeated or zero values make their divisors zero.
Tensor over(const Tensor& terms, const Tensor& divisors) {
  return terms / weft::where((terms == 0) & (divisors == 0), 1, divisors);
}

Tensor skew(const Tensor& x) { return x - x.mT(); }
// Element (i, j) is values[j] - values[i], and 1 on the diagonal, where every dividend is zero.
Tensor gaps(const Tensor& values) {
  return (values.unsqueeze(-2) - values.unsqueeze(-1)) + weft::eye(values.size(-1), values.options());
}

// The vectors beyond the first min(rows, columns) are arbitrary, so they pass no gradient on.
std::vector<Tensor> svd_gradient(TensorList gradients, TensorList saved) {
  const Tensor& values = saved[2];
  const int64_t size = values.size(-1);
  const Tensor u = saved[1].slice(-1, 0, size);
  const Tensor v = saved[3].mT().slice(-1, 0, size);
  const Tensor of_u = gradients[0].slice(-1, 0, size);
  const Tensor of_v = gradients[2].mT().slice(-1, 0, size);
  const Tensor along_u = u.mT().matmul(of_u);
  const Tensor along_v = v.mT().matmul(of_v);
  const Tensor row = values.unsqueeze(-2);
  const Tensor inner = over(over((skew(along_u) * row) + (row.mT() * skew(along_v)), row + row.mT()), gaps(values));
  Tensor gradient = u.matmul(inner + gradients[1].diag_embed());
  if (u.size(-2) > size) gradient = gradient + over(of_u - u.matmul(along_u), row);
  gradient = gradient.matmul(v.mT());
  if (v.size(-2) > size) gradient = gradient + u.matmul(over(of_v - v.matmul(along_v), row).mT());
  return {gradient};
}

std::vector<Tensor> eigh_gradient(TensorList gradients, TensorList saved) {
  const Tensor& vectors = saved[2];
  const Tensor inner = over(skew(vectors.mT().matmul(gradients[1])) * 0.5, gaps(saved[1])) + gradients[0].diag_embed();
  return {vectors.matmul(inner).matmul(vectors.mT())};
}

// `job` is LAPACK's: 'A' for all the vectors, 'S' for the first ones, or 'N' for none.
detail::ThreeTensors decompose(const char* op, const Tensor& input, char job) {
  linalg::check_matrices(op, input);
  const int64_t rows = input.size(-2);
  const int64_t columns = input.size(-1);
  if (input.is_cuda() && rows < columns) {
    const auto [v, values, ut] = decompose(op, input.mT(), job);
    return {ut.mT(), values, v.mT()};
  }
  linalg::check_finite(op, input);
  const int64_t size = std::min(rows, columns);
  const int64_t fewest = job == 'N' ? 0 : size;
  const int64_t left = job == 'A' ? rows : fewest;
  const int64_t right = job == 'A' ? columns : fewest;
  const auto routine = [job](const auto& item) {
    item.lapack->gesvd(job, item.rows(), item.columns(), item.copied(0, 3), item.out(1), item.out(0), item.out(2),
                       item.status());
  };
  const ScalarType dtype = input.dtype();
  const std::vector<Tensor> results = map_matrices(
      op, input,
      {{{rows, left}, dtype}, {{size}, dtype}, {{right, columns}, dtype}, {{rows, columns}, dtype}, {{}, kInt32}},
      routine, svd_gradient);
  if (size == 0)
    return {linalg::identities(input, rows, left).clone(), results[1],
            linalg::identities(input, right, columns).clone()};
  linalg::check_status(op, results[4], kNoSpectrum);
  return {results[0], results[1], results[2]};
}

detail::TwoTensors diagonalize(const char* op, const Tensor& input, std::string_view triangle, bool has_vectors) {
  linalg::check_square(op, input);
  const bool is_upper = triangle == "U" || triangle == "u";
  WEFT_CHECK(is_upper || triangle == "L" || triangle == "l", op, R"(: the triangle is "L" or "U", and not ")", triangle,
             '"');
  const Tensor lower = is_upper ? input.mT() : input;
  linalg::check_finite(op, lower.detach().tril());
  const auto routine = [has_vectors](const auto& item) {
    item.lapack->syevd(has_vectors, item.rows(), item.copied(0, 1), item.out(0), item.status());
  };
  const int64_t size = input.size(-1);
  const std::vector<Tensor> results = map_matrices(
      op, lower, {{{size}, input.dtype()}, {{size, size}, input.dtype()}, {{}, kInt32}}, routine, eigh_gradient);
  linalg::check_status(op, results[2], kNoSpectrum);
  return {results[0], results[1]};
}

// The X of AX = B for complex matrices, by the real system of twice the size.
Tensor solve_complex(const Tensor& a, const Tensor& b) {
  const Tensor system =
      weft::cat({weft::cat({weft::real(a), -weft::imag(a)}, -1), weft::cat({weft::imag(a), weft::real(a)}, -1)}, -2);
  const Tensor parts = std::get<0>(weft::linalg_solve_ex(system, weft::cat({weft::real(b), weft::imag(b)}, -2)));
  return weft::complex(parts.slice(-2, 0, a.size(-1)), parts.slice(-2, a.size(-1)));
}

// cuSOLVER has had a routine for it only since CUDA 12.6, so it runs on the host.
struct Eigensystem : autograd::Function<Eigensystem> {
  static autograd::variable_list forward(autograd::AutogradContext* context, const Tensor& input) {
    const auto routine = []<class T>(const linalg::Item<T>& item) {
      kernels::host_lapack<T>().geev(item.rows(), item.copied(0, 3), item.out(0), item.out(1), item.out(2),
                                     item.status());
    };
    const TensorSpec list{.sizes = {input.size(-1)}, .dtype = input.dtype()};
    const TensorSpec matrix{.sizes = {input.size(-1), input.size(-1)}, .dtype = input.dtype()};
    const std::vector<Tensor> results =
        map_matrices("linalg_eig", input.cpu(), {list, list, matrix, matrix, {{}, kInt32}}, routine);
    linalg::check_status("linalg_eig", results[4], kNoSpectrum);
    const Tensor side = results[1].unsqueeze(-2);
    const Tensor& packed = results[2];
    const Tensor vectors = weft::complex(weft::where(side < 0, packed.roll(1, -1), packed),
                                         weft::where(side > 0, packed.roll(-1, -1), weft::where(side < 0, -packed, 0)));
    autograd::variable_list outputs{weft::complex(results[0], results[1]).to(input.device()),
                                    vectors.to(input.device())};
    context->save_for_backward(outputs);
    return outputs;
  }

  static autograd::variable_list backward(autograd::AutogradContext* context, autograd::variable_list gradients) {
    const trace::OpScope scope("linalg_eig");
    const autograd::variable_list saved = context->get_saved_variables();
    const Tensor adjoint = saved[1].mH();
    const Tensor along = adjoint.matmul(gradients[1]);
    // Each vector has length 1, so it cannot change along itself.
    const Tensor across = along - adjoint.matmul(saved[1] * weft::real(linalg::diagonals(along)).unsqueeze(-2));
    const Tensor is_diagonal = weft::eye(along.size(-1), along.options().dtype(kBool));
    const Tensor differences = (saved[0].unsqueeze(-2) - saved[0].unsqueeze(-1)).conj().masked_fill(is_diagonal, 1);
    const Tensor inner = weft::where(is_diagonal, gradients[0].unsqueeze(-2), over(across, differences));
    return {weft::real(solve_complex(adjoint, inner.matmul(adjoint)))};
  }
};

// A singular matrix has an infinite condition number.
Tensor condition_by_inverse(const Tensor& input, const auto& order) {
  linalg::check_square("linalg_cond", input);
  const auto [inverse, status] = weft::linalg_inv_ex(input);
  return (weft::linalg_matrix_norm(input, order) * weft::linalg_matrix_norm(inverse, order))
      .masked_fill(status != 0, INFINITY);
}

// The singular value of each matrix at or below which one counts as zero, in a last dim of 1.
Tensor cutoffs(const Tensor& input, const Tensor& values, const optional<Tensor>& atol, const optional<Tensor>& rtol) {
  const auto per_matrix = [&](const Tensor& tolerance) { return tolerance.detach().to(values.device()).unsqueeze(-1); };
  const Tensor absolute = runtime::is_given(atol) ? per_matrix(*atol) : values.new_zeros({1}, kFloat64);
  const double usual = linalg::epsilon_of(input) * static_cast<double>(std::max(input.size(-2), input.size(-1)));
  const Tensor relative = runtime::is_given(rtol) ? per_matrix(*rtol) : (absolute <= 0).to(kFloat64) * usual;
  return absolute.maximum(relative * values.slice(-1, 0, 1));
}

optional<Tensor> tolerance_of(optional<double> number) {
  return number ? optional(weft::scalar_tensor(*number, kFloat64)) : nullopt;
}

struct Tolerances {
  optional<Tensor> absolute;
  optional<Tensor> relative;
};

// Its own gradient stays finite where singular values repeat, as that of the singular vectors does not.
struct PseudoInverse : autograd::Function<PseudoInverse> {
  static Tensor forward(autograd::AutogradContext* context, const Tensor& input, const Tolerances& tolerances) {
    const auto [u, values, vt] = weft::linalg_svd(input, /*full_matrices=*/false);
    const Tensor reciprocals =
        weft::where(values > cutoffs(input, values, tolerances.absolute, tolerances.relative), values.reciprocal(), 0);
    Tensor result = (vt.mT() * reciprocals.unsqueeze(-2)).matmul(u.mT());
    context->save_for_backward({input, result});
    return result;
  }

  static autograd::variable_list backward(autograd::AutogradContext* context, autograd::variable_list gradients) {
    const trace::OpScope scope("linalg_pinv");
    const autograd::variable_list saved = context->get_saved_variables();
    const Tensor& p = saved[1];
    const Tensor g = gradients[0].mT();
    // Each product has the short side in it, so a tall matrix makes no square of its height.
    const bool is_wide = p.size(-2) > p.size(-1);
    const Tensor gradient = is_wide ? of_tall(saved[0].mT(), p.mT(), g.mT()).mT() : of_tall(saved[0], p, g);
    return {gradient, Tensor()};
  }

  // `g` is the transposed gradient of `p`, the pseudo-inverse of `a`.
  static Tensor of_tall(const Tensor& a, const Tensor& p, const Tensor& g) {
    const Tensor pg = p.matmul(g);
    const Tensor beyond_range = (g - a.matmul(pg)).matmul(p.matmul(p.mT()));
    return beyond_range + p.mT().matmul(pg - pg.matmul(p.matmul(a)) - pg.mT());
  }
};

// Applies `norm` to the matrices in `dims`, after moving those last.
Tensor matrix_norm_by(const Tensor& input, OptionalIntArrayRef dims, bool keepdim, const auto& norm) {
  const char* const op = "linalg_matrix_norm";
  if (!input.is_complex()) runtime::check_floating(op, input.dtype());
  const Ints given = dims ? Ints(dims->begin(), dims->end()) : Ints{-2, -1};
  WEFT_CHECK(input.dim() >= 2 && given.size() == 2, op, ": needs two dims, but got ", IntArrayRef(given), " of shape ",
             input.sizes());
  runtime::listed_dims(op, given, input.dim());
  const int64_t rows = runtime::existing_dim(op, given[0], input);
  const int64_t columns = runtime::existing_dim(op, given[1], input);
  const Tensor result = norm(input.movedim({rows, columns}, {-2, -1}));
  return keepdim ? result.unsqueeze(std::min(rows, columns)).unsqueeze(std::max(rows, columns)) : result;
}

}  // namespace

detail::ThreeTensors native::linalg_svd(const Tensor& input, bool full_matrices,
                                        optional<std::string_view> /*driver*/) {
  return decompose("linalg_svd", input, full_matrices ? 'A' : 'S');
}

detail::ThreeTensors native::svd(const Tensor& input, bool some, bool compute_uv) {
  const auto [u, values, vt] = weft::linalg_svd(input, !some || !compute_uv);
  if (!compute_uv) return {weft::zeros_like(u), values, weft::zeros_like(vt)};
  return {u, values, vt.mT()};
}

Tensor native::linalg_svdvals(const Tensor& input, optional<std::string_view> /*driver*/) {
  return std::get<1>(decompose("linalg_svdvals", input, needs_gradient(input) ? 'S' : 'N'));
}

detail::TwoTensors native::linalg_eigh(const Tensor& input, std::string_view triangle) {
  return diagonalize("linalg_eigh", input, triangle, /*has_vectors=*/true);
}

Tensor native::linalg_eigvalsh(const Tensor& input, std::string_view triangle) {
  return std::get<0>(diagonalize("linalg_eigvalsh", input, triangle, needs_gradient(input)));
}

detail::TwoTensors native::linalg_eig(const Tensor& input) {
  linalg::check_square("linalg_eig", input);
  linalg::check_finite("linalg_eig", input);
  const autograd::variable_list results = Eigensystem::apply(input);
  return {results[0], results[1]};
}

Tensor native::linalg_eigvals(const Tensor& input) { return std::get<0>(weft::linalg_eig(input)); }

Tensor native::linalg_pinv(const Tensor& input, const optional<Tensor>& atol, const optional<Tensor>& rtol,
                           bool hermitian) {
  linalg::check_matrices("linalg_pinv", input);
  return PseudoInverse::apply(hermitian ? linalg::mirrored(input) : input,
                              Tolerances{.absolute = atol, .relative = rtol});
}

Tensor native::linalg_pinv(const Tensor& input, optional<double> atol, optional<double> rtol, bool hermitian) {
  return weft::linalg_pinv(input, tolerance_of(atol), tolerance_of(rtol), hermitian);
}

Tensor native::linalg_pinv(const Tensor& input, double rcond, bool hermitian) {
  return weft::linalg_pinv(input, nullopt, tolerance_of(rcond), hermitian);
}

Tensor native::linalg_pinv(const Tensor& input, const Tensor& rcond, bool hermitian) {
  return weft::linalg_pinv(input, nullopt, rcond, hermitian);
}

Tensor native::pinverse(const Tensor& input, double rcond) { return weft::linalg_pinv(input, rcond); }

Tensor native::linalg_matrix_rank(const Tensor& input, const optional<Tensor>& atol, const optional<Tensor>& rtol,
                                  bool hermitian) {
  linalg::check_matrices("linalg_matrix_rank", input);
  const Tensor values = weft::linalg_svdvals((hermitian ? linalg::mirrored(input) : input).detach());
  return (values > cutoffs(input, values, atol, rtol)).sum(-1);
}

Tensor native::linalg_matrix_rank(const Tensor& input, optional<double> atol, optional<double> rtol, bool hermitian) {
  return weft::linalg_matrix_rank(input, tolerance_of(atol), tolerance_of(rtol), hermitian);
}

Tensor native::linalg_matrix_rank(const Tensor& input, double tolerance, bool hermitian) {
  return weft::linalg_matrix_rank(input, tolerance, 0.0, hermitian);
}

Tensor native::linalg_matrix_rank(const Tensor& input, const Tensor& tolerance, bool hermitian) {
  return weft::linalg_matrix_rank(input, tolerance, tolerance_of(0), hermitian);
}

detail::FourTensors native::linalg_lstsq(const Tensor& a, const Tensor& b, optional<double> rcond,
                                         optional<std::string_view> driver) {
  const std::string_view method = driver.value_or("gelsy");
  const bool has_values = method == "gelsd" || method == "gelss";
  WEFT_CHECK(has_values || method == "gels" || method == "gelsy", "linalg_lstsq: there is no driver \"", method, '"');
  linalg::check_matrices("linalg_lstsq", a);
  const bool is_vector = b.dim() == a.dim() - 1;
  WEFT_CHECK((is_vector || b.dim() == a.dim()) && b.size(a.dim() - 2) == a.size(-2) && a.dtype() == b.dtype(),
             "linalg_lstsq: ", dtype_name(a.dtype()), " matrices of shape ", a.sizes(), " do not suit ",
             dtype_name(b.dtype()), " right-hand sides of shape ", b.sizes());
  const Tensor sides = is_vector ? b.unsqueeze(-1) : b;
  const Tensor solution = weft::linalg_pinv(a, nullopt, rcond).matmul(sides);
  const Tensor rank = method == "gels" ? a.new_empty({0}, kInt64) : weft::linalg_matrix_rank(a, nullopt, rcond);
  const bool has_residuals = method != "gelsy" && a.size(-2) > a.size(-1) && (rank == a.size(-1)).all().item<bool>();
  return {is_vector ? solution.squeeze(-1) : solution,
          has_residuals ? (a.matmul(solution) - sides).square().sum(-2) : a.new_empty({0}), rank,
          has_values ? weft::linalg_svdvals(a.detach()) : a.new_empty({0})};
}

Tensor native::linalg_matrix_norm(const Tensor& input, const Scalar& order, OptionalIntArrayRef dims, bool keepdim,
                                  optional<ScalarType> dtype) {
  const double magnitude = std::abs(order.toDouble());
  WEFT_CHECK(magnitude == 1 || magnitude == 2 || std::isinf(magnitude), "linalg_matrix_norm: there is no order ",
             order);
  return matrix_norm_by(dtype ? input.to(*dtype) : input, dims, keepdim, [&](const Tensor& matrices) {
    const Tensor lengths =
        magnitude == 2 ? weft::linalg_svdvals(matrices) : matrices.abs().sum(magnitude == 1 ? -2 : -1);
    return order.toDouble() > 0 ? lengths.amax(-1) : lengths.amin(-1);
  });
}

Tensor native::linalg_matrix_norm(const Tensor& input, std::string_view order, OptionalIntArrayRef dims, bool keepdim,
                                  optional<ScalarType> dtype) {
  WEFT_CHECK(order == "fro" || order == "nuc", "linalg_matrix_norm: there is no order \"", order, '"');
  return matrix_norm_by(dtype ? input.to(*dtype) : input, dims, keepdim, [&](const Tensor& matrices) {
    return order == "fro" ? matrices.norm(2, {-2, -1}) : weft::linalg_svdvals(matrices).sum(-1);
  });
}

Tensor native::linalg_norm(const Tensor& input, const optional<Scalar>& order, OptionalIntArrayRef dims, bool keepdim,
                           optional<ScalarType> dtype) {
  if (dtype) return weft::linalg_norm(input.to(*dtype), order, dims, keepdim);
  const int64_t count = dims ? std::ssize(*dims) : input.dim();
  WEFT_CHECK(count == 1 || count == 2 || (!order && !dims), "linalg_norm: needs 1 or 2 dims, but got ", count);
  if (order && count == 2) return weft::linalg_matrix_norm(input, *order, dims, keepdim);
  return weft::linalg_vector_norm(input, order.value_or(2), dims, keepdim);
}

Tensor native::linalg_norm(const Tensor& input, std::string_view order, OptionalIntArrayRef dims, bool keepdim,
                           optional<ScalarType> dtype) {
  WEFT_CHECK(dims || input.dim() == 2, "linalg_norm: needs 2 dims, but the shape is ", input.sizes());
  return weft::linalg_matrix_norm(input, order, dims, keepdim, dtype);
}

Tensor native::linalg_cond(const Tensor& input, const optional<Scalar>& order) {
  if (order && std::abs(order->toDouble()) != 2) return condition_by_inverse(input, *order);
  const Tensor values = weft::linalg_svdvals(input);
  if (values.size(-1) == 0) return values.sum(-1);
  const Tensor largest = values.select(-1, 0);
  const Tensor smallest = values.select(-1, -1);
  return order && order->toDouble() < 0 ? smallest / largest : largest / smallest;
}

Tensor native::linalg_cond(const Tensor& input, std::string_view order) { return condition_by_inverse(input, order); }

Tensor native::frobenius_norm(const Tensor& input, IntArrayRef dims, bool keepdim) {
  return input.norm(2, dims, keepdim);
}

Tensor native::nuclear_norm(const Tensor& input, bool keepdim) {
  return weft::linalg_norm(input, "nuc", nullopt, keepdim);
}

Tensor native::nuclear_norm(const Tensor& input, IntArrayRef dims, bool keepdim) {
  return weft::linalg_matrix_norm(input, "nuc", dims, keepdim);
}

}  // namespace weft
