// A kernel that a GPU offers for a whole op: a library call, or a hand-written device kernel.
#pragma once

#include <optional>

#include "jit/cuda/jobs.hpp"
#include "jit/schedule/library_kernel.hpp"

namespace weft::jit::cuda {

class GpuKernel : public LibraryKernel {
 public:
  // Nothing, if a library does the work.
  virtual std::optional<DeviceKernelSource> device_kernel(const Kernel& /*kernel*/, const Plan& /*plan*/) const {
    return std::nullopt;
  }
  // Writes the words of a batch's kernels. They have equal device kernels, or else the batch has just one.
  virtual BatchCalls add_calls(TableWriter& table, const Batch& batch) const = 0;

  void run(const KernelBlock& /*block*/) const final { fail(name(), " runs only on a GPU"); }
};

inline const GpuKernel* as_gpu_kernel(const Kernel& kernel) {
  return dynamic_cast<const GpuKernel*>(kernel.library.get());
}

}  // namespace weft::jit::cuda
