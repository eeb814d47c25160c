// Tensor and scratch memory. Freed blocks are cached, so a repeated step touches no new page.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "weft/error.hpp"

namespace weft::kernels {

constexpr int64_t kCacheLine = 64;
// The L1 data cache has at least this many ways. Addresses that are a way apart fall in one set.
constexpr int64_t kCacheWays = 8;
constexpr int64_t kCacheWayBytes = 4096;
constexpr int64_t kAlignment = kCacheLine;

constexpr int64_t ceil_div(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
constexpr int64_t round_up(int64_t value, int64_t multiple) { return ceil_div(value, multiple) * multiple; }

// The size, a multiple of `multiple`, of the fewest blocks of about `limit` or less that cover `total` evenly.
constexpr int64_t even_block(int64_t total, int64_t limit, int64_t multiple) {
  return total <= limit ? total : round_up(ceil_div(total, ceil_div(total, limit)), multiple);
}

// For a row that an index picks, which the processor cannot foresee. It follows a long one unaided, once that has
// begun.
inline void prefetch_start(const void* row, int64_t bytes) {
  for (int64_t at = 0; at < bytes && at < 8 * kCacheLine; at += kCacheLine)
    __builtin_prefetch(static_cast<const char*>(row) + at);
  asm volatile("");  // GCC deletes a function that does nothing but prefetch.
}

// Thrown when tensor memory cannot be allocated.
struct OutOfMemory : Error {
  explicit OutOfMemory(const std::string& message) : Error(message) {}
  OutOfMemory(int64_t bytes, const std::string& circumstances)
      : Error(str("out of memory: cannot allocate ", bytes, " bytes", circumstances)) {}
};

// Uninitialised, aligned to kAlignment, and never null. It may throw OutOfMemory.
std::shared_ptr<std::byte> allocate(int64_t bytes);

// For tools that look for stray accesses. While one is set, it supplies every block, and plans give each of their
// temporaries a block of its own. A block need only be aligned to the largest power of two, up to kAlignment, that
// divides its size. Null sets none.
using CheckingAllocator = std::shared_ptr<std::byte> (*)(int64_t bytes);
void set_checking_allocator(CheckingAllocator allocate);
bool has_checking_allocator();

// For the device allocators. The first throws on an absurd size, and the second rounds a size up to its size class.
void check_allocation_size(int64_t bytes);
int64_t class_bytes(int64_t bytes);
// Adds to the bytes in use, which are those of the host and every device together.
void count_bytes(int64_t bytes);

int64_t bytes_in_use();

// The most bytes in use since reset_peak_bytes(), above what was in use then.
int64_t peak_bytes();
void reset_peak_bytes();

}  // namespace weft::kernels
