// Whole kernels, as CUDA text.
#pragma once

#include <bitset>
#include <span>
#include <string>
#include <vector>

#include "jit/cuda/device_code.hpp"
#include "jit/schedule/schedule.hpp"

namespace weft::jit::cuda {

// Every kernel takes (i64 table, ShortTable short_table), and blocks of kThreads.
struct KernelSource {
  std::string name;
  std::string text;
  std::bitset<kDeviceFileCount> files;  // Those that it calls.
};

// Runs strands whose loops have these texts. A loop's form is its position among them.
KernelSource loop_kernel(std::span<const std::string* const> loops, bool reduces);

// Runs stages that are like this one, which is no loop.
KernelSource library_kernel(const Stage& stage);

// Works out a table's formulas.
KernelSource sizes_kernel();

// One program, with the files that the kernels call.
std::string program_of(std::span<const KernelSource* const> kernels);

}  // namespace weft::jit::cuda
