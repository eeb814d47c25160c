// Pointwise ops, as functions and operators.
#pragma once

#include <concepts>

#include "weft/tensor.hpp"

namespace weft {

inline Tensor neg(const Tensor& input) { return input.neg(); }
inline Tensor abs(const Tensor& input) { return input.abs(); }
inline Tensor sign(const Tensor& input) { return input.sign(); }
inline Tensor reciprocal(const Tensor& input) { return input.reciprocal(); }
inline Tensor square(const Tensor& input) { return input.square(); }
inline Tensor sqrt(const Tensor& input) { return input.sqrt(); }
inline Tensor rsqrt(const Tensor& input) { return input.rsqrt(); }
inline Tensor exp(const Tensor& input) { return input.exp(); }
inline Tensor exp2(const Tensor& input) { return input.exp2(); }
inline Tensor expm1(const Tensor& input) { return input.expm1(); }
inline Tensor log(const Tensor& input) { return input.log(); }
inline Tensor log1p(const Tensor& input) { return input.log1p(); }
inline Tensor log2(const Tensor& input) { return input.log2(); }
inline Tensor log10(const Tensor& input) { return input.log10(); }
inline Tensor sin(const Tensor& input) { return input.sin(); }
inline Tensor cos(const Tensor& input) { return input.cos(); }
inline Tensor tan(const Tensor& input) { return input.tan(); }
inline Tensor asin(const Tensor& input) { return input.asin(); }
inline Tensor acos(const Tensor& input) { return input.acos(); }
inline Tensor atan(const Tensor& input) { return input.atan(); }
inline Tensor sinh(const Tensor& input) { return input.sinh(); }
inline Tensor cosh(const Tensor& input) { return input.cosh(); }
inline Tensor tanh(const Tensor& input) { return input.tanh(); }
inline Tensor sigmoid(const Tensor& input) { return input.sigmoid(); }
inline Tensor erf(const Tensor& input) { return input.erf(); }
inline Tensor relu(const Tensor& input) { return input.relu(); }
inline Tensor floor(const Tensor& input) { return input.floor(); }
inline Tensor ceil(const Tensor& input) { return input.ceil(); }
inline Tensor round(const Tensor& input) { return input.round(); }
inline Tensor trunc(const Tensor& input) { return input.trunc(); }
inline Tensor frac(const Tensor& input) { return input.frac(); }
inline Tensor isnan(const Tensor& input) { return input.isnan(); }
inline Tensor isinf(const Tensor& input) { return input.isinf(); }
inline Tensor isfinite(const Tensor& input) { return input.isfinite(); }
inline Tensor logical_not(const Tensor& input) { return input.logical_not(); }
inline Tensor bitwise_not(const Tensor& input) { return input.bitwise_not(); }
inline Tensor nan_to_num(const Tensor& input, optional<double> nan = nullopt, optional<double> posinf = nullopt,
                         optional<double> neginf = nullopt) {
  return input.nan_to_num(nan, posinf, neginf);
}

Tensor add(const Operand& input, const Operand& other, const Scalar& alpha = 1);
Tensor sub(const Operand& input, const Operand& other, const Scalar& alpha = 1);
Tensor mul(const Operand& input, const Operand& other);
Tensor div(const Operand& input, const Operand& other);
Tensor div(const Operand& input, const Operand& other, optional<std::string_view> rounding_mode);
Tensor remainder(const Operand& input, const Operand& other);
Tensor pow(const Operand& input, const Operand& exponent);
Tensor where(const Tensor& condition, const Operand& input, const Operand& other);
inline Tensor floor_divide(const Tensor& input, const Operand& other) { return input.floor_divide(other); }
inline Tensor fmod(const Tensor& input, const Operand& other) { return input.fmod(other); }
inline Tensor atan2(const Tensor& input, const Tensor& other) { return input.atan2(other); }
inline Tensor minimum(const Tensor& input, const Tensor& other) { return input.minimum(other); }
inline Tensor maximum(const Tensor& input, const Tensor& other) { return input.maximum(other); }
inline Tensor min(const Tensor& input, const Tensor& other) { return input.min(other); }
inline Tensor max(const Tensor& input, const Tensor& other) { return input.max(other); }
inline Tensor logical_and(const Tensor& input, const Tensor& other) { return input.logical_and(other); }
inline Tensor logical_or(const Tensor& input, const Tensor& other) { return input.logical_or(other); }
inline Tensor logical_xor(const Tensor& input, const Tensor& other) { return input.logical_xor(other); }
inline Tensor bitwise_and(const Tensor& input, const Operand& other) { return input.bitwise_and(other); }
inline Tensor bitwise_or(const Tensor& input, const Operand& other) { return input.bitwise_or(other); }
inline Tensor bitwise_xor(const Tensor& input, const Operand& other) { return input.bitwise_xor(other); }
inline Tensor eq(const Tensor& input, const Operand& other) { return input.eq(other); }
inline Tensor ne(const Tensor& input, const Operand& other) { return input.ne(other); }
inline Tensor lt(const Tensor& input, const Operand& other) { return input.lt(other); }
inline Tensor le(const Tensor& input, const Operand& other) { return input.le(other); }
inline Tensor gt(const Tensor& input, const Operand& other) { return input.gt(other); }
inline Tensor ge(const Tensor& input, const Operand& other) { return input.ge(other); }
inline Tensor isclose(const Tensor& input, const Tensor& other, double rtol = 1e-5, double atol = 1e-8,
                      bool equal_nan = false) {
  return input.isclose(other, rtol, atol, equal_nan);
}
inline Tensor clamp(const Tensor& input, const optional<Scalar>& min, const optional<Scalar>& max = nullopt) {
  return input.clamp(min, max);
}
inline Tensor clamp(const Tensor& input, const optional<Tensor>& min, const optional<Tensor>& max = nullopt) {
  return input.clamp(min, max);
}
inline Tensor clamp_min(const Tensor& input, const Operand& min) { return input.clamp_min(min); }
inline Tensor clamp_max(const Tensor& input, const Operand& max) { return input.clamp_max(max); }
inline Tensor clip(const Tensor& input, const optional<Scalar>& min, const optional<Scalar>& max = nullopt) {
  return input.clip(min, max);
}
inline Tensor lerp(const Tensor& input, const Tensor& end, const Operand& weight) { return input.lerp(end, weight); }
inline Tensor addcmul(const Tensor& input, const Tensor& tensor1, const Tensor& tensor2, const Scalar& value = 1) {
  return input.addcmul(tensor1, tensor2, value);
}
inline Tensor addcdiv(const Tensor& input, const Tensor& tensor1, const Tensor& tensor2, const Scalar& value = 1) {
  return input.addcdiv(tensor1, tensor2, value);
}
inline Tensor masked_fill(const Tensor& input, const Tensor& mask, const Operand& value) {
  return input.masked_fill(mask, value);
}

inline const Tensor& neg_(const Tensor& input) { return input.neg_(); }
inline const Tensor& abs_(const Tensor& input) { return input.abs_(); }
inline const Tensor& reciprocal_(const Tensor& input) { return input.reciprocal_(); }
inline const Tensor& square_(const Tensor& input) { return input.square_(); }
inline const Tensor& sqrt_(const Tensor& input) { return input.sqrt_(); }
inline const Tensor& rsqrt_(const Tensor& input) { return input.rsqrt_(); }
inline const Tensor& exp_(const Tensor& input) { return input.exp_(); }
inline const Tensor& exp2_(const Tensor& input) { return input.exp2_(); }
inline const Tensor& expm1_(const Tensor& input) { return input.expm1_(); }
inline const Tensor& log_(const Tensor& input) { return input.log_(); }
inline const Tensor& log1p_(const Tensor& input) { return input.log1p_(); }
inline const Tensor& log2_(const Tensor& input) { return input.log2_(); }
inline const Tensor& log10_(const Tensor& input) { return input.log10_(); }
inline const Tensor& sin_(const Tensor& input) { return input.sin_(); }
inline const Tensor& cos_(const Tensor& input) { return input.cos_(); }
inline const Tensor& tan_(const Tensor& input) { return input.tan_(); }
inline const Tensor& asin_(const Tensor& input) { return input.asin_(); }
inline const Tensor& acos_(const Tensor& input) { return input.acos_(); }
inline const Tensor& atan_(const Tensor& input) { return input.atan_(); }
inline const Tensor& sinh_(const Tensor& input) { return input.sinh_(); }
inline const Tensor& cosh_(const Tensor& input) { return input.cosh_(); }
inline const Tensor& tanh_(const Tensor& input) { return input.tanh_(); }
inline const Tensor& sigmoid_(const Tensor& input) { return input.sigmoid_(); }
inline const Tensor& erf_(const Tensor& input) { return input.erf_(); }
inline const Tensor& relu_(const Tensor& input) { return input.relu_(); }
inline const Tensor& floor_(const Tensor& input) { return input.floor_(); }
inline const Tensor& ceil_(const Tensor& input) { return input.ceil_(); }
inline const Tensor& round_(const Tensor& input) { return input.round_(); }
inline const Tensor& trunc_(const Tensor& input) { return input.trunc_(); }
inline const Tensor& frac_(const Tensor& input) { return input.frac_(); }
inline const Tensor& zero_(const Tensor& input) { return input.zero_(); }
inline const Tensor& fill_(const Tensor& input, const Operand& value) { return input.fill_(value); }
inline const Tensor& nan_to_num_(const Tensor& input, optional<double> nan = nullopt, optional<double> posinf = nullopt,
                                 optional<double> neginf = nullopt) {
  return input.nan_to_num_(nan, posinf, neginf);
}
inline const Tensor& clamp_(const Tensor& input, const optional<Scalar>& min, const optional<Scalar>& max = nullopt) {
  return input.clamp_(min, max);
}
inline const Tensor& clip_(const Tensor& input, const optional<Scalar>& min, const optional<Scalar>& max = nullopt) {
  return input.clip_(min, max);
}
inline const Tensor& clamp_min_(const Tensor& input, const Operand& min) { return input.clamp_min_(min); }
inline const Tensor& clamp_max_(const Tensor& input, const Operand& max) { return input.clamp_max_(max); }

template <class T>
concept NumberOperand = std::is_arithmetic_v<T> || std::same_as<T, Scalar> || std::same_as<T, SymInt>;

namespace detail {
// As in libtorch, `1.0 - labels` and `7.0 % labels` have the integer tensor's dtype. `sub` and `remainder` promote.
inline Operand as_left_operand(const Operand& number, const Tensor& tensor) {
  const bool is_truncated = number.number_type() == kFloat64 && isIntegralType(tensor.dtype(), /*includeBool=*/false);
  return is_truncated ? number.scalar().toLong() : number;
}
}  // namespace detail

inline Tensor operator-(const Tensor& a) { return a.neg(); }
inline Tensor operator+(const Tensor& a, const Operand& b) { return add(a, b); }
Tensor operator+(const NumberOperand auto& a, const Tensor& b) { return add(a, b); }
inline Tensor operator-(const Tensor& a, const Operand& b) { return sub(a, b); }
Tensor operator-(const NumberOperand auto& a, const Tensor& b) { return sub(detail::as_left_operand(a, b), b); }
inline Tensor operator*(const Tensor& a, const Operand& b) { return mul(a, b); }
Tensor operator*(const NumberOperand auto& a, const Tensor& b) { return mul(a, b); }
inline Tensor operator/(const Tensor& a, const Operand& b) { return div(a, b); }
Tensor operator/(const NumberOperand auto& a, const Tensor& b) { return div(a, b); }
inline Tensor operator%(const Tensor& a, const Operand& b) { return remainder(a, b); }
Tensor operator%(const NumberOperand auto& a, const Tensor& b) { return remainder(detail::as_left_operand(a, b), b); }

inline Tensor operator~(const Tensor& a) { return a.bitwise_not(); }
inline Tensor operator&(const Tensor& a, const Operand& b) { return a.bitwise_and(b); }
Tensor operator&(const NumberOperand auto& a, const Tensor& b) { return b.bitwise_and(a); }
inline Tensor operator|(const Tensor& a, const Operand& b) { return a.bitwise_or(b); }
Tensor operator|(const NumberOperand auto& a, const Tensor& b) { return b.bitwise_or(a); }
inline Tensor operator^(const Tensor& a, const Operand& b) { return a.bitwise_xor(b); }
Tensor operator^(const NumberOperand auto& a, const Tensor& b) { return b.bitwise_xor(a); }

inline Tensor operator==(const Tensor& a, const Tensor& b) { return a.eq(b); }
Tensor operator==(const Tensor& a, const NumberOperand auto& b) { return a.eq(b); }
Tensor operator==(const NumberOperand auto& a, const Tensor& b) { return b.eq(a); }
inline Tensor operator!=(const Tensor& a, const Tensor& b) { return a.ne(b); }
Tensor operator!=(const Tensor& a, const NumberOperand auto& b) { return a.ne(b); }
Tensor operator!=(const NumberOperand auto& a, const Tensor& b) { return b.ne(a); }
inline Tensor operator<(const Tensor& a, const Tensor& b) { return a.lt(b); }
Tensor operator<(const Tensor& a, const NumberOperand auto& b) { return a.lt(b); }
Tensor operator<(const NumberOperand auto& a, const Tensor& b) { return b.gt(a); }
inline Tensor operator<=(const Tensor& a, const Tensor& b) { return a.le(b); }
Tensor operator<=(const Tensor& a, const NumberOperand auto& b) { return a.le(b); }
Tensor operator<=(const NumberOperand auto& a, const Tensor& b) { return b.ge(a); }
inline Tensor operator>(const Tensor& a, const Tensor& b) { return a.gt(b); }
Tensor operator>(const Tensor& a, const NumberOperand auto& b) { return a.gt(b); }
Tensor operator>(const NumberOperand auto& a, const Tensor& b) { return b.lt(a); }
inline Tensor operator>=(const Tensor& a, const Tensor& b) { return a.ge(b); }
Tensor operator>=(const Tensor& a, const NumberOperand auto& b) { return a.ge(b); }
Tensor operator>=(const NumberOperand auto& a, const Tensor& b) { return b.le(a); }

inline bool equal(const Tensor& input, const Tensor& other) { return input.equal(other); }
inline bool allclose(const Tensor& input, const Tensor& other, double rtol = 1e-5, double atol = 1e-8,
                     bool equal_nan = false) {
  return input.allclose(other, rtol, atol, equal_nan);
}

}  // namespace weft
