// Division that rounds, and its remainders.
#include "autograd/vjp.hpp"
#include "ops/elementwise.hpp"
#include "ops/native.hpp"
#include "runtime/evaluation/value_range.hpp"
#include "runtime/tensor/value_checks.hpp"

namespace weft {
namespace {

using ad::constant;
using runtime::Elementwise;
using runtime::Promotion;

// Checks for integer division by zero. `elements` is the divisor, ready to broadcast.
trace::Status check_divisor(const char* op, const Operand& divisor, const Variable& elements, ScalarType dtype) {
  if (divisor.tensor() == nullptr) {
    WEFT_CHECK(runtime::bits_of(divisor.scalar(), dtype) != 0, op, ": integer division by zero");
    return nullptr;
  }
  const Variable own = read(*divisor.tensor());
  const trace::ValueRange range = runtime::proved_range(cast(own, dtype).value);
  if (range.lowest > 0 || range.highest < 0) return nullptr;
  return runtime::check_none(elements == zero_like(elements), {.op = op, .text = "integer division by zero"});
}

// The operands are rounded to their common dtype first, because the result is discontinuous in them.
template <class Formula>
Tensor checked_division(const char* op, const Formula& formula, const Operand& dividend, const Operand& divisor) {
  const Elementwise common(op, Promotion::not_bool, {&dividend, &divisor});
  Variable by = common.rounded(divisor);
  if (!isFloatingType(common.dtype())) by = runtime::depending_on(by, check_divisor(op, divisor, by, common.dtype()));
  return common.finish(formula(common.rounded(dividend), by, common.dtype()));
}

// Whether truncation, which left `rest`, rounded the quotient up.
Variable was_rounded_up(const Variable& rest, const Variable& divisor) {
  const Variable zero = zero_like(rest);
  return (rest != zero) & pointwise(ScalarOp::bit_xor, rest < zero, divisor < zero);
}

// As in PyTorch, a 16-bit quotient is rounded before it is truncated.
Variable truncated_quotient(const Variable& a, const Variable& b, ScalarType dtype) {
  return isFloatingType(dtype) ? pointwise(ScalarOp::trunc, cast(cast(a / b, dtype), a.dtype())) : a / b;
}

// For floats, the quotient is derived from the exact remainder. floor(a / b) would be too high by one wherever a / b
// rounds up to an integer.
Variable floored_quotient(const Variable& a, const Variable& b) {
  const Variable rest = pointwise(ScalarOp::rem, a, b);
  const Variable excess = cast(was_rounded_up(rest, b), a.dtype());
  if (!isFloatingType(a.dtype())) return (a / b) - excess;
  const Variable quotient = pointwise(ScalarOp::round, ((a - rest) / b) - excess);
  const Variable zero = zero_like(a);
  const Variable signed_zero = (a / b) * constant(a.dtype(), 0);
  return select(b == zero, a / b, select(quotient == zero, signed_zero, quotient));
}

}  // namespace

Tensor native::div(const Operand& input, const Operand& other, optional<std::string_view> rounding_mode) {
  if (!rounding_mode) return weft::div(input, other);
  WEFT_CHECK(rounding_mode == "trunc" || rounding_mode == "floor",
             "div: the rounding mode must be trunc or floor, but it is ", *rounding_mode);
  const bool is_floored = rounding_mode == "floor";
  const auto formula = [is_floored](const Variable& a, const Variable& b, ScalarType dtype) {
    const Variable quotient = is_floored ? floored_quotient(a.detached(), b.detached())
                                         : truncated_quotient(a.detached(), b.detached(), dtype);
    return ad::with_zero_gradient(ad::with_zero_gradient(quotient, a), b);
  };
  return checked_division("div", formula, input, other);
}

Tensor native::floor_divide(const Tensor& input, const Operand& other) { return input.div(other, "floor"); }

Tensor native::remainder(const Operand& input, const Operand& other) {
  const auto formula = [](const Variable& a, const Variable& b, ScalarType /*dtype*/) {
    const Variable rest = pointwise(ScalarOp::rem, a, b);
    return select(was_rounded_up(rest, b), rest + b, rest);
  };
  return checked_division("remainder", formula, input, other);
}

Tensor native::fmod(const Tensor& input, const Operand& other) {
  const auto formula = [](const Variable& a, const Variable& b, ScalarType /*dtype*/) {
    return pointwise(ScalarOp::rem, a, b);
  };
  return checked_division("fmod", formula, input, other);
}

}  // namespace weft
