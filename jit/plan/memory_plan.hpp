// Where each temporary lives. One that a single strand writes and reads, block by block, needs only one block's
// worth of each thread's scratch, and never leaves the cache. The rest share an arena, by lifetime.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "jit/schedule/schedule.hpp"

namespace weft::jit {

// Hands out offsets in one block of memory, first fit.
class OffsetAllocator {
 public:
  int64_t allocate(int64_t bytes);
  void release(int64_t offset, int64_t bytes);
  int64_t size() const { return size_; }

 private:
  std::map<int64_t, int64_t> free_;  // Start to end. Neighbours are merged.
  int64_t size_ = 0;
};

struct MemoryPlan {
  struct Place {
    bool is_in_scratch = false;
    int64_t offset = 0;
  };

  std::vector<Place> places;  // By buffer.
  int64_t arena_bytes = 0;
  std::vector<int64_t> scratch_bytes;  // By the first stage of a strand: what its temporaries take.
};

MemoryPlan plan_memory(const Schedule& schedule);

}  // namespace weft::jit
