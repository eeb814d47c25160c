// A schedule compiled for a CUDA device. Each of the schedule's launches becomes a parallel region, which is a list of
// batches. A batch is any number of similar jobs that one device kernel runs from a table.
#pragma once

#include <memory>
#include <vector>

#include "jit/cuda/kernel_source.hpp"
#include "jit/cuda/loop_form.hpp"
#include "jit/schedule/buffer_assignment.hpp"

namespace weft::jit::cuda {

using DeviceKernelId = int32_t;

// The addresses that a run supplies. These come first, then the inputs, the outputs, and the temporaries.
enum Base : uint8_t { kArenaBase, kCounterBase, kTableBase, kFixedBases };

struct LoopJob {
  const Kernel* kernel = nullptr;
  LoopForm form;
  int32_t form_number = 0;  // Within its device kernel.
};

struct FusionGroupJob {
  Size units = 1;
  std::vector<LoopJob> loops;
};

// Holds either fusion groups of loops, or matmuls or library kernels of one kind.
struct Batch {
  DeviceKernelId device_kernel = 0;
  std::vector<FusionGroupJob> groups{};
  std::vector<const Kernel*> kernels{};
};

struct ParallelRegion {
  std::vector<Batch> batches;
  bool follows_device_size = false;  // The previous region computes a size.
};

struct Address {
  int32_t base = kNone;
  Size offset = 0;  // In bytes.
};

struct Plan {
  Options options;
  std::shared_ptr<const Schedule> schedule;
  std::vector<DeviceKernelSource> device_kernels;
  DeviceKernelId sizes_device_kernel = kNone;
  std::vector<ParallelRegion> regions;
  // The allocations are sorted by first region. The symbol reads cover only the sizes that the device computes.
  BufferAssignment buffers;
  std::vector<Address> addresses;  // By buffer.

  // Whether some of its sizes are arguments.
  bool takes_sizes() const { return buffers.symbol_reads.size() < schedule->symbols.size(); }
};

// Needs no device.
Plan build_plan(std::shared_ptr<const Schedule> schedule, int32_t input_count);

}  // namespace weft::jit::cuda
