// Pointwise arithmetic on two or more operands.
#include <bit>
#include <climits>
#include <cmath>

#include "autograd/vjp.hpp"
#include "ops/complex_arithmetic.hpp"
#include "ops/elementwise.hpp"
#include "ops/native.hpp"

namespace weft {
namespace {

using ad::constant;
using runtime::Elementwise;
using runtime::elementwise;
using runtime::product;
using runtime::Promotion;
using runtime::quotient;

bool is_bool(const Operand& operand) {
  return operand.tensor() != nullptr ? operand.tensor()->defined() && operand.tensor()->dtype() == kBool
                                     : operand.number_type() == kBool;
}

// Multiplies by `alpha`, unless that is the default of 1, which should cost no op.
Variable scaled(const char* op, const Elementwise& common, Variable value, const Scalar& factor) {
  WEFT_CHECK(isDifferentiableType(common.dtype()) || !factor.isFloatingPoint(), op, ": the factor ", factor,
             " is a float, but the tensors are ", dtype_name(common.dtype()));
  if (!factor.isFloatingPoint() && factor.toLong() == 1) return value;
  return product(common(factor), value);
}

Tensor add_or_subtract(ScalarOp op, const Operand& input, const Operand& other, const Scalar& alpha) {
  const char* const name = info(op).name.data();
  const Elementwise common(name, Promotion::with_complex, {&input, &other});
  return common.finish(pointwise(op, common(input), scaled(name, common, common(other), alpha)));
}

// Exponentiation by squaring, for an exponent of up to `bits` bits.
Variable integer_power(const Variable& base, const Variable& exponent, int bits) {
  const Variable one = constant(base.dtype(), 1);
  Variable result = one;
  Variable power = base;
  for (int bit = 0; bit < bits; ++bit) {
    const Variable is_set = (exponent & constant(base.dtype(), std::ldexp(1, bit))) != zero_like(base);
    result = select(is_set, result * power, result);
    power = power * power;
  }
  return zero_where((exponent < zero_like(base)) & (pointwise(ScalarOp::abs, base) != one), result);
}

int exponent_bits(const Operand& exponent, ScalarType dtype) {
  if (exponent.tensor() == nullptr) return static_cast<int>(std::bit_width(exponent.scalar().to<uint64_t>()));
  return (static_cast<int>(elementSize(dtype)) * CHAR_BIT) - (dtype == kUInt8 ? 0 : 1);
}

Variable special_power(const Variable& base, double exponent);

// The VJP of x^(kHalves / 2). Differentiating the decomposition would overflow sooner: the gradient of 1 / (x * x) goes
// through x^4.
template <int kHalves>
constexpr ad::Vjp kPower{.saved = {.operands = 1},
                         .apply = [](const ad::VjpContext& at) -> ad::Gradients {
                           constexpr double kExponent = kHalves / 2.0;
                           const Variable& base = at.saved[0];
                           Variable lower = special_power(base, kExponent - 1);
                           if (!lower) lower = special_power(base, kExponent) / base;
                           return at.gradient * (lower * kExponent);
                         },
                         .name = "PowBackward0"};

// Powers that are cheaper and more exact as multiplications, divisions or square roots. PyTorch special-cases the same
// exponents. Returns null for any other.
Variable special_power(const Variable& base, double exponent) {
  const Variable x = base.detached();
  if (exponent == 1) return with_vjp(kPower<2>, x, base);
  if (exponent == 2) return with_vjp(kPower<4>, x * x, base);
  if (exponent == 3) return with_vjp(kPower<6>, x * x * x, base);
  if (!isFloatingType(x.dtype())) return {};
  if (exponent == 0) return with_zero_gradient(expand(constant(x.dtype(), 1), x.shape()), base.grad_node);
  if (exponent == 0.5) return with_vjp(kPower<1>, pointwise(ScalarOp::sqrt, x), base);
  if (exponent == -0.5) return with_vjp(kPower<-1>, 1 / pointwise(ScalarOp::sqrt, x), base);
  if (exponent == -1) return with_vjp(kPower<-2>, 1 / x, base);
  if (exponent == -2) return with_vjp(kPower<-4>, 1 / (x * x), base);
  return {};
}

Tensor complex_power(const Tensor& z, double exponent) {
  if (exponent == 0) return z.masked_fill(weft::full_like(z, true, kBool), 1);
  if (exponent == 1) return z.clone();
  if (exponent == 2 || exponent == 3) return z.mul(complex_power(z, exponent - 1));
  const Tensor is_zero = z.eq(0);
  return z.masked_fill(is_zero, 1).log().mul(exponent).exp().masked_fill(is_zero, std::pow(0, exponent));
}

}  // namespace

Tensor native::add(const Operand& input, const Operand& other, const Scalar& alpha) {
  return add_or_subtract(ScalarOp::add, input, other, alpha);
}

Tensor native::sub(const Operand& input, const Operand& other, const Scalar& alpha) {
  WEFT_CHECK(!is_bool(input) && !is_bool(other), "sub: bool operands are not supported; use logical_not");
  return add_or_subtract(ScalarOp::sub, input, other, alpha);
}

Tensor native::mul(const Operand& input, const Operand& other) {
  runtime::check_can_save("mul", input.tensor(), other.tensor());
  return elementwise("mul", Promotion::with_complex, product, input, other);
}

Tensor native::div(const Operand& input, const Operand& other) {
  runtime::check_can_save("div", input.tensor(), other.tensor());
  return elementwise("div", Promotion::to_float_or_complex, quotient, input, other);
}

Tensor native::pow(const Operand& input, const Operand& exponent) {
  if (input.tensor() != nullptr && input.tensor()->defined() && input.tensor()->is_complex() &&
      exponent.tensor() == nullptr)
    return complex_power(*input.tensor(), exponent.scalar().toDouble());
  WEFT_CHECK(exponent.tensor() == nullptr || !exponent.tensor()->defined() || !exponent.tensor()->is_complex(),
             "pow: complex exponents are not supported");
  const Elementwise common("pow", Promotion::any, {&input, &exponent});
  const Variable base = common(input);
  const bool is_float = isFloatingType(common.dtype());
  if (exponent.tensor() == nullptr) {
    const double number = exponent.scalar().toDouble();
    WEFT_CHECK(is_float || number >= 0, "pow: integers cannot be raised to the negative power ", number);
    if (!is_float) runtime::check_fits("pow", exponent.scalar(), base.dtype());
    if (const Variable result = special_power(base, number)) return common.finish(result);
  }
  const Tensor result =
      common.finish(is_float ? pointwise(ScalarOp::pow, base, common(exponent))
                             : integer_power(base, common(exponent), exponent_bits(exponent, common.dtype())));
  return input.tensor() == nullptr ? runtime::as_row_major(result) : result;
}

Tensor native::atan2(const Tensor& input, const Tensor& other) {
  const auto formula = [](const Variable& y, const Variable& x) { return pointwise(ScalarOp::atan2, y, x); };
  return elementwise("atan2", Promotion::to_float, formula, input, other);
}

// Interpolates from the nearer end, so that weights of 0 and 1 give the ends exactly.
Tensor native::lerp(const Tensor& input, const Tensor& end, const Operand& weight) {
  WEFT_CHECK(input.is_floating_point() && end.dtype() == input.dtype(),
             "lerp: needs two tensors of one floating dtype, but got ", dtype_name(input.dtype()), " and ",
             dtype_name(end.dtype()));
  const auto formula = [](const Variable& from, const Variable& to, const Variable& w) {
    const Variable is_near_start = pointwise(ScalarOp::abs, w.detached()) < constant(w.dtype(), 0.5);
    return ad::select(is_near_start, from, to) + (ad::select(is_near_start, w, w - 1) * (to - from));
  };
  return elementwise("lerp", Promotion::any, formula, input, end, weight);
}

Tensor native::addcmul(const Tensor& input, const Tensor& tensor1, const Tensor& tensor2, const Scalar& value) {
  WEFT_CHECK(!is_bool(input) || !is_bool(tensor1) || !is_bool(tensor2), "addcmul: bool tensors are not supported");
  const auto formula = [&](const Variable& x, const Variable& a, const Variable& b) {
    return x + product(product(argument(value, x.dtype()), a), b);
  };
  return elementwise("addcmul", Promotion::with_complex, formula, input, tensor1, tensor2);
}

Tensor native::addcdiv(const Tensor& input, const Tensor& tensor1, const Tensor& tensor2, const Scalar& value) {
  WEFT_CHECK(!isIntegralType(tensor1.dtype(), true) || !isIntegralType(tensor2.dtype(), true),
             "addcdiv: integer division is not supported");
  const auto formula = [&](const Variable& x, const Variable& a, const Variable& b) {
    return x + quotient(product(argument(value, x.dtype()), a), b);
  };
  return elementwise("addcdiv", Promotion::with_complex, formula, input, tensor1, tensor2);
}

}  // namespace weft
