// Shifts, and the ops on the bits of floats.
#include <climits>

#include "autograd/vjp.hpp"
#include "ops/elementwise.hpp"
#include "ops/native.hpp"

namespace weft {
namespace {

using ad::constant;
using runtime::Elementwise;
using runtime::Promotion;

// 2 to the power of `count`, which has this many bits. Each bit picks a factor.
Variable power_by_bits(const Variable& count, int bits, ScalarType dtype) {
  double base = 2;
  Variable power = constant(dtype, 1);
  for (int bit = 0; bit < bits; ++bit, base *= base) {
    const Variable is_set = (count & constant(count.dtype(), 1 << bit)) != zero_like(count);
    power = power * select(is_set, constant(dtype, base), constant(dtype, 1));
  }
  return power;
}

// As in libtorch, a count that is negative, or not below the width, shifts every bit out.
Tensor shifted_bits(const char* op, bool is_left, const Operand& input, const Operand& other) {
  const Elementwise common(op, Promotion::only_integer, {&input, &other});
  WEFT_CHECK(common.dtype() != kBool, op, ": bool tensors are not supported");
  const Variable x = common.rounded(input);
  const Variable count = common.rounded(other);
  const auto width = static_cast<double>(CHAR_BIT * elementSize(common.dtype()));
  const bool is_wide = x.dtype() == kInt64;
  const Variable power = power_by_bits(count, is_wide ? 6 : 5, x.dtype());
  const Variable is_within = (zero_like(count) <= count) & (count < constant(count.dtype(), width));
  if (is_left) return common.finish(only_where(is_within, x * power));
  // Clearing the low bits makes the division exact. A power that has wrapped to the sign bit leaves only the sign.
  const Variable sign = only_where(x < zero_like(x), constant(x.dtype(), -1));
  return common.finish(select(is_within & (zero_like(x) < power), (x & -power) / power, sign));
}

// x times 2 to a whole power, exactly. The power is applied in three parts, each of which float64 holds.
Variable times_power_of_two(const Variable& x, const Variable& exponent) {
  constexpr double kBeyondRange = 2400;
  const Variable count =
      cast(pointwise(ScalarOp::min, pointwise(ScalarOp::abs, exponent), constant(kFloat64, kBeyondRange)), kInt32);
  const Variable third = cast(cast(count, kFloat64) * (1.0 / 3), kInt32);
  const auto factor = [&](const Variable& part) {
    const Variable power = power_by_bits(part, 10, kFloat64);
    return select(exponent < zero_like(exponent), 1 / power, power);
  };
  return x * factor(third) * factor(third) * factor(count - third - third);
}

}  // namespace

Tensor native::bitwise_left_shift(const Operand& input, const Operand& other) {
  return shifted_bits("bitwise_left_shift", /*is_left=*/true, input, other);
}

Tensor native::bitwise_right_shift(const Operand& input, const Operand& other) {
  return shifted_bits("bitwise_right_shift", /*is_left=*/false, input, other);
}

Tensor native::ldexp(const Tensor& input, const Tensor& exponent) {
  if (exponent.is_floating_point()) return input.mul(exponent.exp2());
  const Operand first(input);
  const Operand second(exponent);
  const Elementwise common("ldexp", Promotion::to_float, {&first, &second});
  return common.finish(times_power_of_two(cast(common(first), kFloat64), cast(common.fitted(exponent), kFloat64)));
}

// The next float is the next integer with the same bits: the higher one where the magnitude grows.
Tensor native::nextafter(const Tensor& input, const Tensor& other) {
  const Operand first(input);
  const Operand second(other);
  const Elementwise common("nextafter", Promotion::only_float, {&first, &second});
  const ScalarType dtype = common.dtype();
  const ScalarType integer = detail::signed_dtype_of_size(elementSize(dtype));
  const Variable x = common.rounded(first).detached();
  const Variable towards = common.rounded(second).detached();
  const Variable is_zero = x == zero_like(x);
  const Variable start = select(is_zero, only_where(towards < x, constant(x.dtype(), -0.0)), x);
  const Variable bits =
      cast(Variable(trace::bitcast(cast(start, dtype).value, integer)), runtime::compute_dtype(integer));
  const Variable grows = is_zero | ((zero_like(x) < x) & (x < towards)) | ((x < zero_like(x)) & (towards < x));
  const Variable next(trace::bitcast(cast(select(grows, bits + 1, bits - 1), integer).value, dtype));
  const Variable moved = select(x == towards, towards, cast(next, x.dtype()));
  const Variable result = select(is_nan(x) | is_nan(towards), x + towards, moved);
  const Variable model = select(x == towards, zero_like(x), common(first));
  return common.finish(ad::with_zero_gradient(ad::with_gradient_of(result, model), common(second)));
}

}  // namespace weft
