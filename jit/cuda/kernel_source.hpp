// Whole device kernels, as CUDA text.
#pragma once

#include <bitset>
#include <span>
#include <string>

#include "jit/cuda/device_code.hpp"
#include "jit/schedule/schedule.hpp"

namespace weft::jit::cuda {

struct Plan;

// Every device kernel takes (i64 table, ShortTable short_table).
struct DeviceKernelSource {
  std::string name;
  std::string text;
  std::bitset<kDeviceFileCount> files;  // The support files that it needs.
  int threads = kThreads;               // In a block.
};

// Unless ptxas is told how many blocks must fit on a multiprocessor, it spills registers to fit more.
struct LaunchBounds {
  int threads = kThreads;
  int fewest_blocks = 2;
};

// `statement` runs a `job`, and may use `definitions`.
DeviceKernelSource device_kernel_of(std::string_view kind, const std::string& definitions, const std::string& statement,
                                    std::initializer_list<DeviceFile> files, LaunchBounds bounds = {});

// Runs fusion groups whose loops have these texts. A loop's form is its position among them.
DeviceKernelSource loop_device_kernel(std::span<const std::string* const> loops);

// Runs every matmul or library kernel with the same op, dtypes and kind of layout as this one.
DeviceKernelSource library_device_kernel(const Kernel& kernel, const Plan& plan);

// Computes the words of the table that depend on sizes which only the device knows.
DeviceKernelSource sizes_device_kernel();

// One program, with the files that the device kernels call.
std::string program_of(std::span<const DeviceKernelSource* const> device_kernels);

}  // namespace weft::jit::cuda
