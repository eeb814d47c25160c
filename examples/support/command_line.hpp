// Reads the flags of an example or a benchmark, and reports its errors.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <variant>
#include <vector>
#include <weft/device.hpp>

namespace examples {

struct Flag {
  const char* name;
  /// What it sets. Its value now is the default. A bool is switched off by a flag that takes no value.
  std::variant<std::string*, int64_t*, double*, weft::Device*, bool*> target;
  const char* help;
  /// The smallest value allowed, if the target is an integer. A double may not be negative.
  int64_t least = 1;
};

/// Sets the flags' targets, and calls `work`. Returns the exit status: 1 if that throws, and 2 if the flags are wrong.
int run(int argc, char** argv, const char* summary, const std::vector<Flag>& flags, const std::function<void()>& work);

}  // namespace examples
