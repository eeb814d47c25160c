#include "kernels/isa.hpp"

namespace weft::kernels {

Isa host_isa() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  // Every processor with these three has F16C too.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2")) {
    return Isa::portable;
  }
  const bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                          __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
  return has_avx512 ? Isa::avx512 : Isa::avx2;
#else
  return Isa::portable;
#endif
}

bool host_has_bfloat16_dot() {
#if defined(__x86_64__)
  return host_isa() == Isa::avx512 && __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

}  // namespace weft::kernels
