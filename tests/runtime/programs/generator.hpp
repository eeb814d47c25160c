// Random programs, and the settings to run each under.
#pragma once

#include <cstdint>
#include <vector>

#include "tests/runtime/programs/program.hpp"

namespace weft::programs {

// With an odd seed, sizes change from round to round: plain ones, and ones that depend on values.
Program generate_program(uint64_t seed);

// Each thread count, eager mode, guard pages at either end, and each pass switched off.
std::vector<Setting> settings_to_try(kernels::Isa isa, uint64_t seed);

}  // namespace weft::programs
