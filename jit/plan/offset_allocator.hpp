// Hands out offsets in one block of memory, first fit.
#pragma once

#include <cstdint>

#include "trace/small_vector.hpp"

namespace weft::jit {

class OffsetAllocator {
 public:
  int64_t allocate(int64_t bytes);
  void release(int64_t offset, int64_t bytes);
  int64_t size() const { return size_; }

 private:
  struct Hole {
    int64_t start = 0;
    int64_t end = 0;
  };

  trace::SmallVector<Hole, 8> holes_;  // In order. Neighbours are merged.
  int64_t size_ = 0;
};

}  // namespace weft::jit
