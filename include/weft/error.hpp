// The exception that weft throws, and helpers that build its message.
#pragma once

#include <locale>
#include <sstream>
#include <stdexcept>
#include <string>

namespace weft {

/// Every failure that weft reports. The message begins with the name of the op or file concerned.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;

  std::string msg() const { return what(); }
  const char* what_without_backtrace() const noexcept { return what(); }
};

/// A stream that ignores the program's locale, whose separators would break file headers and generated code.
inline std::ostringstream plain_stream() {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  return text;
}

/// Prints each part with `<<` to a plain stream, and joins the results.
template <class... Parts>
std::string str(const Parts&... parts) {
  std::ostringstream text = plain_stream();
  ((text << parts), ...);
  return text.str();
}

/// Throws an `Error` whose message is `str(parts...)`.
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) {
  throw Error(str(parts...));
}

}  // namespace weft

/// Throws `weft::Error` unless `condition` holds. The message parts are evaluated only on failure.
#define WEFT_CHECK(condition, ...)   \
  do {                               \
    if (!(condition)) [[unlikely]] { \
      ::weft::fail(__VA_ARGS__);     \
    }                                \
  } while (false)
