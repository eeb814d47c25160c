// Whole device kernels, as CUDA text.
#pragma once

#include <bitset>
#include <span>
#include <string>

#include "jit/cuda/device_code.hpp"
#include "jit/schedule/schedule.hpp"

namespace weft::jit::cuda {

// Every device kernel takes (i64 table, ShortTable short_table), and blocks of kThreads.
struct DeviceKernelSource {
  std::string name;
  std::string text;
  std::bitset<kDeviceFileCount> files;  // The support files that it needs.
};

// Runs fusion groups whose loops have these texts. A loop's form is its position among them.
DeviceKernelSource loop_device_kernel(std::span<const std::string* const> loops, bool reduces);

// Runs every matmul or library kernel with the same op and dtype as this one.
DeviceKernelSource library_device_kernel(const Kernel& kernel);

// Computes the words of the table that depend on sizes which only the device knows.
DeviceKernelSource sizes_device_kernel();

// One program, with the files that the device kernels call.
std::string program_of(std::span<const DeviceKernelSource* const> device_kernels);

}  // namespace weft::jit::cuda
