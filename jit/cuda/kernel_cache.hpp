// The cache of loaded device kernels. It is keyed by source text, so different plans share entries.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "jit/cuda/kernel_source.hpp"
#include "kernels/cuda/module.hpp"

namespace weft::jit::cuda {

struct LoadedDeviceKernel {
  std::shared_ptr<const kernels::cuda::Module> module;
  kernels::cuda::FunctionHandle function = nullptr;
};

// Compiles the misses in parallel. The cache is bounded, and safe to use from many threads.
std::vector<std::shared_ptr<const LoadedDeviceKernel>> find_or_compile(
    int device, std::span<const DeviceKernelSource* const> sources);

}  // namespace weft::jit::cuda
