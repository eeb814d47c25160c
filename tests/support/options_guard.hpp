// Chooses the instruction set, passes and thread count for a scope.
#pragma once

#include <string>

#include "runtime/settings/settings.hpp"

namespace weft::support {

class OptionsGuard {
 public:
  explicit OptionsGuard(const jit::Options& options) : previous_(runtime::exchange_options(options)) {}
  OptionsGuard(const OptionsGuard&) = delete;
  OptionsGuard& operator=(const OptionsGuard&) = delete;
  ~OptionsGuard() { runtime::exchange_options(previous_); }

 private:
  jit::Options previous_;
};

inline std::string name_of(kernels::Isa isa) {
  switch (isa) {
    case kernels::Isa::portable: return "portable";
    case kernels::Isa::avx2: return "avx2";
    case kernels::Isa::avx512: return "avx512";
  }
  return {};
}

// The environment variables that give these options.
inline std::string describe(const jit::Options& options) {
  std::string disabled;
  for (size_t pass = 0; pass < jit::kPassNames.size(); ++pass) {
    if (options.uses(static_cast<jit::Pass>(pass))) continue;
    disabled += str(disabled.empty() ? " WEFT_DISABLE=" : ",", jit::kPassNames[pass]);
  }
  return str("WEFT_ISA=", name_of(options.isa), " WEFT_NUM_THREADS=", options.threads, disabled,
             options.saves_any_memory ? ", and Options::saves_any_memory" : "");
}

}  // namespace weft::support
