// Makes allocations fail on demand: operator new, and the malloc, realloc, posix_memalign and mmap that weft calls.
#pragma once

#include <cstdint>

namespace weft::limits {

// While it lives, allocations are numbered from 0, and those from `first` up to `end` fail.
class FailingAllocations {
 public:
  FailingAllocations(int64_t first, int64_t end);
  FailingAllocations(const FailingAllocations&) = delete;
  FailingAllocations& operator=(const FailingAllocations&) = delete;
  ~FailingAllocations();
};

// Of the latest FailingAllocations.
int64_t allocations_seen();

}  // namespace weft::limits
