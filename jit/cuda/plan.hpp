// A schedule made ready for a CUDA device. Each of the schedule's kernels is a round of batches, and a batch is like
// work that one CUDA kernel does from a table, however many pieces it has.
#pragma once

#include <memory>
#include <vector>

#include "jit/cuda/kernel_source.hpp"
#include "jit/cuda/loop_form.hpp"
#include "jit/schedule/buffer_assignment.hpp"

namespace weft::jit::cuda {

using KernelId = int32_t;

// The addresses that a run supplies. These come first, then the inputs, the outputs, and the temporaries.
enum Base : uint8_t { kArenaBase, kCounterBase, kTableBase, kFixedBases };

struct LoopJob {
  const Stage* stage = nullptr;
  LoopForm form;
  int32_t form_number = 0;  // Within its kernel.
};

struct StrandJob {
  Size units = 1;
  std::vector<LoopJob> loops;
};

// It has either strands of loops, or other stages of one kind.
struct Batch {
  KernelId kernel = 0;
  std::vector<StrandJob> strands{};
  std::vector<const Stage*> stages{};
};

struct Round {
  std::vector<Batch> batches;
  bool follows_count = false;  // The round before it finishes a size.
};

struct Home {
  int32_t base = kNone;
  Size offset = 0;  // In bytes.
};

struct Plan {
  Options options;
  std::shared_ptr<const Schedule> schedule;
  std::vector<KernelSource> kernels;
  KernelId sizes_kernel = kNone;
  std::vector<Round> rounds;
  // Its allocations are in order of their first rounds. It reads only the symbols that the host is not given.
  BufferAssignment buffers;
  std::vector<Home> homes;  // By buffer.

  // Whether some of its sizes are arguments.
  bool takes_sizes() const { return buffers.symbol_reads.size() < schedule->symbols.size(); }
};

// It needs no device.
Plan build_plan(std::shared_ptr<const Schedule> schedule, int32_t input_count);

}  // namespace weft::jit::cuda
