// The pointwise ops that deal with signs, angles and NaN, and the binary ones that avoid overflow.
#include <cmath>
#include <limits>
#include <numbers>

#include "autograd/vjp.hpp"
#include "ops/complex_arithmetic.hpp"
#include "ops/elementwise.hpp"
#include "ops/native.hpp"

namespace weft {
namespace {

using ad::constant;
using ad::Vjp;
using ad::VjpContext;
using runtime::elementwise;
using runtime::Promotion;

Variable infinity_like(const Variable& x) { return constant(x.dtype(), std::numeric_limits<double>::infinity()); }

// Unlike a comparison, it holds for -0 and for a NaN whose sign is set.
Variable has_sign_bit(const Variable& x) {
  if (!isFloatingType(x.dtype())) return x < zero_like(x);
  const Variable bits(trace::bitcast(x.value, x.dtype() == kFloat32 ? kInt32 : kInt64));
  return bits < zero_like(bits);
}

// The VJP of a binary op whose operands broadcast. `partial` gives the gradient of one of them, in the result's shape.
template <class Partial>
ad::Gradients by_partials(const VjpContext& at, const Partial& partial) {
  ad::Gradients gradients(2);
  for (const size_t i : {0, 1}) {
    if (at.is_needed[i]) gradients[i] = sum_to(partial(i), at.operand_shape(i));
  }
  return gradients;
}

constexpr Vjp kHypot{.saved = {.operands = 0b11, .result = true}, .apply = [](const VjpContext& at) {
                       return by_partials(at, [&](size_t i) { return at.gradient * (at.saved[i] / at.result); });
                     }};

// x log(y), or x log1p(y), and 0 where x is.
template <ScalarOp kLog>
Variable times_logarithm(const Variable& factor, const Variable& argument) {
  static constexpr double kPole = kLog == ScalarOp::log ? 0 : -1;
  static constexpr Vjp kVjp{.saved = {.operands = 0b11}, .apply = [](const VjpContext& at) {
                              const Variable& x = at.saved[0];
                              const Variable& y = at.saved[1];
                              return by_partials(at, [&](size_t i) {
                                if (i == 1) return at.gradient * x / (kPole == 0 ? y : y - kPole);
                                const Variable is_unused = (x == zero_like(x)) & (y <= constant(y.dtype(), kPole));
                                return at.gradient *
                                       pointwise(kLog, select(is_unused, constant(y.dtype(), kPole + 1), y));
                              });
                            }};
  const Variable product = factor.detached() * pointwise(kLog, argument.detached());
  return with_vjp(kVjp, zero_where((factor == zero_like(factor)) & ~is_nan(argument), product), {factor, argument});
}

// log(exp(a) + exp(b)), with the logarithm and the exponentials to the base e, or 2.
template <bool kIsBinary>
Variable log_of_sum(const Variable& a, const Variable& b) {
  static constexpr auto kNatural = [](const Variable& x) { return kIsBinary ? x * std::numbers::ln2 : x; };
  static constexpr Vjp kVjp{.saved = {.operands = 0b11}, .apply = [](const VjpContext& at) {
                              return by_partials(at, [&](size_t i) {
                                return at.gradient *
                                       pointwise(ScalarOp::sigmoid, kNatural(at.saved[i] - at.saved[1 - i]));
                              });
                            }};
  const Variable x = a.detached();
  const Variable y = b.detached();
  const Variable gap = zero_where(x == y, pointwise(ScalarOp::abs, x - y));  // Equal infinities have none.
  const Variable excess = pointwise(ScalarOp::log1p, pointwise(ScalarOp::exp, -kNatural(gap)));
  return with_vjp(kVjp, pointwise(ScalarOp::max, x, y) + (kIsBinary ? excess * std::numbers::log2e : excess), {a, b});
}

Tensor scaled_angle(const char* op, const Tensor& input, double factor) {
  return elementwise(op, Promotion::to_float, [=](const Variable& x) { return x * factor; }, input);
}

}  // namespace

Tensor native::deg2rad(const Tensor& input) { return scaled_angle("deg2rad", input, std::numbers::pi / 180); }
Tensor native::rad2deg(const Tensor& input) { return scaled_angle("rad2deg", input, 180 / std::numbers::pi); }

Tensor native::sgn(const Tensor& input) {
  return input.is_complex() ? elementwise("sgn", Promotion::with_complex, runtime::direction, input) : input.sign();
}

Tensor native::signbit(const Tensor& input) { return elementwise("signbit", Promotion::any, has_sign_bit, input); }

Tensor native::isposinf(const Tensor& input) {
  return elementwise("isposinf", Promotion::to_float, [](const Variable& x) { return x == infinity_like(x); }, input);
}

Tensor native::isneginf(const Tensor& input) {
  return elementwise("isneginf", Promotion::to_float, [](const Variable& x) { return x == -infinity_like(x); }, input);
}

// A power of ten is exact and its reciprocal is not, so negative decimals divide first.
Tensor native::round(const Tensor& input, int64_t decimals) {
  if (decimals == 0) return input.round();
  const auto formula = [&](const Variable& x) {
    const Variable scale = argument(std::pow(10, std::abs(static_cast<double>(decimals))), x.dtype());
    const Variable plain = x.detached();
    return ad::with_zero_gradient(decimals > 0 ? pointwise(ScalarOp::round, plain * scale) / scale
                                               : pointwise(ScalarOp::round, plain / scale) * scale,
                                  x);
  };
  return elementwise("round", Promotion::only_float, formula, input);
}

Tensor native::fmin(const Tensor& input, const Tensor& other) {
  const auto formula = [](const Variable& a, const Variable& b) { return select((a <= b) | is_nan(b), a, b); };
  return elementwise("fmin", Promotion::any, formula, input, other);
}

Tensor native::fmax(const Tensor& input, const Tensor& other) {
  const auto formula = [](const Variable& a, const Variable& b) { return select((b <= a) | is_nan(b), a, b); };
  return elementwise("fmax", Promotion::any, formula, input, other);
}

Tensor native::copysign(const Tensor& input, const Operand& other) {
  const auto formula = [](const Variable& a, const Variable& b) {
    const Variable magnitude = pointwise(ScalarOp::abs, a);
    return ad::with_zero_gradient(select(has_sign_bit(b), -magnitude, magnitude), b);
  };
  return elementwise("copysign", Promotion::to_float, formula, input, other);
}

Tensor native::hypot(const Tensor& input, const Tensor& other) {
  const auto formula = [](const Variable& a, const Variable& b) {
    return with_vjp(kHypot, runtime::hypotenuse(a.detached(), b.detached()), {a, b});
  };
  return elementwise("hypot", Promotion::only_float, formula, input, other);
}

Tensor native::logaddexp(const Tensor& input, const Tensor& other) {
  return elementwise("logaddexp", Promotion::only_float, log_of_sum<false>, input, other);
}

Tensor native::logaddexp2(const Tensor& input, const Tensor& other) {
  return elementwise("logaddexp2", Promotion::only_float, log_of_sum<true>, input, other);
}

Tensor native::xlogy(const Operand& input, const Operand& other) {
  return elementwise("xlogy", Promotion::to_float, times_logarithm<ScalarOp::log>, input, other);
}

Tensor native::special_xlog1py(const Operand& input, const Operand& other) {
  return elementwise("special_xlog1py", Promotion::to_float, times_logarithm<ScalarOp::log1p>, input, other);
}

Tensor native::rsub(const Tensor& input, const Operand& other, const Scalar& alpha) {
  return weft::sub(other, input, alpha);
}

Tensor native::heaviside(const Tensor& input, const Tensor& at_zero) {
  WEFT_CHECK(input.dtype() == at_zero.dtype(), "heaviside: the dtypes must match, but they are ",
             dtype_name(input.dtype()), " and ", dtype_name(at_zero.dtype()));
  return weft::where(input.eq(0), at_zero.detach(), input.gt(0).to(input.dtype()));
}

Tensor native::float_power(const Tensor& input, const Operand& exponent) { return input.to(kFloat64).pow(exponent); }

Tensor native::polar(const Tensor& magnitude, const Tensor& angle) {
  WEFT_CHECK(magnitude.dtype() == angle.dtype() && (angle.dtype() == kFloat32 || angle.dtype() == kFloat64),
             "polar: needs two float32 or two float64 tensors, but they are ", dtype_name(magnitude.dtype()), " and ",
             dtype_name(angle.dtype()));
  return weft::complex(magnitude.mul(angle.cos()), magnitude.mul(angle.sin()));
}

Tensor native::angle(const Tensor& input) {
  if (input.is_complex()) return weft::imag(input).atan2(weft::real(input)).contiguous();
  const auto formula = [](const Variable& x) {
    const Variable value = x.detached();
    const Variable turned = only_where(value < zero_like(value), constant(x.dtype(), std::numbers::pi));
    return ad::with_zero_gradient(select(value == value, turned, value), x);  // NOLINT(misc-redundant-expression)
  };
  return elementwise("angle", Promotion::to_float, formula, input);
}

}  // namespace weft
