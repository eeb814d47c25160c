// The precision of float32 matmuls.
#include "runtime/settings/settings.hpp"
#include "weft/autocast.hpp"
#include "weft/cuda.hpp"
#include "weft/execution.hpp"

namespace weft {

std::string get_float32_matmul_precision() {
  if (runtime::options_of_process().rounds_matmuls) return "medium";
  return cuda::allow_tf32() ? "high" : "highest";
}

// A plan reads the setting, so what was recorded under the old one must run first.
void set_float32_matmul_precision(const std::string& precision) {
  WEFT_CHECK(precision == "highest" || precision == "high" || precision == "medium",
             "set_float32_matmul_precision: the precision must be highest, high or medium, but it is ", precision);
  if (precision == get_float32_matmul_precision()) return;
  synchronize();
  cuda::set_allow_tf32(precision != "highest");
  jit::Options options = runtime::options_of_process();
  options.rounds_matmuls = precision == "medium";
  runtime::exchange_options(options);
}

}  // namespace weft
