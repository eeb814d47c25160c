#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>

namespace weft::support {

// A number from the environment, by which a test is made longer than CI can afford.
inline int64_t setting(const char* variable, int64_t fallback) {
  const char* const value = std::getenv(variable);
  return value != nullptr ? std::stoll(value) : fallback;
}

}  // namespace weft::support
