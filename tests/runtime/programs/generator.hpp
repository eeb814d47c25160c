// Random programs, and the settings to run each under.
#pragma once

#include <cstdint>
#include <vector>

#include "tests/runtime/programs/program.hpp"

namespace weft::programs {

// With an odd seed, sizes change from round to round: plain ones, and ones that depend on values.
Program generate_program(uint64_t seed);

// Every pass on, at 1, 2, 3 and 8 threads; then each pass off, at one of those counts.
std::vector<jit::Options> options_to_try(kernels::Isa isa, uint64_t seed);

}  // namespace weft::programs
