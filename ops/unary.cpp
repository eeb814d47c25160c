// Pointwise ops of one tensor.
#include <limits>

#include "autograd/vjp.hpp"
#include "ops/complex_arithmetic.hpp"
#include "ops/elementwise.hpp"
#include "ops/native.hpp"

namespace weft {
namespace {

using ad::Vjp;
using ad::VjpContext;
using runtime::elementwise;
using runtime::Promotion;

// The table's names are literals, so they end in a null.
const char* name_of(ScalarOp op) { return info(op).name.data(); }

Tensor primitive(ScalarOp op, Promotion promotion, const Tensor& input) {
  return elementwise(name_of(op), promotion, [op](const Variable& x) { return pointwise(op, x); }, input);
}

Tensor real_or_complex(ScalarOp op, const Tensor& input) {
  const auto formula = [op](const Variable& x) {
    return isComplexType(x.dtype()) ? runtime::complex_function(op, x) : pointwise(op, x);
  };
  return elementwise(name_of(op), Promotion::to_float_or_complex, formula, input);
}

// A complex number passes if either part does.
Tensor tested(const char* op, const Tensor& input, Variable (*test)(const Variable&)) {
  const auto formula = [test](const Variable& x) {
    return isComplexType(x.dtype()) ? runtime::either_part(x, test) : test(x);
  };
  return elementwise(op, Promotion::to_float_or_complex, formula, input);
}

Tensor rounded(ScalarOp op, const Tensor& input) {
  const auto formula = [op](const Variable& x) { return isFloatingType(x.dtype()) ? pointwise(op, x) : x; };
  return elementwise(name_of(op), Promotion::not_bool, formula, input);
}

// The VJP reuses the result, so it needs no division.
constexpr Vjp kRsqrt{.saved = {.operands = 0, .result = true}, .apply = [](const VjpContext& at) -> ad::Gradients {
                       return at.gradient * -0.5 * (at.result * at.result * at.result);
                     }};

Variable magnitude_against_infinity(ScalarOp comparison, const Variable& x) {
  return pointwise(comparison, pointwise(ScalarOp::abs, x.detached()),
                   ad::constant(x.dtype(), std::numeric_limits<double>::infinity()));
}

}  // namespace

Tensor native::neg(const Tensor& input) {
  return primitive(ScalarOp::neg, input.is_complex() ? Promotion::with_complex : Promotion::not_bool, input);
}
Tensor native::abs(const Tensor& input) {
  if (input.is_complex())
    return runtime::TensorImpl::make(runtime::magnitude(read(input)), runtime::memory_order(input));
  return primitive(ScalarOp::abs, Promotion::not_bool, input);
}
Tensor native::sqrt(const Tensor& input) { return real_or_complex(ScalarOp::sqrt, input); }
Tensor native::exp(const Tensor& input) { return real_or_complex(ScalarOp::exp, input); }
Tensor native::expm1(const Tensor& input) { return primitive(ScalarOp::expm1, Promotion::to_float, input); }
Tensor native::log(const Tensor& input) { return real_or_complex(ScalarOp::log, input); }
Tensor native::log1p(const Tensor& input) { return primitive(ScalarOp::log1p, Promotion::to_float, input); }
Tensor native::sin(const Tensor& input) { return real_or_complex(ScalarOp::sin, input); }
Tensor native::cos(const Tensor& input) { return real_or_complex(ScalarOp::cos, input); }
Tensor native::tanh(const Tensor& input) { return primitive(ScalarOp::tanh, Promotion::to_float, input); }
Tensor native::sigmoid(const Tensor& input) { return primitive(ScalarOp::sigmoid, Promotion::to_float, input); }
Tensor native::erf(const Tensor& input) { return primitive(ScalarOp::erf, Promotion::to_float, input); }
Tensor native::floor(const Tensor& input) { return rounded(ScalarOp::floor, input); }
Tensor native::ceil(const Tensor& input) { return rounded(ScalarOp::ceil, input); }
Tensor native::round(const Tensor& input) { return rounded(ScalarOp::round, input); }
Tensor native::trunc(const Tensor& input) { return rounded(ScalarOp::trunc, input); }

Tensor native::sign(const Tensor& input) {
  return elementwise(
      "sign", Promotion::any, [](const Variable& x) { return ad::with_zero_gradient(ad::sign(x), x); }, input);
}

Tensor native::reciprocal(const Tensor& input) {
  if (input.is_complex()) return weft::div(1, input);
  return elementwise("reciprocal", Promotion::to_float, [](const Variable& x) { return 1 / x; }, input);
}

Tensor native::square(const Tensor& input) { return input.pow(2); }

Tensor native::rsqrt(const Tensor& input) {
  const auto formula = [](const Variable& x) {
    return with_vjp(kRsqrt, 1 / pointwise(ScalarOp::sqrt, x.detached()), x);
  };
  return elementwise("rsqrt", Promotion::to_float, formula, input);
}

Tensor native::frac(const Tensor& input) {
  const auto formula = [](const Variable& x) { return x - pointwise(ScalarOp::trunc, x.detached()); };
  return elementwise("frac", Promotion::only_float, formula, input);
}

Tensor native::isnan(const Tensor& input) {
  if (input.is_complex()) return tested("isnan", input, ad::is_nan);
  return elementwise("isnan", Promotion::any, [](const Variable& x) { return is_nan(x); }, input);
}

Tensor native::isinf(const Tensor& input) {
  return tested("isinf", input, [](const Variable& x) { return magnitude_against_infinity(ScalarOp::eq, x); });
}

Tensor native::isfinite(const Tensor& input) {
  if (input.is_complex()) return input.isnan().logical_or(input.isinf()).logical_not();
  const auto formula = [](const Variable& x) { return magnitude_against_infinity(ScalarOp::lt, x); };
  return elementwise("isfinite", Promotion::to_float, formula, input);
}

Tensor native::logical_not(const Tensor& input) {
  return elementwise("logical_not", Promotion::any, [](const Variable& x) { return x == zero_like(x); }, input);
}

Tensor native::bitwise_not(const Tensor& input) {
  if (input.dtype() == kBool) return input.logical_not();
  return elementwise("bitwise_not", Promotion::only_integer, [](const Variable& x) { return ~x; }, input);
}

}  // namespace weft
