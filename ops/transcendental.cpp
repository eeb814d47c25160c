// The functions of one tensor that have no primitive of their own, made from those that do.
#include <cmath>
#include <numbers>

#include "autograd/vjp.hpp"
#include "ops/elementwise.hpp"
#include "ops/native.hpp"

namespace weft {
namespace {

using ad::constant;
using ad::Vjp;
using ad::VjpContext;
using runtime::elementwise;
using runtime::Promotion;

// sqrt(1 - x²), factored to stay accurate near ±1.
Variable sqrt_one_minus_square(const Variable& x) { return pointwise(ScalarOp::sqrt, (1 - x) * (x + 1)); }

constexpr Vjp kTan{.saved = {.operands = 0, .result = true}, .apply = [](const VjpContext& at) -> ad::Gradients {
                     return at.gradient * ((at.result * at.result) + 1);
                   }};

constexpr Vjp kAsin{.saved = {.operands = 1}, .apply = [](const VjpContext& at) -> ad::Gradients {
                      return at.gradient / sqrt_one_minus_square(at.saved[0]);
                    }};

constexpr Vjp kAcos{.saved = {.operands = 1}, .apply = [](const VjpContext& at) -> ad::Gradients {
                      return -at.gradient / sqrt_one_minus_square(at.saved[0]);
                    }};

Variable hyperbolic_sine(const Variable& x);
Variable hyperbolic_cosine(const Variable& x);

constexpr Vjp kSinh{.saved = {.operands = 1}, .apply = [](const VjpContext& at) -> ad::Gradients {
                      return at.gradient * hyperbolic_cosine(at.saved[0]);
                    }};

constexpr Vjp kCosh{.saved = {.operands = 1}, .apply = [](const VjpContext& at) -> ad::Gradients {
                      return at.gradient * hyperbolic_sine(at.saved[0]);
                    }};

// sinh and cosh of x / 2. Both functions of x come from these, since exp(x) overflows a little before they do. expm1
// keeps the sine from cancelling near zero.
std::pair<Variable, Variable> hyperbolic_halves(const Variable& x) {
  const Variable up = pointwise(ScalarOp::expm1, x.detached() * 0.5);
  const Variable down = pointwise(ScalarOp::expm1, x.detached() * -0.5);
  return {(up - down) * 0.5, ((up + down) * 0.5) + 1};
}

Variable hyperbolic_sine(const Variable& x) {
  const auto [sine, cosine] = hyperbolic_halves(x);
  return with_vjp(kSinh, sine * 2 * cosine, x);
}

Variable hyperbolic_cosine(const Variable& x) {
  const Variable sine = hyperbolic_halves(x).first;
  return with_vjp(kCosh, (sine * 2 * sine) + 1, x);
}

// A power of the base gives a whole number exactly, as programs that take its floor expect. `power_of` takes a whole
// exponent.
template <class Power>
Tensor logarithm(const char* op, double base, const Power& power_of, const Tensor& input) {
  const auto formula = [&](const Variable& x) {
    const Variable estimate = pointwise(ScalarOp::log, x) * (1 / std::log(base));
    const Variable whole = pointwise(ScalarOp::round, estimate.detached());
    return ad::with_gradient_of(select(power_of(whole) == x, whole, estimate.detached()), estimate);
  };
  return elementwise(op, Promotion::to_float, formula, input);
}

// Built from its exponent bits, in two halves so that it may be subnormal. An exponent out of range gives any number.
Variable power_of_two(const Variable& exponent) {
  const ScalarType dtype = exponent.dtype();
  const bool is_single = dtype == kFloat32;
  const auto from_bits = [&](const Variable& part) {
    const Variable bits =
        cast((part + (is_single ? 127 : 1023)) * (is_single ? 0x1p23 : 0x1p52), is_single ? kInt32 : kInt64);
    return Variable(trace::bitcast(bits.value, dtype));
  };
  const Variable half = pointwise(ScalarOp::floor, exponent * 0.5);
  return from_bits(half) * from_bits(exponent - half);
}

// By float64's exp, whose error is far below float32's spacing.
Variable power_of_ten(const Variable& exponent) {
  if (exponent.dtype() == kFloat64) return pointwise(ScalarOp::pow, constant(kFloat64, 10), exponent);
  return cast(pointwise(ScalarOp::exp, cast(exponent, kFloat64) * std::numbers::ln10), kFloat32);
}

}  // namespace

Tensor native::log2(const Tensor& input) { return logarithm("log2", 2, power_of_two, input); }
Tensor native::log10(const Tensor& input) { return logarithm("log10", 10, power_of_ten, input); }

// Beyond its limits, the gradient is 0 if the input is clamped, and NaN if not. As in libtorch, a negative eps is none.
Tensor native::logit(const Tensor& input, optional<double> eps) {
  const bool clamps = eps && *eps >= 0;
  const auto formula = [&](const Variable& x) {
    const Variable low = argument(clamps ? *eps : 0, x.dtype());
    const Variable high = 1 - low;
    const Variable p = clamps ? select(x < low, low, select(high < x, high, x))
                              : x * select((x < low) | (high < x), constant(x.dtype(), NAN), constant(x.dtype(), 1));
    return pointwise(ScalarOp::log, p) - pointwise(ScalarOp::log1p, -p);
  };
  return elementwise("logit", Promotion::to_float, formula, input);
}

Tensor native::exp2(const Tensor& input) {
  const auto formula = [](const Variable& x) { return pointwise(ScalarOp::pow, constant(x.dtype(), 2), x); };
  return elementwise("exp2", Promotion::to_float, formula, input);
}

Tensor native::tan(const Tensor& input) {
  const auto formula = [](const Variable& x) {
    return with_vjp(kTan, pointwise(ScalarOp::sin, x.detached()) / pointwise(ScalarOp::cos, x.detached()), x);
  };
  return elementwise("tan", Promotion::to_float, formula, input);
}

Tensor native::asin(const Tensor& input) {
  const auto formula = [](const Variable& x) {
    return with_vjp(kAsin, pointwise(ScalarOp::atan2, x.detached(), sqrt_one_minus_square(x.detached())), x);
  };
  return elementwise("asin", Promotion::to_float, formula, input);
}

Tensor native::acos(const Tensor& input) {
  const auto formula = [](const Variable& x) {
    return with_vjp(kAcos, pointwise(ScalarOp::atan2, sqrt_one_minus_square(x.detached()), x.detached()), x);
  };
  return elementwise("acos", Promotion::to_float, formula, input);
}

Tensor native::atan(const Tensor& input) {
  const auto formula = [](const Variable& x) { return pointwise(ScalarOp::atan2, x, constant(x.dtype(), 1)); };
  return elementwise("atan", Promotion::to_float, formula, input);
}

Tensor native::sinh(const Tensor& input) { return elementwise("sinh", Promotion::to_float, hyperbolic_sine, input); }
Tensor native::cosh(const Tensor& input) { return elementwise("cosh", Promotion::to_float, hyperbolic_cosine, input); }

}  // namespace weft
