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

// Holds either fusion groups of loops, or matmuls or library kernels of one kind.
struct Batch {
  DeviceKernelId device_kernel = kNone;  // A library call has none.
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
  int64_t alignment = kVectorBytes;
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
  bool has_aligned_inputs = true;  // It may run only if every input begins on kVectorBytes.

  // The bytes, up to kVectorBytes, that an operand's start is sure to be aligned to, and to stay aligned to after any
  // number of each of `steps`, which are in elements.
  int64_t alignment_of(const Operand& operand, ShapeRef steps = {}) const;
};

Plan build_plan(std::shared_ptr<const Schedule> schedule, int32_t input_count, bool has_aligned_inputs = true);

}  // namespace weft::jit::cuda
