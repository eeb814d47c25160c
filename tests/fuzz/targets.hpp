// Each parser that weft wrote, behind a function that takes any bytes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft::fuzz {

struct Target {
  std::string_view name;
  // Returns whether the input was accepted. A refusal is a weft::Error; anything else that is thrown is a finding.
  bool (*run)(std::string_view input);
  // Valid inputs, for a fuzzer to start from.
  std::vector<std::string> (*seeds)();
};

const std::vector<Target>& targets();

}  // namespace weft::fuzz
