// Random programs.
#pragma once

#include <cstdint>

#include "tests/runtime/programs/program.hpp"

namespace weft::programs {

struct GeneratorOptions {
  bool is_portable = false;  // It draws no random numbers, and calls only what libtorch has too.
  int64_t most_moves = INT64_MAX;
};

// With an odd seed, sizes change from round to round: plain ones, and ones that depend on values.
Program generate_program(uint64_t seed, const GeneratorOptions& options = {});

}  // namespace weft::programs
