// Activation functions.
#include <numbers>

#include "autograd/vjp.hpp"
#include "ops/activations.hpp"
#include "ops/elementwise.hpp"
#include "ops/native.hpp"
#include "ops/views.hpp"

namespace weft {
namespace {

using ad::Vjp;
using ad::VjpContext;
using runtime::elementwise;
using runtime::Promotion;

constexpr double kInverseRootTwo = 1 / std::numbers::sqrt2;
constexpr double kNormalPeak = std::numbers::inv_sqrtpi * kInverseRootTwo;
constexpr double kGeluCubicTerm = 0.044715;

Variable normal_cdf(const Variable& x) { return (pointwise(ScalarOp::erf, x * kInverseRootTwo) + 1) * 0.5; }

Variable tanh_of_cubic(const Variable& x) {
  return pointwise(ScalarOp::tanh, (x + (x * x * x * kGeluCubicTerm)) * (2 * kNormalPeak));
}

// The VJP reads the result rather than the input, because the next layer stores the result anyway.
constexpr Vjp kRelu{.saved = {.operands = 0, .result = true}, .apply = [](const VjpContext& at) -> ad::Gradients {
                      return with_zero_curvature(at, zero_where(at.result <= zero_like(at.result), at.gradient));
                    }};

// These three VJPs save only the input. Differentiating their decompositions would save several intermediates.
constexpr Vjp kSilu{.saved = {.operands = 1}, .apply = [](const VjpContext& at) -> ad::Gradients {
                      const Variable& x = at.saved[0];
                      const Variable gate = pointwise(ScalarOp::sigmoid, x);
                      return at.gradient * gate * ((x * (1 - gate)) + 1);
                    }};

constexpr Vjp kGelu{.saved = {.operands = 1}, .apply = [](const VjpContext& at) -> ad::Gradients {
                      const Variable& x = at.saved[0];
                      const Variable density = pointwise(ScalarOp::exp, x * x * -0.5) * kNormalPeak;
                      return at.gradient * (normal_cdf(x) + (x * density));
                    }};

constexpr Vjp kTanhGelu{.saved = {.operands = 1}, .apply = [](const VjpContext& at) -> ad::Gradients {
                          const Variable& x = at.saved[0];
                          const Variable gate = tanh_of_cubic(x);
                          const Variable slope = ((x * x * (3 * kGeluCubicTerm)) + 1) * kNormalPeak;
                          return at.gradient * (((gate + 1) * 0.5) + (x * (1 - (gate * gate)) * slope));
                        }};

constexpr Vjp kLogSigmoid{.saved = {.operands = 1}, .apply = [](const VjpContext& at) -> ad::Gradients {
                            return at.gradient * pointwise(ScalarOp::sigmoid, -at.saved[0]);
                          }};

Variable held_within(const Variable& x, const Variable& low, const Variable& high) {
  return select(x <= low, low, select(high <= x, high, x));
}

Variable ramp(const Variable& x) {
  const Variable six = ad::constant(x.dtype(), 6);
  return held_within(x + 3, zero_like(x), six) / six;
}

constexpr Vjp kHardSigmoid{.saved = {.operands = 1}, .apply = [](const VjpContext& at) -> ad::Gradients {
                             const Variable is_on_ramp =
                                 pointwise(ScalarOp::abs, at.saved[0]) < ad::constant(at.gradient.dtype(), 3);
                             return with_zero_curvature(at, only_where(is_on_ramp, at.gradient * (1.0 / 6)));
                           }};

}  // namespace

Tensor native::relu(const Tensor& input) {
  const auto formula = [](const Variable& x) {
    return with_vjp(kRelu, pointwise(ScalarOp::max, x.detached(), zero_like(x)), x);
  };
  return elementwise("relu", Promotion::not_bool, formula, input);
}

Tensor native::silu(const Tensor& input) {
  const auto formula = [](const Variable& x) {
    return with_vjp(kSilu, x.detached() * pointwise(ScalarOp::sigmoid, x.detached()), x);
  };
  return elementwise("silu", Promotion::only_float, formula, input);
}

Tensor native::gelu(const Tensor& input, std::string_view approximate) {
  const bool is_exact = approximate == "none";
  WEFT_CHECK(is_exact || approximate == "tanh", "gelu: approximate must be none or tanh, but it is ", approximate);
  const auto formula = [is_exact](const Variable& x) {
    const Variable plain = x.detached();
    return is_exact ? with_vjp(kGelu, plain * normal_cdf(plain), x)
                    : with_vjp(kTanhGelu, plain * 0.5 * (tanh_of_cubic(plain) + 1), x);
  };
  return elementwise("gelu", Promotion::only_float, formula, input);
}

Tensor native::leaky_relu(const Tensor& input, const Scalar& negative_slope) {
  const auto formula = [&](const Variable& given) {
    const Variable x = piecewise_linear_input(given);
    return select(zero_like(x) < x, x, x * argument(negative_slope, x.dtype()));
  };
  return elementwise("leaky_relu", Promotion::only_float, formula, input);
}

namespace {

// Here and in softplus, the branch not taken is fed zeros: were it to overflow, its gradient would be 0 * inf.
Tensor scaled_elu(const char* op, const Tensor& input, const Scalar& alpha, const Scalar& scale,
                  const Scalar& input_scale) {
  const auto formula = [&](const Variable& x) {
    const Variable is_low = ~(zero_like(x) < x);  // NaN takes this branch, so its gradient is NaN.
    const Variable curve = pointwise(ScalarOp::expm1, only_where(is_low, x) * argument(input_scale, x.dtype()));
    return select(is_low, curve * argument(alpha, x.dtype()), x) * argument(scale, x.dtype());
  };
  return elementwise(op, Promotion::only_float, formula, input);
}

Tensor bounded(const char* op, const Tensor& input, const Scalar& min_val, const Scalar& max_val) {
  // clamp() knows which limits an integer dtype can meet.
  if (isIntegralType(input.dtype(), /*includeBool=*/false)) return input.clamp(min_val.toLong(), max_val.toLong());
  const auto formula = [&](const Variable& x) {
    return held_within(piecewise_linear_input(x), argument(min_val, x.dtype()), argument(max_val, x.dtype()));
  };
  return elementwise(op, Promotion::not_bool, formula, input);
}

}  // namespace

Tensor native::elu(const Tensor& input, const Scalar& alpha, const Scalar& scale, const Scalar& input_scale) {
  return scaled_elu("elu", input, alpha, scale, input_scale);
}

Tensor native::softplus(const Tensor& input, const Scalar& beta, const Scalar& threshold) {
  const auto formula = [&](const Variable& x) {
    const Variable sharpness = argument(beta, x.dtype());
    const Variable scaled = x * sharpness;
    const Variable is_linear = argument(threshold, x.dtype()) < scaled;
    const Variable growth = pointwise(ScalarOp::exp, zero_where(is_linear, scaled));
    return select(is_linear, x, pointwise(ScalarOp::log1p, growth) / sharpness);
  };
  return elementwise("softplus", Promotion::only_float, formula, input);
}

Tensor native::selu(const Tensor& input) {
  constexpr double kAlpha = 1.6732632423543772;
  constexpr double kScale = 1.0507009873554805;
  return scaled_elu("selu", input, kAlpha, kScale, 1);
}

Tensor native::celu(const Tensor& input, const Scalar& alpha) {
  WEFT_CHECK(alpha.toDouble() != 0, "celu: alpha must not be 0");
  return scaled_elu("celu", input, alpha, 1, 1 / alpha.toDouble());
}

Tensor native::hardshrink(const Tensor& input, const Scalar& lambda) {
  const auto formula = [&](const Variable& x) {
    return zero_where(pointwise(ScalarOp::abs, x.detached()) <= cast(argument(lambda, input.dtype()), x.dtype()),
                      piecewise_linear_input(x));
  };
  return elementwise("hardshrink", Promotion::only_float, formula, input);
}

Tensor native::softshrink(const Tensor& input, const Scalar& lambda) {
  WEFT_CHECK(lambda.toDouble() >= 0, "softshrink: lambda must be at least 0, but it is ", lambda);
  const auto formula = [&](const Variable& x) {
    const Variable limit = argument(lambda, x.dtype());
    const Variable moved = piecewise_linear_input(x) - select(x < zero_like(x), -limit, limit);
    return zero_where(pointwise(ScalarOp::abs, x.detached()) <= limit, moved);
  };
  return elementwise("softshrink", Promotion::only_float, formula, input);
}

Tensor native::threshold(const Tensor& input, const Scalar& limit, const Scalar& value) {
  runtime::check_fits("threshold", value, input.dtype());
  const auto formula = [&](const Variable& x) {
    return select(x <= argument(limit, x.dtype()), argument(value, x.dtype()), piecewise_linear_input(x));
  };
  return elementwise("threshold", Promotion::not_bool, formula, input);
}

Tensor native::mish(const Tensor& input) {
  const auto formula = [](const Variable& x) { return x * pointwise(ScalarOp::tanh, -runtime::log_of_sigmoid(-x)); };
  return elementwise("mish", Promotion::only_float, formula, input);
}

Variable runtime::log_of_sigmoid(const Variable& x) {
  const Variable plain = x.detached();
  const Variable tail = pointwise(ScalarOp::log1p, pointwise(ScalarOp::exp, -pointwise(ScalarOp::abs, plain)));
  return with_vjp(kLogSigmoid, pointwise(ScalarOp::min, plain, zero_like(x)) - tail, x);
}

Tensor native::log_sigmoid(const Tensor& input) {
  return runtime::as_row_major(elementwise("log_sigmoid", Promotion::only_float, runtime::log_of_sigmoid, input));
}

Tensor native::hardtanh(const Tensor& input, const Scalar& min_val, const Scalar& max_val) {
  return bounded("hardtanh", input, min_val, max_val);
}

Tensor native::relu6(const Tensor& input) { return bounded("relu6", input, 0, 6); }

Tensor native::hardsigmoid(const Tensor& input) {
  const auto formula = [](const Variable& x) { return with_vjp(kHardSigmoid, ramp(x.detached()), x); };
  return elementwise("hardsigmoid", Promotion::only_float, formula, input);
}

Tensor native::hardswish(const Tensor& input) {
  return elementwise("hardswish", Promotion::only_float, [](const Variable& x) { return x * ramp(x); }, input);
}

Tensor native::prelu(const Tensor& input, const Tensor& weight) {
  const int64_t channels = input.dim() >= 2 ? input.size(1) : 1;
  WEFT_CHECK(weight.dim() <= 1 && (weight.numel() == 1 || weight.numel() == channels), "prelu: an input of shape ",
             input.sizes(), " needs one slope or ", channels, ", but the weight has shape ", weight.sizes());
  trace::Ints lined_up(input.dim(), 1);
  if (input.dim() >= 2) lined_up[1] = weight.numel();
  // Selects the slope and then multiplies. Selecting between two products could give a gradient of 0 * inf.
  const auto formula = [](const Variable& x, const Variable& slope) {
    return x * select(zero_like(x) < x, ad::constant(x.dtype(), 1), slope);
  };
  return elementwise("prelu", Promotion::only_float, formula, input, weight.reshape(lined_up));
}

Tensor native::glu(const Tensor& input, int64_t dim) {
  const int at = runtime::existing_dim("glu", dim, input);
  const trace::Size& extent = shape_of(input)[at];
  const trace::Size half = floor_div(extent, 2);
  WEFT_CHECK(runtime::may_equal(extent, half * 2), "glu: dim ", dim, " of shape ", input.sizes(), " cannot be halved");
  const Variable check = runtime::check_equal("glu", "a dim of size {1} cannot be halved", extent, half * 2);
  const std::vector<Tensor> halves = runtime::split_at(runtime::relabelled(input, at, half * 2, check), at, half);
  const auto formula = [](const Variable& a, const Variable& b) { return a * pointwise(ScalarOp::sigmoid, b); };
  return elementwise("glu", Promotion::only_float, formula, halves[0], halves[1]);
}

}  // namespace weft
