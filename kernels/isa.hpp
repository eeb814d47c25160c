// The instruction sets that weft generates code for.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace weft::kernels {

// In rising order: a processor that runs one runs those before it.
enum class Isa : uint8_t {
  portable,  // No generated code: the interpreter.
  avx2,      // With FMA, F16C and BMI2.
  avx512,    // F, DQ, BW and VL.
};

// As WEFT_ISA spells them.
constexpr std::array<std::string_view, 3> kIsaNames{"portable", "avx2", "avx512"};
inline std::string_view isa_name(Isa isa) { return kIsaNames.at(static_cast<size_t>(isa)); }

// The best that this processor and operating system run.
Isa host_isa();

// Whether this processor has AVX512-BF16, whose dot product takes pairs of bfloat16 and adds them to float32 sums.
bool host_has_bfloat16_dot();

}  // namespace weft::kernels
