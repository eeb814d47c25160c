// Element types, under libtorch's names.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string_view>
#include <type_traits>

namespace weft {

enum class ScalarType : uint8_t {
  Bool,
  Byte,
  Char,
  Short,
  Int,
  Long,
  Half,
  BFloat16,
  Float,
  Double,
  ComplexFloat,
  ComplexDouble
};
using Dtype = ScalarType;

inline constexpr ScalarType kBool = ScalarType::Bool;
inline constexpr ScalarType kUInt8 = ScalarType::Byte, kByte = kUInt8;
inline constexpr ScalarType kInt8 = ScalarType::Char, kChar = kInt8;
inline constexpr ScalarType kInt16 = ScalarType::Short, kShort = kInt16;
inline constexpr ScalarType kInt32 = ScalarType::Int, kInt = kInt32;
inline constexpr ScalarType kInt64 = ScalarType::Long, kLong = kInt64;
inline constexpr ScalarType kFloat16 = ScalarType::Half, kHalf = kFloat16;
inline constexpr ScalarType kBFloat16 = ScalarType::BFloat16;
inline constexpr ScalarType kFloat32 = ScalarType::Float, kFloat = kFloat32;
inline constexpr ScalarType kFloat64 = ScalarType::Double, kDouble = kFloat64;
inline constexpr ScalarType kComplexFloat = ScalarType::ComplexFloat;
inline constexpr ScalarType kComplexDouble = ScalarType::ComplexDouble;
inline constexpr ScalarType kU8 = kUInt8, kI8 = kInt8, kI16 = kInt16, kI32 = kInt32, kI64 = kInt64;
inline constexpr ScalarType kF16 = kFloat16, kF32 = kFloat32, kF64 = kFloat64;

/// The bytes that one element takes.
constexpr int64_t elementSize(ScalarType type) {
  switch (type) {
    case kBool:
    case kUInt8:
    case kInt8: return 1;
    case kInt16:
    case kFloat16:
    case kBFloat16: return 2;
    case kInt32:
    case kFloat32: return 4;
    case kInt64:
    case kFloat64:
    case kComplexFloat: return 8;
    case kComplexDouble: return 16;
  }
  return 0;
}

constexpr bool isFloatingType(ScalarType type) { return type >= kFloat16 && type <= kFloat64; }

constexpr bool isComplexType(ScalarType type) { return type >= kComplexFloat; }

/// Whether a tensor of this type can require a gradient.
constexpr bool isDifferentiableType(ScalarType type) { return type >= kFloat16; }

/// The type of a complex number's two parts. Any other type is its own.
constexpr ScalarType toRealValueType(ScalarType type) {
  if (type == kComplexFloat) return kFloat32;
  return type == kComplexDouble ? kFloat64 : type;
}

constexpr bool isIntegralType(ScalarType type, bool includeBool) {
  return type <= kInt64 && (includeBool || type != kBool);
}

/// The smallest type that holds the values of both, by PyTorch's rules.
ScalarType promoteTypes(ScalarType a, ScalarType b);

/// The name that Python users know: "float32", "int64", "bool".
std::string_view dtype_name(ScalarType type);

/// Prints libtorch's name: "Float", "Long", "Bool".
std::ostream& operator<<(std::ostream& out, ScalarType type);

/// The dtype whose elements are the C++ type `T`.
template <class T>
constexpr ScalarType dtype_of() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8, "weft has no dtype for this C++ type");
  if constexpr (std::is_same_v<T, bool>) {
    return kBool;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? kFloat32 : kFloat64;
  } else if constexpr (sizeof(T) == 1) {
    return std::is_signed_v<T> ? kInt8 : kUInt8;
  } else {
    static_assert(std::is_signed_v<T>, "uint8 is weft's only unsigned dtype");
    constexpr ScalarType wide = sizeof(T) == 4 ? kInt32 : kInt64;
    return sizeof(T) == 2 ? kInt16 : wide;
  }
}

}  // namespace weft
