// Pointwise ops of one tensor.
#include <limits>

#include "autograd/vjp.hpp"
#include "ops/elementwise.hpp"

namespace weft {
namespace {

using ad::Vjp;
using ad::VjpContext;
using runtime::elementwise;
using runtime::Promotion;
using runtime::ScalarOp;
using runtime::Variable;

// The table's names are literals, so they end in a null.
const char* name_of(ScalarOp op) { return info(op).name.data(); }

Tensor primitive(ScalarOp op, Promotion promotion, const Tensor& input) {
  return elementwise(name_of(op), promotion, [op](const Variable& x) { return pointwise(op, x); }, input);
}

Tensor rounded(ScalarOp op, const Tensor& input) {
  const auto formula = [op](const Variable& x) { return isFloatingType(x.dtype()) ? pointwise(op, x) : x; };
  return elementwise(name_of(op), Promotion::not_bool, formula, input);
}

// With no division.
constexpr Vjp kRsqrt{.saved = {.operands = 0, .result = true}, .apply = [](const VjpContext& at) -> ad::Gradients {
                       return at.gradient * -0.5 * (at.result * at.result * at.result);
                     }};

Variable magnitude_against_infinity(ScalarOp comparison, const Variable& x) {
  return pointwise(comparison, pointwise(ScalarOp::abs, x.detached()),
                   ad::constant(x.dtype(), std::numeric_limits<double>::infinity()));
}

}  // namespace

Tensor Tensor::neg() const {
  return primitive(ScalarOp::neg, is_complex() ? Promotion::with_complex : Promotion::not_bool, *this);
}
Tensor Tensor::abs() const { return primitive(ScalarOp::abs, Promotion::not_bool, *this); }
Tensor Tensor::sqrt() const { return primitive(ScalarOp::sqrt, Promotion::to_float, *this); }
Tensor Tensor::exp() const { return primitive(ScalarOp::exp, Promotion::to_float, *this); }
Tensor Tensor::expm1() const { return primitive(ScalarOp::expm1, Promotion::to_float, *this); }
Tensor Tensor::log() const { return primitive(ScalarOp::log, Promotion::to_float, *this); }
Tensor Tensor::log1p() const { return primitive(ScalarOp::log1p, Promotion::to_float, *this); }
Tensor Tensor::sin() const { return primitive(ScalarOp::sin, Promotion::to_float, *this); }
Tensor Tensor::cos() const { return primitive(ScalarOp::cos, Promotion::to_float, *this); }
Tensor Tensor::tanh() const { return primitive(ScalarOp::tanh, Promotion::to_float, *this); }
Tensor Tensor::sigmoid() const { return primitive(ScalarOp::sigmoid, Promotion::to_float, *this); }
Tensor Tensor::erf() const { return primitive(ScalarOp::erf, Promotion::to_float, *this); }
Tensor Tensor::floor() const { return rounded(ScalarOp::floor, *this); }
Tensor Tensor::ceil() const { return rounded(ScalarOp::ceil, *this); }
Tensor Tensor::round() const { return rounded(ScalarOp::round, *this); }
Tensor Tensor::trunc() const { return rounded(ScalarOp::trunc, *this); }

Tensor Tensor::sign() const {
  return elementwise(
      "sign", Promotion::any, [](const Variable& x) { return ad::with_zero_gradient(ad::sign(x), x); }, *this);
}

Tensor Tensor::reciprocal() const {
  return elementwise("reciprocal", Promotion::to_float, [](const Variable& x) { return 1 / x; }, *this);
}

Tensor Tensor::square() const { return pow(2); }

Tensor Tensor::rsqrt() const {
  const auto formula = [](const Variable& x) {
    return with_vjp(kRsqrt, 1 / pointwise(ScalarOp::sqrt, x.detached()), x);
  };
  return elementwise("rsqrt", Promotion::to_float, formula, *this);
}

Tensor Tensor::frac() const {
  const auto formula = [](const Variable& x) { return x - pointwise(ScalarOp::trunc, x.detached()); };
  return elementwise("frac", Promotion::only_float, formula, *this);
}

Tensor Tensor::isnan() const {
  return elementwise("isnan", Promotion::any, [](const Variable& x) { return is_nan(x); }, *this);
}

Tensor Tensor::isinf() const {
  const auto formula = [](const Variable& x) { return magnitude_against_infinity(ScalarOp::eq, x); };
  return elementwise("isinf", Promotion::to_float, formula, *this);
}

Tensor Tensor::isfinite() const {
  const auto formula = [](const Variable& x) { return magnitude_against_infinity(ScalarOp::lt, x); };
  return elementwise("isfinite", Promotion::to_float, formula, *this);
}

Tensor Tensor::logical_not() const {
  return elementwise("logical_not", Promotion::any, [](const Variable& x) { return x == zero_like(x); }, *this);
}

Tensor Tensor::bitwise_not() const {
  if (dtype() == kBool) return logical_not();
  return elementwise("bitwise_not", Promotion::only_integer, [](const Variable& x) { return ~x; }, *this);
}

}  // namespace weft
