// Pointwise ops, as functions and operators.
#pragma once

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
inline Tensor expm1(const Tensor& input) { return input.expm1(); }
inline Tensor log(const Tensor& input) { return input.log(); }
inline Tensor log1p(const Tensor& input) { return input.log1p(); }
inline Tensor sin(const Tensor& input) { return input.sin(); }
inline Tensor cos(const Tensor& input) { return input.cos(); }
inline Tensor tanh(const Tensor& input) { return input.tanh(); }
inline Tensor sigmoid(const Tensor& input) { return input.sigmoid(); }
inline Tensor erf(const Tensor& input) { return input.erf(); }
inline Tensor relu(const Tensor& input) { return input.relu(); }
inline Tensor floor(const Tensor& input) { return input.floor(); }
inline Tensor ceil(const Tensor& input) { return input.ceil(); }
inline Tensor round(const Tensor& input) { return input.round(); }
inline Tensor trunc(const Tensor& input) { return input.trunc(); }
inline Tensor isnan(const Tensor& input) { return input.isnan(); }
inline Tensor isfinite(const Tensor& input) { return input.isfinite(); }
inline Tensor logical_not(const Tensor& input) { return input.logical_not(); }

Tensor add(const Operand& input, const Operand& other, const Scalar& alpha = 1);
Tensor sub(const Operand& input, const Operand& other, const Scalar& alpha = 1);
Tensor mul(const Operand& input, const Operand& other);
Tensor div(const Operand& input, const Operand& other);
Tensor pow(const Operand& input, const Operand& exponent);
Tensor where(const Tensor& condition, const Operand& input, const Operand& other);
inline Tensor minimum(const Tensor& input, const Tensor& other) { return input.minimum(other); }
inline Tensor maximum(const Tensor& input, const Tensor& other) { return input.maximum(other); }
inline Tensor logical_and(const Tensor& input, const Tensor& other) { return input.logical_and(other); }
inline Tensor logical_or(const Tensor& input, const Tensor& other) { return input.logical_or(other); }
inline Tensor eq(const Tensor& input, const Operand& other) { return input.eq(other); }
inline Tensor ne(const Tensor& input, const Operand& other) { return input.ne(other); }
inline Tensor lt(const Tensor& input, const Operand& other) { return input.lt(other); }
inline Tensor le(const Tensor& input, const Operand& other) { return input.le(other); }
inline Tensor gt(const Tensor& input, const Operand& other) { return input.gt(other); }
inline Tensor ge(const Tensor& input, const Operand& other) { return input.ge(other); }
inline Tensor clamp(const Tensor& input, const optional<Scalar>& min, const optional<Scalar>& max = nullopt) {
  return input.clamp(min, max);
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

inline Tensor operator-(const Tensor& a) { return a.neg(); }
inline Tensor operator+(const Tensor& a, const Operand& b) { return add(a, b); }
inline Tensor operator+(const Scalar& a, const Tensor& b) { return add(a, b); }
inline Tensor operator-(const Tensor& a, const Operand& b) { return sub(a, b); }
inline Tensor operator-(const Scalar& a, const Tensor& b) { return sub(a, b); }
inline Tensor operator*(const Tensor& a, const Operand& b) { return mul(a, b); }
inline Tensor operator*(const Scalar& a, const Tensor& b) { return mul(a, b); }
inline Tensor operator/(const Tensor& a, const Operand& b) { return div(a, b); }
inline Tensor operator/(const Scalar& a, const Tensor& b) { return div(a, b); }

inline Tensor operator==(const Tensor& a, const Tensor& b) { return a.eq(b); }
inline Tensor operator==(const Tensor& a, const Scalar& b) { return a.eq(b); }
inline Tensor operator==(const Scalar& a, const Tensor& b) { return b.eq(a); }
inline Tensor operator!=(const Tensor& a, const Tensor& b) { return a.ne(b); }
inline Tensor operator!=(const Tensor& a, const Scalar& b) { return a.ne(b); }
inline Tensor operator!=(const Scalar& a, const Tensor& b) { return b.ne(a); }
inline Tensor operator<(const Tensor& a, const Tensor& b) { return a.lt(b); }
inline Tensor operator<(const Tensor& a, const Scalar& b) { return a.lt(b); }
inline Tensor operator<(const Scalar& a, const Tensor& b) { return b.gt(a); }
inline Tensor operator<=(const Tensor& a, const Tensor& b) { return a.le(b); }
inline Tensor operator<=(const Tensor& a, const Scalar& b) { return a.le(b); }
inline Tensor operator<=(const Scalar& a, const Tensor& b) { return b.ge(a); }
inline Tensor operator>(const Tensor& a, const Tensor& b) { return a.gt(b); }
inline Tensor operator>(const Tensor& a, const Scalar& b) { return a.gt(b); }
inline Tensor operator>(const Scalar& a, const Tensor& b) { return b.lt(a); }
inline Tensor operator>=(const Tensor& a, const Tensor& b) { return a.ge(b); }
inline Tensor operator>=(const Tensor& a, const Scalar& b) { return a.ge(b); }
inline Tensor operator>=(const Scalar& a, const Tensor& b) { return b.le(a); }

inline bool equal(const Tensor& input, const Tensor& other) { return input.equal(other); }
inline bool allclose(const Tensor& input, const Tensor& other, double rtol = 1e-5, double atol = 1e-8,
                     bool equal_nan = false) {
  return input.allclose(other, rtol, atol, equal_nan);
}

}  // namespace weft
