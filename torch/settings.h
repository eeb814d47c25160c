// libtorch's process-wide settings, and its questions about the build.
#pragma once

#include <atomic>
#include <iostream>
#include <string>

#include "weft/weft.hpp"

// NOLINTBEGIN(readability-identifier-naming, readability-convert-member-functions-to-static): libtorch's API.
namespace torch {

inline bool hasCUDA() { return weft::cuda::is_available(); }
inline size_t getNumGPUs() { return weft::cuda::device_count(); }
inline bool hasMPS() { return false; }
inline bool hasMKL() { return false; }
inline bool hasMKLDNN() { return false; }
inline bool hasOpenMP() { return false; }

namespace mps {
inline bool is_available() { return false; }
}  // namespace mps

/// Tuning hints. weft starts its threads when it needs them, and has one pool.
inline void init_num_threads() {}
inline void set_num_interop_threads(int /*threads*/) {}
inline size_t get_num_interop_threads() { return 1; }

class Context {
 public:
  bool hasCUDA() const { return torch::hasCUDA(); }
  bool hasCuDNN() const { return weft::cuda::cudnn_is_available(); }
  bool hasMPS() const { return torch::hasMPS(); }
  bool hasMKL() const { return torch::hasMKL(); }
  bool hasMKLDNN() const { return torch::hasMKLDNN(); }
  bool hasOpenMP() const { return torch::hasOpenMP(); }

  const weft::Generator& defaultGenerator(weft::Device /*device*/) const { return weft::default_generator(); }

  bool allowTF32CuBLAS() const { return weft::cuda::allow_tf32(); }
  void setAllowTF32CuBLAS(bool allow) { weft::cuda::set_allow_tf32(allow); }
  bool userEnabledCuDNN() const { return weft::cuda::cudnn_enabled(); }
  void setUserEnabledCuDNN(bool enabled) { weft::cuda::set_cudnn_enabled(enabled); }
  bool allowTF32CuDNN() const { return weft::cuda::cudnn_allow_tf32(); }
  void setAllowTF32CuDNN(bool allow) { weft::cuda::set_cudnn_allow_tf32(allow); }
  void setFloat32MatmulPrecision(const std::string& precision) { weft::set_float32_matmul_precision(precision); }
  /// It returns false, as libtorch's does where subnormal numbers cannot be flushed.
  bool setFlushDenormal(bool /*on*/) { return false; }

  /// The CPU is always deterministic. A GPU's scatters are not, so asking for it where there is a GPU throws, or warns.
  bool deterministicAlgorithms() const { return is_deterministic_; }
  void setDeterministicAlgorithms(bool on, bool warn_only = false) {
    constexpr const char* kProblem =
        "setDeterministicAlgorithms: on a GPU, floating-point scatters add in an order that varies";
    WEFT_CHECK(!on || warn_only || !hasCUDA(), kProblem);
    if (on && hasCUDA()) std::cerr << "Warning: " << kProblem << '\n';
    is_deterministic_ = on;
  }

  /// These permit 16-bit sums, which weft never uses.
  void setAllowFP16ReductionCuBLAS(bool /*allow*/, bool /*allow_split_k*/ = true) {}
  void setAllowBF16ReductionCuBLAS(bool /*allow*/, bool /*allow_split_k*/ = true) {}

  // These choose among kernels that weft does not use, so they are only kept.
#define WEFT_KEPT_FLAG(getter, setter, initial) \
 public:                                        \
  bool getter() const { return getter##_; }     \
  void setter(bool on) { getter##_ = on; }      \
                                                \
 private:                                       \
  std::atomic<bool> getter##_ = initial
  WEFT_KEPT_FLAG(benchmarkCuDNN, setBenchmarkCuDNN, false);
  WEFT_KEPT_FLAG(deterministicCuDNN, setDeterministicCuDNN, false);
  WEFT_KEPT_FLAG(userEnabledMkldnn, setUserEnabledMkldnn, true);
  WEFT_KEPT_FLAG(deterministicMkldnn, setDeterministicMkldnn, false);
  WEFT_KEPT_FLAG(userEnabledNNPACK, setUserEnabledNNPACK, true);
  WEFT_KEPT_FLAG(allowTF32OneDNN, setAllowTF32OneDNN, false);
  WEFT_KEPT_FLAG(userEnabledFlashSDP, setSDPUseFlash, true);
  WEFT_KEPT_FLAG(userEnabledMemEfficientSDP, setSDPUseMemEfficient, true);
  WEFT_KEPT_FLAG(userEnabledMathSDP, setSDPUseMath, true);
  WEFT_KEPT_FLAG(userEnabledCuDNNSDP, setSDPUseCuDNN, true);
  WEFT_KEPT_FLAG(allowFP16AccumulationCuBLAS, setAllowFP16AccumulationCuBLAS, false);
#undef WEFT_KEPT_FLAG

  std::atomic<bool> is_deterministic_{false};
};

inline Context& globalContext() {
  static Context context;
  return context;
}

/// Any generator serves any device, so this only names a kind for `make_generator`.
struct CPUGeneratorImpl;

template <class Kind>
weft::Generator make_generator(uint64_t seed = weft::Generator::kDefaultSeed) {
  return weft::Generator(seed);
}

namespace detail {

inline weft::Generator createCPUGenerator(uint64_t seed = weft::Generator::kDefaultSeed) {
  return weft::Generator(seed);
}
inline const weft::Generator& getDefaultCPUGenerator() { return weft::default_generator(); }

}  // namespace detail
}  // namespace torch
// NOLINTEND(readability-identifier-naming, readability-convert-member-functions-to-static)
