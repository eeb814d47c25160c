// Variances, norms and logsumexp.
#include <algorithm>
#include <cmath>
#include <limits>

#include "autograd/vjp.hpp"
#include "ops/moments.hpp"
#include "ops/native.hpp"
#include "ops/reductions.hpp"

namespace weft {
namespace {

using ad::constant;
using ad::Vjp;
using ad::VjpContext;
using runtime::read_floating;
using runtime::reduced_dims;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The gradient at zero is zero, as in PyTorch. Dividing by 1 there keeps the higher derivatives finite too.
constexpr Vjp kRoot{.saved = {.operands = 0, .result = true}, .apply = [](const VjpContext& at) -> ad::Gradients {
                      const Variable is_zero = at.result == zero_like(at.result);
                      const Variable one = constant(at.result.dtype(), 1);
                      return zero_where(is_zero, at.gradient / select(is_zero, one, at.result * 2));
                    }};

Variable root(const Variable& x) { return with_vjp(kRoot, pointwise(ScalarOp::sqrt, x.detached()), x); }

// x^exponent for x >= 0. As with root(), the gradient at zero is zero.
Variable power(const Variable& x, double exponent) {
  const Variable is_zero = x == zero_like(x);
  const Variable base = select(is_zero, constant(x.dtype(), 1), x);
  return select(is_zero, constant(x.dtype(), exponent > 0 ? 0 : kInfinity),
                pointwise(ScalarOp::pow, base, argument(exponent, x.dtype())));
}

Variable degrees_of_freedom(const trace::Size& count, double correction) {
  if (count.is_constant()) return argument(std::max(static_cast<double>(count.constant()) - correction, 0.0), kFloat64);
  const Variable rest = runtime::size_argument(count, kFloat64) - argument(correction, kFloat64);
  return pointwise(ScalarOp::max, rest, zero_like(rest));
}

// The sums are in float64, as PyTorch's are, since a square may leave the range of float32 where the deviation does
// not.
runtime::Moments wide_moments(const Variable& values, DimSet dims, const Variable& count) {
  return runtime::moments_of(cast(values, kFloat64), dims, count);
}

// The operands are the values, their count and the degrees of freedom. The attribute is the dims.
ad::Gradients var_or_std_vjp(const VjpContext& at) {
  const Variable& values = at.saved[0];
  const Variable deviations = values - cast(wide_moments(values, at.attribute(), at.saved[1]).mean, values.dtype());
  const Variable share = at.gradient / cast(at.saved[2], values.dtype());
  if (!at.result) return deviations * (share * 2);
  // Where the standard deviation is zero, so is its gradient, as in PyTorch.
  const Variable is_zero = at.result == zero_like(at.result);
  return deviations / select(is_zero, constant(values.dtype(), 1), at.result) * zero_where(is_zero, share);
}

constexpr Vjp kVariance{.saved = {.operands = ad::SavedValues::kAll}, .apply = var_or_std_vjp, .name = "VarBackward0"};
constexpr Vjp kDeviation{
    .saved = {.operands = ad::SavedValues::kAll, .result = true}, .apply = var_or_std_vjp, .name = "StdBackward0"};

// The variance, or its root.
Tensor var_or_std(const char* op, bool is_root, const Tensor& input, IntArrayRef dims,
                  const optional<Scalar>& correction, bool keepdim) {
  const Variable x = read_floating(op, input, input.dtype());
  const DimSet set = reduced_dims(op, input, dims);
  const trace::Size elements = runtime::reduced_count(input, set);
  const Variable count = runtime::size_argument(elements, kFloat64);
  const Variable freedom = degrees_of_freedom(elements, correction.value_or(1).toDouble());
  const Variable variance = wide_moments(x.detached(), set, count).squared_deviations / freedom;
  const Variable value = cast(is_root ? pointwise(ScalarOp::sqrt, variance) : variance, x.dtype());
  const Variable result =
      with_vjp(is_root ? kDeviation : kVariance, value, {x, count, freedom}, static_cast<int32_t>(set));
  return wrap(cast(reshape(result, trace::reduced_shape(x.shape(), set, keepdim)), input.dtype()));
}

Variable vector_norm(const Variable& x, double p, DimSet dims, bool keepdim) {
  const auto total = [&](const Variable& terms) { return reduce(ScalarOp::add, terms, dims, keepdim); };
  if (p == 2) return root(total(x * x));
  if (p == 0) return ad::with_zero_gradient(total(cast(x != zero_like(x), x.dtype())), x);
  const Variable magnitude = pointwise(ScalarOp::abs, x);
  if (p == 1) return total(magnitude);
  if (std::isinf(p)) return reduce(p > 0 ? ScalarOp::max : ScalarOp::min, magnitude, dims, keepdim);
  return power(total(power(magnitude, p)), 1 / p);
}

}  // namespace

Tensor native::var(const Tensor& input, OptionalIntArrayRef dims, const optional<Scalar>& correction, bool keepdim) {
  return var_or_std("var", /*is_root=*/false, input, dims, correction, keepdim);
}

Tensor native::std(const Tensor& input, OptionalIntArrayRef dims, const optional<Scalar>& correction, bool keepdim) {
  return var_or_std("std", /*is_root=*/true, input, dims, correction, keepdim);
}

Tensor native::var(const Tensor& input, OptionalIntArrayRef dims, bool unbiased, bool keepdim) {
  return input.var(dims, Scalar(unbiased), keepdim);
}
Tensor native::var(const Tensor& input, bool unbiased) { return input.var(IntArrayRef(), unbiased); }
Tensor native::var(const Tensor& input, int dim) { return input.var(int64_t{dim}); }
Tensor native::var(const Tensor& input, int64_t dim) { return input.var(dim, true); }

Tensor native::std(const Tensor& input, OptionalIntArrayRef dims, bool unbiased, bool keepdim) {
  return input.std(dims, Scalar(unbiased), keepdim);
}
Tensor native::std(const Tensor& input, bool unbiased) { return input.std(IntArrayRef(), unbiased); }
Tensor native::std(const Tensor& input, int dim) { return input.std(int64_t{dim}); }
Tensor native::std(const Tensor& input, int64_t dim) { return input.std(dim, true); }

Tensor native::norm(const Tensor& input, const Scalar& p) { return input.norm(p, IntArrayRef()); }

Tensor native::norm(const Tensor& input, const optional<Scalar>& p, IntArrayRef dims, bool keepdim,
                    optional<ScalarType> dtype) {
  if (input.is_complex()) return input.to(dtype.value_or(input.dtype())).abs().norm(p, dims, keepdim);
  const ScalarType result = dtype.value_or(input.scalar_type());
  const double order = p.value_or(2).toDouble();
  const bool has_identity = order >= 0 && order != kInfinity;
  const DimSet set = reduced_dims("norm", input, dims);
  const Variable check = has_identity ? Variable() : runtime::check_not_empty("norm", input, set);
  return wrap(
      cast(runtime::under(check, vector_norm(read_floating("norm", input, result), order, set, keepdim)), result));
}

Tensor native::logsumexp(const Tensor& input, IntArrayRef dims, bool keepdim) {
  const ScalarType result = isIntegralType(input.dtype(), true) ? get_default_dtype() : input.dtype();
  const Variable x = read_floating("logsumexp", input, result);
  const DimSet set = reduced_dims("logsumexp", input, dims);
  const Variable largest = reduce(ScalarOp::max, x.detached(), set, true);
  const Variable shift = zero_where(pointwise(ScalarOp::abs, largest) == constant(x.dtype(), kInfinity), largest);
  const Variable total = reduce(ScalarOp::add, pointwise(ScalarOp::exp, x - shift), set, true);
  const Variable kept = cast(pointwise(ScalarOp::log, total) + shift, result);
  return wrap(ad::reshape(kept, trace::reduced_shape(shape_of(input), set, keepdim)));
}

}  // namespace weft
