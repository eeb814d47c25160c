// The functions of one tensor that have no primitive of their own, made from those that do.
#include <cmath>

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

// A power of the base gives a whole number exactly, as programs that take its floor expect.
Tensor logarithm(const char* op, double base, const Tensor& input) {
  const auto formula = [base](const Variable& x) {
    const Variable estimate = pointwise(ScalarOp::log, x) * (1 / std::log(base));
    const Variable whole = pointwise(ScalarOp::round, estimate.detached());
    const Variable is_power = pointwise(ScalarOp::pow, constant(x.dtype(), base), whole) == x;
    return ad::with_gradient_of(select(is_power, whole, estimate.detached()), estimate);
  };
  return elementwise(op, Promotion::to_float, formula, input);
}

}  // namespace

Tensor native::log2(const Tensor& input) { return logarithm("log2", 2, input); }
Tensor native::log10(const Tensor& input) { return logarithm("log10", 10, input); }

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
