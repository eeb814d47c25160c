// Comparisons, logic, and ops that take masks.
#include <limits>

#include "ops/complex_arithmetic.hpp"
#include "ops/elementwise.hpp"
#include "ops/native.hpp"
#include "runtime/settings/cause.hpp"

namespace weft {
namespace {

using runtime::Elementwise;
using runtime::elementwise;
using runtime::Promotion;

Tensor compare(const char* name, ScalarOp op, const Operand& left, const Operand& right) {
  const bool is_order = op == ScalarOp::lt || op == ScalarOp::le;
  const Elementwise common(name, is_order ? Promotion::any : Promotion::with_complex, {&left, &right});
  // A number beyond a narrow integer's range must not wrap.
  const auto side = [&](const Operand& operand) {
    return isFloatingType(common.dtype()) ? common.rounded(operand) : common(operand);
  };
  return common.finish(runtime::compared(op, side(left), side(right)));
}

Tensor logical(const char* name, ScalarOp op, const Tensor& left, const Tensor& right) {
  const auto formula = [op](const Variable& a, const Variable& b) {
    return pointwise(op, cast(a, kBool), cast(b, kBool));
  };
  return elementwise(name, Promotion::any, formula, left.to(kBool), right.to(kBool));
}

Tensor bitwise(const char* name, ScalarOp op, const Operand& left, const Operand& right) {
  const Elementwise common(name, Promotion::only_integer, {&left, &right});
  const auto side = [&](const Operand& operand) {
    if (common.dtype() != kBool) return common(operand);
    return operand.tensor() != nullptr ? common.fitted(*operand.tensor()) : cast(common(operand), kBool);
  };
  return common.finish(pointwise(op, side(left), side(right)));
}

void check_mask(const char* op, const Tensor& mask) {
  WEFT_CHECK(mask.dtype() == kBool, op, ": the mask must be bool, but it is ", dtype_name(mask.dtype()));
}

}  // namespace

Tensor native::eq(const Tensor& input, const Operand& other) { return compare("eq", ScalarOp::eq, input, other); }
Tensor native::ne(const Tensor& input, const Operand& other) { return compare("ne", ScalarOp::ne, input, other); }
Tensor native::lt(const Tensor& input, const Operand& other) { return compare("lt", ScalarOp::lt, input, other); }
Tensor native::le(const Tensor& input, const Operand& other) { return compare("le", ScalarOp::le, input, other); }
Tensor native::gt(const Tensor& input, const Operand& other) { return compare("gt", ScalarOp::lt, other, input); }
Tensor native::ge(const Tensor& input, const Operand& other) { return compare("ge", ScalarOp::le, other, input); }
Tensor native::logical_and(const Tensor& input, const Tensor& other) {
  return logical("logical_and", ScalarOp::bit_and, input, other);
}
Tensor native::logical_or(const Tensor& input, const Tensor& other) {
  return logical("logical_or", ScalarOp::bit_or, input, other);
}
Tensor native::logical_xor(const Tensor& input, const Tensor& other) {
  return logical("logical_xor", ScalarOp::bit_xor, input, other);
}
Tensor native::bitwise_and(const Operand& input, const Operand& other) {
  return bitwise("bitwise_and", ScalarOp::bit_and, input, other);
}
Tensor native::bitwise_or(const Operand& input, const Operand& other) {
  return bitwise("bitwise_or", ScalarOp::bit_or, input, other);
}
Tensor native::bitwise_xor(const Operand& input, const Operand& other) {
  return bitwise("bitwise_xor", ScalarOp::bit_xor, input, other);
}

Tensor native::where(const Tensor& condition, const Operand& input, const Operand& other) {
  if (condition.dtype() != kUInt8) check_mask("where", condition);
  const Elementwise common("where", Promotion::with_complex, {&input, &other}, &condition);
  return common.finish(select(cast(common.fitted(condition), kBool), common(input), common(other)));
}

Tensor Tensor::where(const Tensor& condition, const Operand& other) const {
  return weft::where(condition, *this, other);
}

Tensor native::masked_fill(const Tensor& input, const Tensor& mask, const Operand& value) {
  check_mask("masked_fill", mask);
  const Operand elements(input);
  const Elementwise common("masked_fill", Promotion::with_complex, {&elements}, &mask);
  const Variable filler = runtime::fill_value("masked_fill", value, input);
  return runtime::as_row_major(common.finish(ad::select(common.fitted(mask), filler, common.fitted(input))));
}

bool Tensor::equal(const Tensor& other) const {
  const runtime::Cause cause("equal()");
  return runtime::resolve(shape_of(*this)) == runtime::resolve(shape_of(other)) && !ne(other).any().item<bool>();
}

Tensor native::isclose(const Tensor& input, const Tensor& other, double rtol, double atol, bool equal_nan) {
  WEFT_CHECK(input.dtype() == other.dtype(), "isclose: the dtypes ", dtype_name(input.dtype()), " and ",
             dtype_name(other.dtype()), " differ");
  WEFT_CHECK(rtol >= 0 && atol >= 0, "isclose: the tolerances must not be negative");
  const auto formula = [&](const Variable& a, const Variable& b) {
    const bool is_complex = isComplexType(a.dtype());
    const auto size_of = [&](const Variable& x) {
      return is_complex ? runtime::magnitude(x) : pointwise(ScalarOp::abs, x);
    };
    const auto has_nan = [&](const Variable& x) {
      return is_complex ? runtime::either_part(x, ad::is_nan) : is_nan(x);
    };
    const Variable error = size_of(a - b);
    const Variable allowed = argument(atol, error.dtype()) + (argument(rtol, error.dtype()) * size_of(b));
    const Variable is_finite = error < ad::constant(error.dtype(), std::numeric_limits<double>::infinity());
    const Variable is_close = runtime::compared(ScalarOp::eq, a, b) | (is_finite & (error <= allowed));
    return equal_nan ? is_close | (has_nan(a) & has_nan(b)) : is_close;
  };
  return elementwise("isclose", Promotion::to_float_or_complex, formula, input.detach(), other.detach());
}

bool Tensor::allclose(const Tensor& other, double rtol, double atol, bool equal_nan) const {
  const runtime::Cause cause("allclose()");
  return isclose(other, rtol, atol, equal_nan).all().item<bool>();
}

}  // namespace weft
