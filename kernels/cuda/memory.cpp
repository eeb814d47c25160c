#include "kernels/cuda/memory.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <utility>

#include "kernels/cuda/context.hpp"
#include "kernels/cuda/stream.hpp"
#include "kernels/memory.hpp"
#include "weft/error.hpp"

namespace weft::kernels::cuda {
namespace {

constexpr int64_t kSmallestBlock = 256;
constexpr int64_t kFewestSharedBytes = int64_t{1} << 20;
// A smaller arena is an ordinary block, which saves waiting for the device when it grows.
constexpr int64_t kFewestSharedArenaBytes = int64_t{64} << 20;

struct Block {
  Address start = 0;
  int64_t bytes = 0;
};

// Free blocks, by size. The lowest address goes first, whatever order they came back in, so a repeated step gets the
// same addresses each time, and its graph stays valid.
class DevicePool {
 public:
  explicit DevicePool(int device) : device_(device) {}

  Block take(int64_t bytes) {
    if (const Block cached = take_cached(bytes); cached.start != 0) return cached;
    if (has_too_much_cached(bytes)) release_cache();
    const Current current(device_);
    Block block{.bytes = bytes};
    Status status = driver().allocate(&block.start, bytes);
    if (status == kOutOfMemory) {
      exchange_arena(nullptr, INT64_MAX);
      release_cache();
      status = driver().allocate(&block.start, bytes);
    }
    const std::scoped_lock lock(mutex_);
    if (status == kOutOfMemory) throw OutOfMemory(bytes, str(" on cuda:", device_, ", with ", in_use_, " in use"));
    check(status, "allocate memory");
    note_taken(bytes);
    return block;
  }

  void give_back(Block block) {
    const std::scoped_lock lock(mutex_);
    free_[block.bytes].insert(block.start);
    in_use_ -= block.bytes;
    cached_ += block.bytes;
  }

  // The arena only grows. What it outgrows goes back to the driver, since no other request is likely to fit that.
  std::shared_ptr<const Block> arena_of(int64_t bytes) {
    if (std::shared_ptr<const Block> known = exchange_arena(nullptr, bytes)) {
      if (known->bytes >= bytes) return known;
      known.reset();
      release_cache();
    }
    std::shared_ptr<const Block> grown(new Block(take(bytes)), [this](const Block* unused) {
      give_back(*unused);
      delete unused;
    });
    exchange_arena(grown, bytes);
    return grown;
  }

 private:
  // Returns the arena, and replaces it unless it has `bytes`. No other lock is taken under the pool's, since a caller
  // may hold a Stream.
  std::shared_ptr<const Block> exchange_arena(std::shared_ptr<const Block> other, int64_t bytes) {
    const std::scoped_lock lock(mutex_);
    return arena_ && arena_->bytes >= bytes ? arena_ : std::exchange(arena_, std::move(other));
  }

  void note_taken(int64_t bytes) {
    in_use_ += bytes;
    high_water_ = std::max(high_water_, in_use_);
  }

  // A large request may take a block of up to twice its size, so that changing lengths share their blocks.
  Block take_cached(int64_t bytes) {
    const std::scoped_lock lock(mutex_);
    const auto found = free_.lower_bound(bytes);
    if (found == free_.end() || found->first > (bytes < kFewestSharedBytes ? bytes : 2 * bytes)) return {};
    const Block block{.start = found->second.extract(found->second.begin()).value(), .bytes = found->first};
    if (found->second.empty()) free_.erase(found);
    cached_ -= block.bytes;
    note_taken(block.bytes);
    return block;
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
  std::shared_ptr<const Block> arena_;
  std::map<int64_t, std::set<Address>> free_;  // No set is empty.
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

int64_t block_bytes(int64_t bytes) {
  check_allocation_size(bytes);
  return round_up(class_bytes(bytes), kSmallestBlock);
}

std::shared_ptr<std::byte> take_block(int device, int64_t bytes, int64_t counted_bytes) {
  auto& pool = per_device<DevicePool>(device);
  const Block block = pool.take(block_bytes(bytes));
  count_bytes(counted_bytes);
  return {reinterpret_cast<std::byte*>(block.start), [&pool, block, counted_bytes](std::byte* /*start*/) {
            count_bytes(-counted_bytes);
            pool.give_back(block);
          }};
}

}  // namespace

std::shared_ptr<std::byte> allocate(int device, int64_t bytes) { return take_block(device, bytes, bytes); }

std::shared_ptr<std::byte> allocate_uncounted(int device, int64_t bytes) { return take_block(device, bytes, 0); }

std::shared_ptr<std::byte> allocate_arena(int device, int64_t bytes) {
  if (bytes < kFewestSharedArenaBytes) return allocate(device, bytes);
  const std::shared_ptr<const Block> arena = per_device<DevicePool>(device).arena_of(block_bytes(bytes));
  count_bytes(bytes);
  return {reinterpret_cast<std::byte*>(arena->start), [arena, bytes](std::byte* /*start*/) { count_bytes(-bytes); }};
}

std::shared_ptr<std::byte> allocate_pinned(int device, int64_t bytes) {
  const auto rounded = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::max(bytes, kSmallestBlock))));
  auto& pool = per_device<PinnedPool>(device);
  return {pool.take(rounded), [&pool, rounded](std::byte* start) { pool.give_back(start, rounded); }};
}

}  // namespace weft::kernels::cuda
