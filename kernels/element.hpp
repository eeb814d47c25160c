// Single elements in memory, for code that learns their dtype at run time.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <span>
#include <type_traits>

#include "weft/dtype.hpp"

namespace weft::kernels {

// IEEE binary16, as stored. Rounds to nearest, ties to even.
class Float16 {
 public:
  Float16() = default;
  explicit Float16(float value);
  explicit operator float() const;

 private:
  uint16_t bits_ = 0;
};

// The upper half of a float32, as stored. Rounds to nearest, ties to even.
class BFloat16 {
 public:
  BFloat16() = default;
  explicit BFloat16(float value);
  explicit operator float() const { return std::bit_cast<float>(static_cast<uint32_t>(bits_) << 16); }

 private:
  uint16_t bits_ = 0;
};

template <class T>
constexpr bool kIsShortFloat = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

// Calls `visitor` with a zero of the C++ type that a kernel holds `dtype` in. Of a complex element, these functions see
// only the real part, which comes first in memory.
template <class Visitor>
decltype(auto) visit_kernel_dtype(ScalarType dtype, const Visitor& visitor) {
  switch (dtype) {
    case kBool: return visitor(bool{});
    case kUInt8: return visitor(uint8_t{});
    case kInt8: return visitor(int8_t{});
    case kUInt16:
    case kInt16: return visitor(int16_t{});
    case kUInt32:
    case kInt32: return visitor(int32_t{});
    case kUInt64:
    case kInt64: return visitor(int64_t{});
    case kFloat16: return visitor(Float16{});
    case kBFloat16: return visitor(BFloat16{});
    case kFloat32:
    case kComplexFloat: return visitor(float{});
    case kFloat64:
    case kComplexDouble: break;
  }
  return visitor(double{});
}

// The same, with the unsigned types that kernels lack.
template <class Visitor>
decltype(auto) visit_dtype(ScalarType dtype, const Visitor& visitor) {
  if (!isBarebonesUnsignedType(dtype)) [[likely]]
    return visit_kernel_dtype(dtype, visitor);
  if (dtype == kUInt16) return visitor(uint16_t{});
  return dtype == kUInt32 ? visitor(uint32_t{}) : visitor(uint64_t{});
}

// The same, for the four dtypes that arithmetic is done in.
template <class Visitor>
decltype(auto) visit_compute_dtype(ScalarType dtype, const Visitor& visitor) {
  switch (dtype) {
    case kInt32: return visitor(int32_t{});
    case kInt64: return visitor(int64_t{});
    case kFloat32: return visitor(float{});
    default: return visitor(double{});
  }
}

// The cast between element types. A float that no int64 holds becomes the lowest int64, as on x86.
template <class To, class From>
To convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (kIsShortFloat<From>) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (kIsShortFloat<To>) {
    return To(static_cast<float>(value));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> && !std::is_same_v<To, bool>) {
    if (std::is_same_v<To, uint64_t> && value >= From{0x1p63} && value < From{0x1p64}) return static_cast<To>(value);
    const bool fits = std::abs(value) < From{0x1p63};
    return static_cast<To>(fits ? static_cast<int64_t>(value) : std::numeric_limits<int64_t>::min());
  } else {
    return static_cast<To>(value);
  }
}

template <class T>
T read_element(ScalarType dtype, const void* address) {
  return visit_dtype(dtype, [&](auto stored) {
    std::memcpy(static_cast<void*>(&stored), address, sizeof stored);
    return convert<T>(stored);
  });
}

template <class T>
void write_element(ScalarType dtype, void* address, T value) {
  visit_dtype(dtype, [&]<class Stored>(Stored) {
    const auto stored = convert<Stored>(value);
    std::memcpy(address, &stored, sizeof stored);
  });
}

// Fills `target` with as many converted elements of `source`. Neither dtype is complex.
void convert_elements(ScalarType from, const std::byte* source, ScalarType to, std::span<std::byte> target);

// The bytes of `value` as a `dtype`, in the low end of a word whose other bytes are zero.
template <class T>
uint64_t element_bits(ScalarType dtype, T value) {
  static_assert(std::endian::native == std::endian::little);
  uint64_t bits = 0;
  write_element(dtype, &bits, value);
  return bits;
}

}  // namespace weft::kernels
