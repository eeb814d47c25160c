#include "kernels/cuda/memory.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "kernels/cuda/context.hpp"
#include "kernels/cuda/stream.hpp"
#include "kernels/memory.hpp"
#include "weft/error.hpp"

namespace weft::kernels::cuda {
namespace {

constexpr int64_t kSmallestBlock = 256;

// Free blocks, by size. The lowest address goes first, whatever order they came back in, so a repeated step gets the
// same addresses each time, and its graph stays valid.
class DevicePool {
 public:
  explicit DevicePool(int device) : device_(device) {}

  Address take(int64_t bytes) {
    if (const Address cached = take_cached(bytes)) return cached;
    if (has_too_much_cached(bytes)) release_cache();
    const Current current(device_);
    Address block = 0;
    Status status = driver().allocate(&block, bytes);
    if (status == kOutOfMemory) {
      release_cache();
      status = driver().allocate(&block, bytes);
    }
    const std::scoped_lock lock(mutex_);
    if (status == kOutOfMemory) throw OutOfMemory(bytes, str(" on cuda:", device_, ", with ", in_use_, " in use"));
    check(status, "allocate memory");
    note_taken(bytes);
    return block;
  }

  void give_back(Address block, int64_t bytes) {
    const std::scoped_lock lock(mutex_);
    free_[bytes].insert(block);
    in_use_ -= bytes;
    cached_ += bytes;
  }

 private:
  void note_taken(int64_t bytes) {
    in_use_ += bytes;
    high_water_ = std::max(high_water_, in_use_);
  }

  Address take_cached(int64_t bytes) {
    const std::scoped_lock lock(mutex_);
    std::set<Address>& blocks = free_[bytes];
    if (blocks.empty()) return 0;
    cached_ -= bytes;
    note_taken(bytes);
    return blocks.extract(blocks.begin()).value();
  }

  // Cached blocks of unused sizes may total as much as the program's peak need.
  bool has_too_much_cached(int64_t wanted) {
    constexpr int64_t kSlack = int64_t{256} << 20;
    const std::scoped_lock lock(mutex_);
    return cached_ > std::max(high_water_, in_use_ + wanted) + kSlack;
  }

  void release_cache() {
    std::map<int64_t, std::set<Address>> released;
    {
      const std::scoped_lock lock(mutex_);
      released.swap(free_);
      cached_ = 0;
    }
    synchronize(device_);  // Queued work may still use them.
    const Current current(device_);
    for (const auto& [bytes, blocks] : released) {
      for (const Address block : blocks) check(driver().free(block), "free memory");
    }
  }

  int device_;
  std::mutex mutex_;
  std::map<int64_t, std::set<Address>> free_;
  int64_t in_use_ = 0;
  int64_t cached_ = 0;
  int64_t high_water_ = 0;
};

// Pinning takes about a millisecond, so small blocks are cut from larger ones. The stream bounds how many are in use.
class PinnedPool {
 public:
  explicit PinnedPool(int device) : device_(device) {}

  std::byte* take(int64_t bytes) {
    constexpr int64_t kSmallestChunk = int64_t{256} << 10;
    const std::scoped_lock lock(mutex_);
    std::vector<std::byte*>& blocks = free_[bytes];
    if (blocks.empty()) {
      const int64_t chunk_bytes = std::max(bytes, kSmallestChunk);
      const Current current(device_);
      void* chunk = nullptr;
      check(driver().allocate_pinned(&chunk, chunk_bytes, 0), "pin host memory");
      for (int64_t start = 0; start < chunk_bytes; start += bytes)
        blocks.push_back(static_cast<std::byte*>(chunk) + start);
    }
    std::byte* const block = blocks.back();
    blocks.pop_back();
    return block;
  }

  void give_back(std::byte* block, int64_t bytes) {
    const std::scoped_lock lock(mutex_);
    free_[bytes].push_back(block);
  }

 private:
  int device_;
  std::mutex mutex_;
  std::map<int64_t, std::vector<std::byte*>> free_;  // By size, which is a power of two.
};

std::shared_ptr<std::byte> take_block(int device, int64_t bytes, int64_t counted_bytes) {
  check_allocation_size(bytes);
  const int64_t rounded = round_up(class_bytes(bytes), kSmallestBlock);
  auto& pool = per_device<DevicePool>(device);
  auto* const block = reinterpret_cast<std::byte*>(pool.take(rounded));
  count_bytes(counted_bytes);
  return {block, [&pool, rounded, counted_bytes](std::byte* start) {
            count_bytes(-counted_bytes);
            pool.give_back(address_of(start), rounded);
          }};
}

}  // namespace

std::shared_ptr<std::byte> allocate(int device, int64_t bytes) { return take_block(device, bytes, bytes); }

std::shared_ptr<std::byte> allocate_uncounted(int device, int64_t bytes) { return take_block(device, bytes, 0); }

std::shared_ptr<std::byte> allocate_pinned(int device, int64_t bytes) {
  const auto rounded = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::max(bytes, kSmallestBlock))));
  auto& pool = per_device<PinnedPool>(device);
  return {pool.take(rounded), [&pool, rounded](std::byte* start) { pool.give_back(start, rounded); }};
}

}  // namespace weft::kernels::cuda
