// How much machine code this process has made, as the system sees it.
#pragma once

#include <cstdint>
#include <fstream>
#include <string>

namespace weft::support {

// Those of the executable pages that belong to no file.
inline int64_t generated_code_bytes() {
  int64_t bytes = 0;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    const bool is_generated = line.find(" r-xp ") != std::string::npos && line.find_first_of("/[") == std::string::npos;
    if (is_generated) bytes += std::stoll(line.substr(line.find('-') + 1), nullptr, 16) - std::stoll(line, nullptr, 16);
  }
  return bytes;
}

}  // namespace weft::support
