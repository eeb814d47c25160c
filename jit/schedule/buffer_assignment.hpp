// Buffer assignment, for every device: the live range and base pointer of each buffer, and which outputs reuse a
// donated input. A back end then allocates the temporaries, in an arena (OffsetAllocator) or at bases of their own.
#pragma once

#include <cstdint>
#include <vector>

#include "jit/schedule/schedule.hpp"

namespace weft::jit {

// The first and last of the schedule's launches that touch a buffer.
struct LiveRange {
  int32_t first = kNone;
  int32_t last = kNone;
};

struct BufferUse {
  LiveRange live;
  int32_t base = kNone;       // Of an input or an output.
  int64_t element_bytes = 1;  // Of the widest dtype that it is accessed as.

  bool is_used() const { return live.first != kNone; }
};

// Memory that has a base of its own: an output, or temporaries.
struct Allocation {
  int32_t base = 0;
  Size bytes = 0;
  LiveRange live{};  // An output that nothing writes begins after the last launch.
  bool is_output = false;
  int32_t reused_input = kNone;
};

// A symbol's value is this int64 at a base, once the launches before `launch` have run.
struct SymbolRead {
  int32_t symbol = 0;
  int32_t base = kNone;  // kNone if it is one of the run's scalars.
  int64_t element = 0;
  int32_t launch = 0;
};

struct BufferAssignment {
  std::vector<BufferUse> uses;  // By buffer.
  std::vector<Allocation> allocations;
  std::vector<SymbolRead> symbol_reads;
  int32_t first_output_base = 0;
  int32_t output_count = 0;
  int32_t base_count = 0;

  Allocation& add_allocation(const Size& bytes, LiveRange live) {
    return allocations.emplace_back(Allocation{.base = base_count++, .bytes = bytes, .live = live});
  }
};

// The bases are numbered in order: `fixed_bases` of the back end's own, the inputs, the outputs, and added allocations.
BufferAssignment assign_buffers(const Schedule& schedule, int32_t fixed_bases, int32_t input_count);

}  // namespace weft::jit
