// Hands out offsets in an arena, first fit. Buffers whose live ranges do not overlap may share memory.
#pragma once

#include <cstdint>
#include <span>

#include "jit/schedule/buffer_assignment.hpp"

namespace weft::jit {

class OffsetAllocator {
 public:
  // Buffers must come in the order that their live ranges begin.
  int64_t allocate(int64_t bytes, LiveRange live);
  int64_t size() const { return size_; }

 private:
  struct Interval {
    int64_t start = 0;
    int64_t end = 0;
  };

  struct Taken {
    Interval range;
    int32_t last_use = 0;
  };

  void release(Interval range);

  SmallVector<Interval, 8> holes_;  // In order. Neighbours are merged.
  SmallVector<Taken, 64> taken_;    // A min-heap by last use.
  int64_t size_ = 0;
};

struct ArenaBuffer {
  int64_t bytes = 0;
  LiveRange live{};
  int64_t offset = 0;
};

// Places the largest buffers first, which leaves fewer holes than first fit but takes quadratic time. Sets their
// offsets, and returns the arena's size.
int64_t place_by_size(std::span<ArenaBuffer> buffers);

}  // namespace weft::jit
