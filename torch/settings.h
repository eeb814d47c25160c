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

  /// These choose among the kernels of libraries that weft does not use, so they are only kept.
  bool userEnabledCuDNN() const { return enables_cudnn_; }
  void setUserEnabledCuDNN(bool on) { enables_cudnn_ = on; }
  bool benchmarkCuDNN() const { return benchmarks_cudnn_; }
  void setBenchmarkCuDNN(bool on) { benchmarks_cudnn_ = on; }
  bool deterministicCuDNN() const { return has_deterministic_cudnn_; }
  void setDeterministicCuDNN(bool on) { has_deterministic_cudnn_ = on; }
  bool allowTF32CuDNN() const { return allows_tf32_cudnn_; }
  void setAllowTF32CuDNN(bool on) { allows_tf32_cudnn_ = on; }
  bool userEnabledMkldnn() const { return enables_mkldnn_; }
  void setUserEnabledMkldnn(bool on) { enables_mkldnn_ = on; }

 private:
  std::atomic<bool> is_deterministic_{false};
  std::atomic<bool> enables_cudnn_{true};
  std::atomic<bool> benchmarks_cudnn_{false};
  std::atomic<bool> has_deterministic_cudnn_{false};
  std::atomic<bool> allows_tf32_cudnn_{true};
  std::atomic<bool> enables_mkldnn_{true};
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
