// Element types, under libtorch's names.
#pragma once

#include <array>
#include <atomic>
#include <concepts>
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
  ComplexDouble,
  UInt16,
  UInt32,
  UInt64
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
inline constexpr ScalarType kUInt16 = ScalarType::UInt16, kUInt32 = ScalarType::UInt32, kUInt64 = ScalarType::UInt64;
inline constexpr ScalarType kU8 = kUInt8, kI8 = kInt8, kI16 = kInt16, kI32 = kInt32, kI64 = kInt64;
inline constexpr ScalarType kF16 = kFloat16, kF32 = kFloat32, kF64 = kFloat64;

namespace detail {

/// PyTorch's kinds of dtype, lowest first. Promotion and casts on assignment never go down.
enum class DtypeCategory : uint8_t { boolean, integer, floating, complex };

struct DtypeTraits {
  ScalarType dtype;
  std::string_view name;  // Python's.
  std::string_view libtorch_name;
  std::string_view element_name;      // The C++ type's, in libtorch.
  std::string_view safetensors_name;  // Empty if the format lacks the dtype.
  int64_t size;
  DtypeCategory category;
  ScalarType compute_dtype;  // What arithmetic is done in.
  ScalarType real_dtype;     // Of a complex number's two parts.
  int digits;                // The bits of a magnitude, or of a significand.
  double largest_finite;
};

/// One row for each enumerator, in their order.
inline constexpr std::array<DtypeTraits, 15> kDtypeTraits = [] {
  using enum DtypeCategory;
  constexpr double kFloatMax = 0x1.fffffep127;
  constexpr double kDoubleMax = 0x1.fffffffffffffp1023;
  // clang-format off
  return std::array<DtypeTraits, 15>{{
    {kBool,          "bool",       "Bool",          "bool",
     "BOOL", 1,  boolean,  kInt32,         kBool,     1,  1},
    {kUInt8,         "uint8",      "Byte",          "unsigned char",
     "U8",   1,  integer,  kInt32,         kUInt8,    8,  UINT8_MAX},
    {kInt8,          "int8",       "Char",          "signed char",
     "I8",   1,  integer,  kInt32,         kInt8,     7,  INT8_MAX},
    {kInt16,         "int16",      "Short",         "short int",
     "I16",  2,  integer,  kInt32,         kInt16,    15, INT16_MAX},
    {kInt32,         "int32",      "Int",           "int",
     "I32",  4,  integer,  kInt32,         kInt32,    31, INT32_MAX},
    {kInt64,         "int64",      "Long",          "long int",
     "I64",  8,  integer,  kInt64,         kInt64,    63, 0x1p63},
    {kFloat16,       "float16",    "Half",          "c10::Half",
     "F16",  2,  floating, kFloat32,       kFloat16,  11, 0x1.ffcp15},
    {kBFloat16,      "bfloat16",   "BFloat16",      "c10::BFloat16",
     "BF16", 2,  floating, kFloat32,       kBFloat16, 8,  0x1.fep127},
    {kFloat32,       "float32",    "Float",         "float",
     "F32",  4,  floating, kFloat32,       kFloat32,  24, kFloatMax},
    {kFloat64,       "float64",    "Double",        "double",
     "F64",  8,  floating, kFloat64,       kFloat64,  53, kDoubleMax},
    {kComplexFloat,  "complex64",  "ComplexFloat",  "c10::complex<float>",
     "C64",  8,  complex,  kComplexFloat,  kFloat32,  24, kFloatMax},
    {kComplexDouble, "complex128", "ComplexDouble", "c10::complex<double>",
     "",     16, complex,  kComplexDouble, kFloat64,  53, kDoubleMax},
    {kUInt16,        "uint16",     "UInt16",        "short unsigned int",
     "U16",  2,  integer,  kInt32,         kUInt16,   16, UINT16_MAX},
    {kUInt32,        "uint32",     "UInt32",        "unsigned int",
     "U32",  4,  integer,  kInt64,         kUInt32,   32, UINT32_MAX},
    {kUInt64,        "uint64",     "UInt64",        "long unsigned int",
     "U64",  8,  integer,  kUInt64,        kUInt64,   64, 0x1p64},
  }};
  // clang-format on
}();

constexpr ScalarType signed_dtype_of_size(int64_t bytes) {
  return bytes == 1 ? kInt8 : std::array{kInt16, kInt32, kInt64}[bytes / 4];
}

template <class T>
concept ComplexNumber = requires(T number) { number.imag(); };

constexpr const DtypeTraits& traits_of(ScalarType type) { return kDtypeTraits[static_cast<size_t>(type)]; }

}  // namespace detail

/// The bytes that one element takes.
constexpr int64_t elementSize(ScalarType type) { return detail::traits_of(type).size; }

constexpr bool isFloatingType(ScalarType type) {
  return detail::traits_of(type).category == detail::DtypeCategory::floating;
}

constexpr bool isComplexType(ScalarType type) {
  return detail::traits_of(type).category == detail::DtypeCategory::complex;
}

constexpr bool isIntegralType(ScalarType type, bool includeBool) {
  return type == kBool ? includeBool : detail::traits_of(type).category == detail::DtypeCategory::integer;
}

/// uint16, uint32 and uint64. As in libtorch, they are for storing data, and few ops compute on them.
constexpr bool isBarebonesUnsignedType(ScalarType type) { return type >= kUInt16; }

constexpr bool isSignedType(ScalarType type) { return type > kUInt8 && !isBarebonesUnsignedType(type); }

/// Whether a tensor of this type can require a gradient.
constexpr bool isDifferentiableType(ScalarType type) { return isFloatingType(type) || isComplexType(type); }

/// Whether an in-place or `_out` form may store a result of one dtype in a tensor of another.
constexpr bool can_cast(ScalarType from, ScalarType to) {
  return detail::traits_of(from).category <= detail::traits_of(to).category;
}

/// The type of a complex number's two parts. Any other type is its own.
constexpr ScalarType toRealValueType(ScalarType type) { return detail::traits_of(type).real_dtype; }

/// The complex type that holds this one's values.
constexpr ScalarType toComplexType(ScalarType type) {
  return toRealValueType(type) == kFloat64 ? kComplexDouble : kComplexFloat;
}

/// The smallest type that holds the values of both, by PyTorch's rules.
ScalarType promoteTypes(ScalarType a, ScalarType b);

/// The name that Python users know: "float32", "int64", "bool".
constexpr std::string_view dtype_name(ScalarType type) { return detail::traits_of(type).name; }

/// Prints libtorch's name: "Float", "Long", "Bool".
std::ostream& operator<<(std::ostream& out, ScalarType type);

inline const char* toString(ScalarType type) { return detail::traits_of(type).libtorch_name.data(); }

/// A 16-bit float, as it is stored. Arithmetic converts it to `float`.
template <ScalarType kDtype>
class ShortFloat {
 public:
  ShortFloat() = default;
  /// Rounds to nearest, with ties to even.
  ShortFloat(float value);
  operator float() const;

  uint16_t x = 0;  ///< The bits.
};
using Half = ShortFloat<kFloat16>;
using BFloat16 = ShortFloat<kBFloat16>;

/// The dtype whose elements are the C++ type `T`.
template <class T>
constexpr ScalarType dtype_of() {
  if constexpr (std::is_same_v<T, Half>) {
    return kFloat16;
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return kBFloat16;
  } else if constexpr (detail::ComplexNumber<T>) {
    return sizeof(T) == 8 ? kComplexFloat : kComplexDouble;
  } else if constexpr (!std::is_arithmetic_v<T> || sizeof(T) > 8) {
    static_assert(sizeof(T) == 0, "weft has no dtype for this C++ type");
    return kBool;
  } else if constexpr (std::is_same_v<T, bool>) {
    return kBool;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? kFloat32 : kFloat64;
  } else if constexpr (sizeof(T) == 1) {
    return std::is_signed_v<T> ? kInt8 : kUInt8;
  } else {
    return (std::is_signed_v<T> ? std::array{kInt16, kInt32, kInt64}
                                : std::array{kUInt16, kUInt32, kUInt64})[sizeof(T) / 4];
  }
}

namespace detail {

/// A dtype argument that `{}` cannot stand for, so that `view({})` means an empty shape.
struct NamedDtype {
  NamedDtype(const std::convertible_to<ScalarType> auto& named)
      : dtype(named) {}  // NOLINT(google-explicit-constructor)
  ScalarType dtype;
};

}  // namespace detail

/// What `dtype()` returns: libtorch's `caffe2::TypeMeta`. It converts to a `ScalarType`.
class TypeMeta {
 public:
  constexpr TypeMeta() = default;
  constexpr explicit TypeMeta(ScalarType type) : type_(type) {}
  constexpr TypeMeta& operator=(ScalarType type) {
    type_ = type;
    return *this;
  }
  template <class T>
  static constexpr TypeMeta Make() {  // NOLINT(readability-identifier-naming): libtorch's name.
    return TypeMeta(dtype_of<T>());
  }

  constexpr operator ScalarType() const { return type_; }
  constexpr ScalarType toScalarType() const { return type_; }
  constexpr size_t itemsize() const { return static_cast<size_t>(elementSize(type_)); }
  /// That of the C++ type: "float", "long int".
  constexpr std::string_view name() const { return detail::traits_of(type_).element_name; }

 private:
  ScalarType type_ = kFloat32;
};

std::ostream& operator<<(std::ostream& out, TypeMeta type);
constexpr TypeMeta scalarTypeToTypeMeta(ScalarType type) { return TypeMeta(type); }
constexpr ScalarType typeMetaToScalarType(TypeMeta type) { return type; }

namespace detail {
inline constinit std::atomic<ScalarType> default_dtype{kFloat32};
}

/// The dtype of new floating tensors, and of integers that an op turns into floats. It holds for the whole process.
void set_default_dtype(ScalarType dtype);
inline TypeMeta get_default_dtype() { return TypeMeta(detail::default_dtype.load(std::memory_order_relaxed)); }
inline ScalarType get_default_dtype_as_scalartype() { return get_default_dtype(); }

}  // namespace weft
