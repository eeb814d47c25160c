// The instruction sets that weft generates code for.
#pragma once

#include <cstdint>

namespace weft::kernels {

// In rising order: a processor that runs one runs those before it.
enum class Isa : uint8_t {
  portable,  // No generated code: the interpreter.
  avx2,      // With FMA, F16C and BMI2.
  avx512,    // F, DQ, BW and VL.
};

// The best that this processor and operating system run.
Isa host_isa();

}  // namespace weft::kernels
