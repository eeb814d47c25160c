// libtorch's assertion macros. Each throws weft::Error, in every kind of build.
#pragma once

#include "weft/error.hpp"

// A program that also includes libtorch keeps libtorch's.
#ifndef TORCH_CHECK

/// The message is the parts after the condition, or else the condition's own text.
#define TORCH_CHECK(condition, ...)                                                        \
  do {                                                                                     \
    if (!(condition)) [[unlikely]] {                                                       \
      ::weft::fail_check("Expected " #condition " to be true" __VA_OPT__(, ) __VA_ARGS__); \
    }                                                                                      \
  } while (false)

#define AT_ASSERT(condition, ...) \
  WEFT_CHECK(condition, __FILE__, ":", __LINE__, ": the assertion " #condition " failed" __VA_OPT__(". ", ) __VA_ARGS__)
#define TORCH_INTERNAL_ASSERT(...) AT_ASSERT(__VA_ARGS__)
#define AT_ERROR(...) ::weft::fail(__VA_ARGS__)

#endif

namespace weft {

/// Throws an `Error` whose message is `str(parts...)`, or `fallback` if there are none.
template <class... Parts>
[[noreturn]] void fail_check([[maybe_unused]] const char* fallback, const Parts&... parts) {
  if constexpr (sizeof...(parts) == 0) {
    fail(fallback);
  } else {
    fail(parts...);
  }
}

}  // namespace weft
