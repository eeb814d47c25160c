// The arithmetic, bitwise and comparison operators of tensors.
#pragma once

#include <concepts>

#include "weft/ops/functions.hpp"

namespace weft {

template <class T>
concept NumberOperand = std::is_arithmetic_v<T> || std::same_as<T, Scalar> || std::same_as<T, SymInt>;

namespace detail {
// As in libtorch, `1.0 - labels` and `7.0 % labels` have the integer tensor's dtype. `sub` and `remainder` promote.
inline Operand as_left_operand(const Operand& number, const Tensor& tensor) {
  const bool is_truncated = number.number_type() == kFloat64 && isIntegralType(tensor.dtype(), /*includeBool=*/false);
  return is_truncated ? number.scalar().toLong() : number;
}

// A Scalar is never complex, so such a number joins an op as a tensor of rank 0.
Tensor complex_beside(const ComplexNumber auto& number, const Tensor& tensor) {
  const TensorOptions parts = tensor.options().dtype(toRealValueType(toComplexType(tensor.dtype())));
  return weft::complex(scalar_tensor(number.real(), parts), scalar_tensor(number.imag(), parts));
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

Tensor operator+(const Tensor& a, const detail::ComplexNumber auto& b) { return a + detail::complex_beside(b, a); }
Tensor operator+(const detail::ComplexNumber auto& a, const Tensor& b) { return detail::complex_beside(a, b) + b; }
Tensor operator-(const Tensor& a, const detail::ComplexNumber auto& b) { return a - detail::complex_beside(b, a); }
Tensor operator-(const detail::ComplexNumber auto& a, const Tensor& b) { return detail::complex_beside(a, b) - b; }
Tensor operator*(const Tensor& a, const detail::ComplexNumber auto& b) { return a * detail::complex_beside(b, a); }
Tensor operator*(const detail::ComplexNumber auto& a, const Tensor& b) { return detail::complex_beside(a, b) * b; }
Tensor operator/(const Tensor& a, const detail::ComplexNumber auto& b) { return a / detail::complex_beside(b, a); }
Tensor operator/(const detail::ComplexNumber auto& a, const Tensor& b) { return detail::complex_beside(a, b) / b; }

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

}  // namespace weft
