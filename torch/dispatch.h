// The AT_DISPATCH macros, which call a lambda with `scalar_t` as a dtype's C++ type.
#pragma once

#include <type_traits>

#include "weft/weft.hpp"

namespace torch::detail {

inline weft::ScalarType dispatched_dtype(weft::ScalarType dtype) { return dtype; }
inline weft::ScalarType dispatched_dtype(const weft::DeprecatedTypeProperties& type) { return type.scalarType(); }

template <weft::ScalarType kDtype>
struct ElementOf;
template <>
struct ElementOf<weft::kBool> : std::type_identity<bool> {};
template <>
struct ElementOf<weft::kByte> : std::type_identity<uint8_t> {};
template <>
struct ElementOf<weft::kChar> : std::type_identity<int8_t> {};
template <>
struct ElementOf<weft::kShort> : std::type_identity<int16_t> {};
template <>
struct ElementOf<weft::kInt> : std::type_identity<int32_t> {};
template <>
struct ElementOf<weft::kLong> : std::type_identity<int64_t> {};
template <>
struct ElementOf<weft::kUInt16> : std::type_identity<uint16_t> {};
template <>
struct ElementOf<weft::kUInt32> : std::type_identity<uint32_t> {};
template <>
struct ElementOf<weft::kUInt64> : std::type_identity<uint64_t> {};
template <>
struct ElementOf<weft::kHalf> : std::type_identity<weft::Half> {};
template <>
struct ElementOf<weft::kBFloat16> : std::type_identity<weft::BFloat16> {};
template <>
struct ElementOf<weft::kFloat> : std::type_identity<float> {};
template <>
struct ElementOf<weft::kDouble> : std::type_identity<double> {};

}  // namespace torch::detail

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are lists of cases.
#define AT_DISPATCH_SWITCH(type, name, ...)                                                               \
  [&] {                                                                                                   \
    switch (const ::weft::ScalarType dispatched = ::torch::detail::dispatched_dtype(type)) {              \
      __VA_ARGS__                                                                                         \
      default: throw ::weft::Error(::weft::str('"', name, "\" not implemented for '", dispatched, '\'')); \
    }                                                                                                     \
  }()
// NOLINTEND(bugprone-macro-parentheses)

#define AT_DISPATCH_CASE(dtype, ...)                                           \
  case dtype: {                                                                \
    using scalar_t [[maybe_unused]] = ::torch::detail::ElementOf<dtype>::type; \
    return __VA_ARGS__();                                                      \
  }
#define AT_DISPATCH_CASE_FLOATING_TYPES(...) \
  AT_DISPATCH_CASE(::weft::kFloat, __VA_ARGS__) AT_DISPATCH_CASE(::weft::kDouble, __VA_ARGS__)
#define AT_DISPATCH_CASE_INTEGRAL_TYPES(...)    \
  AT_DISPATCH_CASE(::weft::kByte, __VA_ARGS__)  \
  AT_DISPATCH_CASE(::weft::kChar, __VA_ARGS__)  \
  AT_DISPATCH_CASE(::weft::kShort, __VA_ARGS__) \
  AT_DISPATCH_CASE(::weft::kInt, __VA_ARGS__) AT_DISPATCH_CASE(::weft::kLong, __VA_ARGS__)
#define AT_DISPATCH_CASE_ALL_TYPES(...) \
  AT_DISPATCH_CASE_INTEGRAL_TYPES(__VA_ARGS__) AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__)

#define AT_DISPATCH_FLOATING_TYPES(type, name, ...) \
  AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__))
#define AT_DISPATCH_INTEGRAL_TYPES(type, name, ...) \
  AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_INTEGRAL_TYPES(__VA_ARGS__))
#define AT_DISPATCH_ALL_TYPES(type, name, ...) AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_ALL_TYPES(__VA_ARGS__))
#define AT_DISPATCH_FLOATING_TYPES_AND(extra, type, name, ...) \
  AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__) AT_DISPATCH_CASE(extra, __VA_ARGS__))
#define AT_DISPATCH_FLOATING_TYPES_AND2(first, second, type, name, ...)                                \
  AT_DISPATCH_SWITCH(type, name,                                                                       \
                     AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__) AT_DISPATCH_CASE(first, __VA_ARGS__) \
                         AT_DISPATCH_CASE(second, __VA_ARGS__))
#define AT_DISPATCH_ALL_TYPES_AND(extra, type, name, ...) \
  AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_ALL_TYPES(__VA_ARGS__) AT_DISPATCH_CASE(extra, __VA_ARGS__))
#define AT_DISPATCH_ALL_TYPES_AND2(first, second, type, name, ...)                                \
  AT_DISPATCH_SWITCH(type, name,                                                                  \
                     AT_DISPATCH_CASE_ALL_TYPES(__VA_ARGS__) AT_DISPATCH_CASE(first, __VA_ARGS__) \
                         AT_DISPATCH_CASE(second, __VA_ARGS__))
#define AT_DISPATCH_FLOATING_TYPES_AND_HALF(type, name, ...) \
  AT_DISPATCH_FLOATING_TYPES_AND(::weft::kHalf, type, name, __VA_ARGS__)
