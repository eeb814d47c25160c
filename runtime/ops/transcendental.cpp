// The functions of one tensor that have no primitive of their own, made from those that do.
#include <cmath>

#include "autograd/rules.hpp"
#include "runtime/ops/elementwise.hpp"
#include "runtime/ops/gradients.hpp"

namespace weft {
namespace {

using autograd::Application;
using autograd::CompositeRule;
using autograd::constant;
using runtime::elementwise;
using runtime::Promotion;
using runtime::ScalarOp;
using runtime::Traced;

// The other leg of a right triangle whose hypotenuse is 1.
Traced other_leg(const Traced& x) { return pointwise(ScalarOp::sqrt, (1 - x) * (x + 1)); }

constexpr CompositeRule kTan{.saved = {.operands = 0, .result = true}, .gradient = [](const Application& at) {
                               return at.gradient * ((at.result * at.result) + 1);
                             }};

constexpr CompositeRule kAsin{.saved = {.operands = 1},
                              .gradient = [](const Application& at) { return at.gradient / other_leg(at.saved[0]); }};

constexpr CompositeRule kAcos{.saved = {.operands = 1},
                              .gradient = [](const Application& at) { return -at.gradient / other_leg(at.saved[0]); }};

Traced hyperbolic_sine(const Traced& x);
Traced hyperbolic_cosine(const Traced& x);

constexpr CompositeRule kSinh{.saved = {.operands = 1}, .gradient = [](const Application& at) {
                                return at.gradient * hyperbolic_cosine(at.saved[0]);
                              }};

constexpr CompositeRule kCosh{.saved = {.operands = 1}, .gradient = [](const Application& at) {
                                return at.gradient * hyperbolic_sine(at.saved[0]);
                              }};

// sinh and cosh of x / 2. Both functions of x come from these, since exp(x) overflows a little before they do. expm1
// keeps the sine from cancelling near zero.
std::pair<Traced, Traced> hyperbolic_halves(const Traced& x) {
  const Traced up = pointwise(ScalarOp::expm1, x.detached() * 0.5);
  const Traced down = pointwise(ScalarOp::expm1, x.detached() * -0.5);
  return {(up - down) * 0.5, ((up + down) * 0.5) + 1};
}

Traced hyperbolic_sine(const Traced& x) {
  const auto [sine, cosine] = hyperbolic_halves(x);
  return with_rule(kSinh, sine * 2 * cosine, x);
}

Traced hyperbolic_cosine(const Traced& x) {
  const Traced sine = hyperbolic_halves(x).first;
  return with_rule(kCosh, (sine * 2 * sine) + 1, x);
}

// A power of the base gives a whole number exactly, as programs that take its floor expect.
Tensor logarithm(const char* op, double base, const Tensor& input) {
  const auto formula = [base](const Traced& x) {
    const Traced estimate = pointwise(ScalarOp::log, x) * (1 / std::log(base));
    const Traced whole = pointwise(ScalarOp::round, estimate.detached());
    const Traced is_power = pointwise(ScalarOp::pow, constant(x.dtype(), base), whole) == x;
    return runtime::with_gradient_of(select(is_power, whole, estimate.detached()), estimate);
  };
  return elementwise(op, Promotion::to_float, formula, input);
}

}  // namespace

Tensor Tensor::log2() const { return logarithm("log2", 2, *this); }
Tensor Tensor::log10() const { return logarithm("log10", 10, *this); }

Tensor Tensor::exp2() const {
  const auto formula = [](const Traced& x) { return pointwise(ScalarOp::pow, constant(x.dtype(), 2), x); };
  return elementwise("exp2", Promotion::to_float, formula, *this);
}

Tensor Tensor::tan() const {
  const auto formula = [](const Traced& x) {
    return with_rule(kTan, pointwise(ScalarOp::sin, x.detached()) / pointwise(ScalarOp::cos, x.detached()), x);
  };
  return elementwise("tan", Promotion::to_float, formula, *this);
}

Tensor Tensor::asin() const {
  const auto formula = [](const Traced& x) {
    return with_rule(kAsin, pointwise(ScalarOp::atan2, x.detached(), other_leg(x.detached())), x);
  };
  return elementwise("asin", Promotion::to_float, formula, *this);
}

Tensor Tensor::acos() const {
  const auto formula = [](const Traced& x) {
    return with_rule(kAcos, pointwise(ScalarOp::atan2, other_leg(x.detached()), x.detached()), x);
  };
  return elementwise("acos", Promotion::to_float, formula, *this);
}

Tensor Tensor::atan() const {
  const auto formula = [](const Traced& x) { return pointwise(ScalarOp::atan2, x, constant(x.dtype(), 1)); };
  return elementwise("atan", Promotion::to_float, formula, *this);
}

Tensor Tensor::sinh() const { return elementwise("sinh", Promotion::to_float, hyperbolic_sine, *this); }
Tensor Tensor::cosh() const { return elementwise("cosh", Promotion::to_float, hyperbolic_cosine, *this); }

}  // namespace weft
