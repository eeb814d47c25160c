// A number of any C++ type, as ops accept it.
#pragma once

#include <cmath>
#include <cstdint>
#include <iosfwd>
#include <limits>
#include <type_traits>

#include "weft/dtype.hpp"

namespace weft {

/// Remembers whether it was made from a bool, an integer or a float, since that decides promotion.
class Scalar {
 public:
  Scalar() = default;
  template <class T>
    requires std::is_arithmetic_v<T>
  Scalar(T value) : real_(static_cast<double>(value)) {
    if constexpr (std::is_floating_point_v<T>) {
      type_ = kFloat64;
    } else {
      type_ = std::is_same_v<T, bool> ? kBool : kInt64;
      integer_ = static_cast<int64_t>(+value);
    }
  }

  template <ScalarType kDtype>
  Scalar(ShortFloat<kDtype> value) : Scalar(static_cast<float>(value)) {}

  /// kBool, kInt64 or kFloat64.
  ScalarType type() const { return type_; }
  bool isBoolean() const { return type_ == kBool; }
  bool isFloatingPoint() const { return type_ == kFloat64; }
  /// Whether it is a uint64 of 2⁶³ or more.
  bool is_beyond_int64() const { return integer_ < 0 && real_ > 0; }
  bool isIntegral(bool includeBool) const { return isIntegralType(type_, includeBool); }

  /// Throws if the number is beyond the range of `T`. As in libtorch, a small negative integer wraps to an unsigned
  /// type.
  template <class T>
  T to() const {
    if constexpr (std::is_same_v<T, Half> || std::is_same_v<T, BFloat16>) {
      return to<float>();
    } else {
      if (!fits<T>()) throw_overflow();
      return isFloatingPoint() || (std::is_floating_point_v<T> && is_beyond_int64()) ? static_cast<T>(real_)
                                                                                     : static_cast<T>(integer_);
    }
  }
  bool toBool() const { return to<bool>(); }
  int toInt() const { return to<int>(); }
  int64_t toLong() const { return to<int64_t>(); }
  float toFloat() const { return to<float>(); }
  double toDouble() const { return real_; }

 private:
  template <class T>
  bool fits() const {
    using Limits = std::numeric_limits<T>;
    if constexpr (std::is_same_v<T, bool>) {
      return true;
    } else if constexpr (std::is_floating_point_v<T>) {
      return !std::isfinite(real_) || std::abs(real_) <= Limits::max();
    } else if (isFloatingPoint()) {
      return real_ >= static_cast<double>(Limits::lowest()) && real_ < std::ldexp(1, Limits::digits);
    } else if (is_beyond_int64()) {
      return Limits::digits == 64;
    } else if constexpr (sizeof(T) < sizeof(int64_t)) {
      const int64_t most = Limits::max();
      return integer_ <= most && integer_ >= (std::is_signed_v<T> ? -most - 1 : -most);
    }
    return true;
  }
  [[noreturn]] void throw_overflow() const;

  double real_ = 0;
  int64_t integer_ = 0;
  ScalarType type_ = kInt64;
};

std::ostream& operator<<(std::ostream& out, const Scalar& scalar);

}  // namespace weft
