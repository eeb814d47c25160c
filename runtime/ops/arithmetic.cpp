// Pointwise arithmetic on two or more operands.
#include "runtime/ops/elementwise.hpp"
#include "weft/ops/pointwise.hpp"

namespace weft {
namespace {

using autograd::constant;
using runtime::Elementwise;
using runtime::elementwise;
using runtime::Promotion;
using runtime::ScalarOp;
using runtime::Variable;

bool is_bool(const Operand& operand) {
  return operand.tensor() != nullptr ? operand.tensor()->defined() && operand.tensor()->dtype() == kBool
                                     : operand.scalar().isBoolean();
}

// Most calls leave the factor at 1, and should not pay for it.
Variable scaled(const char* op, const Elementwise& common, const Variable& value, const Scalar& factor) {
  WEFT_CHECK(isDifferentiableType(common.dtype()) || !factor.isFloatingPoint(), op, ": the factor ", factor,
             " is a float, but the tensors are ", dtype_name(common.dtype()));
  return !factor.isFloatingPoint() && factor.toLong() == 1 ? value : common(factor) * value;
}

Tensor add_or_subtract(ScalarOp op, const Operand& input, const Operand& other, const Scalar& alpha) {
  const char* const name = info(op).name.data();
  const Elementwise common(name, Promotion::with_complex, {&input, &other});
  return common.finish(pointwise(op, common(input), scaled(name, common, common(other), alpha)));
}

// By squaring. The exponent's higher bits would only overflow a base other than 0, 1 or -1.
Variable integer_power(const Variable& base, const Variable& exponent) {
  constexpr int kExponentBits = 7;
  const Variable one = constant(base.dtype(), 1);
  Variable result = one;
  Variable power = base;
  for (int bit = 0; bit < kExponentBits; ++bit) {
    const Variable is_set = (exponent & constant(base.dtype(), 1 << bit)) != zero_like(base);
    result = select(is_set, result * power, result);
    power = power * power;
  }
  const Variable is_unit = pointwise(ScalarOp::abs, base) == one;
  return zero_where(
      ~is_unit & ((exponent < zero_like(base)) | ((base == zero_like(base)) & (exponent != zero_like(base)))), result);
}

// Exponents that are cheaper, and more exact, as other ops. PyTorch treats the same ones specially.
Variable special_power(const Variable& base, double exponent) {
  if (exponent == 1) return base;
  if (exponent == 2) return base * base;
  if (exponent == 3) return base * base * base;
  if (!isFloatingType(base.dtype())) return {};
  if (exponent == 0.5) return pointwise(ScalarOp::sqrt, base);
  if (exponent == -0.5) return 1 / pointwise(ScalarOp::sqrt, base);
  if (exponent == -1) return 1 / base;
  if (exponent == -2) return 1 / (base * base);
  return {};
}

Tensor extremum(const char* name, ScalarOp op, const Tensor& input, const Tensor& other) {
  return elementwise(
      name, Promotion::any, [op](const Variable& a, const Variable& b) { return pointwise(op, a, b); }, input, other);
}

}  // namespace

Tensor add(const Operand& input, const Operand& other, const Scalar& alpha) {
  return add_or_subtract(ScalarOp::add, input, other, alpha);
}

Tensor sub(const Operand& input, const Operand& other, const Scalar& alpha) {
  WEFT_CHECK(!is_bool(input) && !is_bool(other), "sub: bool operands are not supported; use logical_not");
  return add_or_subtract(ScalarOp::sub, input, other, alpha);
}

Tensor mul(const Operand& input, const Operand& other) {
  return elementwise("mul", Promotion::any, [](const Variable& a, const Variable& b) { return a * b; }, input, other);
}

Tensor div(const Operand& input, const Operand& other) {
  return elementwise(
      "div", Promotion::to_float, [](const Variable& a, const Variable& b) { return a / b; }, input, other);
}

Tensor pow(const Operand& input, const Operand& exponent) {
  const Elementwise common("pow", Promotion::any, {&input, &exponent});
  const Variable base = common(input);
  const bool is_float = isFloatingType(common.dtype());
  if (exponent.tensor() == nullptr) {
    const double number = exponent.scalar().toDouble();
    WEFT_CHECK(is_float || number >= 0, "pow: integers cannot be raised to the negative power ", number);
    if (const Variable result = special_power(base, number)) return common.finish(result);
  }
  return common.finish(is_float ? pointwise(ScalarOp::pow, base, common(exponent))
                                : integer_power(base, common(exponent)));
}

Tensor Tensor::add(const Operand& other, const Scalar& alpha) const { return weft::add(*this, other, alpha); }
Tensor Tensor::sub(const Operand& other, const Scalar& alpha) const { return weft::sub(*this, other, alpha); }
Tensor Tensor::mul(const Operand& other) const { return weft::mul(*this, other); }
Tensor Tensor::div(const Operand& other) const { return weft::div(*this, other); }
Tensor Tensor::pow(const Operand& exponent) const { return weft::pow(*this, exponent); }
Tensor Tensor::minimum(const Tensor& other) const { return extremum("minimum", ScalarOp::min, *this, other); }
Tensor Tensor::maximum(const Tensor& other) const { return extremum("maximum", ScalarOp::max, *this, other); }

// An element that equals a limit keeps its whole gradient, and NaN in either gives NaN.
Tensor Tensor::clamp(const optional<Scalar>& min, const optional<Scalar>& max) const {
  WEFT_CHECK(min || max, "clamp: at least one of min and max is needed");
  const Operand input(*this);
  const Operand low(min ? *min : Scalar(false));
  const Operand high(max ? *max : Scalar(false));
  const Elementwise common("clamp", Promotion::not_bool, {&input, &low, &high});
  Variable result = common(input);
  if (min)
    result = autograd::select(common(low) <= result, result, pointwise(ScalarOp::max, result.detached(), common(low)));
  if (max)
    result =
        autograd::select(result <= common(high), result, pointwise(ScalarOp::min, result.detached(), common(high)));
  return common.finish(result);
}

// Measured from the nearer end, so that weights of 0 and 1 are exact.
Tensor Tensor::lerp(const Tensor& end, const Operand& weight) const {
  WEFT_CHECK(is_floating_point() && end.dtype() == dtype(), "lerp: needs two tensors of one floating dtype, but got ",
             dtype_name(dtype()), " and ", dtype_name(end.dtype()));
  const auto formula = [](const Variable& from, const Variable& to, const Variable& w) {
    const Variable is_near_start = pointwise(ScalarOp::abs, w.detached()) < constant(w.dtype(), 0.5);
    return autograd::select(is_near_start, from, to) + (autograd::select(is_near_start, w, w - 1) * (to - from));
  };
  return elementwise("lerp", Promotion::any, formula, *this, end, weight);
}

Tensor Tensor::addcmul(const Tensor& tensor1, const Tensor& tensor2, const Scalar& value) const {
  const auto formula = [&](const Variable& x, const Variable& a, const Variable& b) {
    return x + (runtime::argument(value, x.dtype()) * a * b);
  };
  return elementwise("addcmul", Promotion::not_bool, formula, *this, tensor1, tensor2);
}

Tensor Tensor::addcdiv(const Tensor& tensor1, const Tensor& tensor2, const Scalar& value) const {
  WEFT_CHECK(tensor1.is_floating_point() || tensor2.is_floating_point(), "addcdiv: integer division is not supported");
  const auto formula = [&](const Variable& x, const Variable& a, const Variable& b) {
    return x + (runtime::argument(value, x.dtype()) * a / b);
  };
  return elementwise("addcdiv", Promotion::to_float, formula, *this, tensor1, tensor2);
}

}  // namespace weft
