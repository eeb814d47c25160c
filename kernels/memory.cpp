#include "kernels/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "weft/error.hpp"

namespace weft::kernels {
namespace {

constexpr int64_t kPage = 4096;
constexpr int64_t kHugePage = int64_t{2} << 20;
constexpr int64_t kLargestBlock = int64_t{1} << 48;
constexpr int64_t kSmallestColoured = 4 * kPage;
constexpr int kClassesPerDoubling = 8;
constexpr size_t kClassCount = size_t{48} * kClassesPerDoubling;

#ifdef __SANITIZE_ADDRESS__
constexpr bool kCaches = false;  // Reuse would hide stale pointers from the sanitizer.
#else
constexpr bool kCaches = true;
#endif

struct SizeClass {
  size_t index;
  int64_t bytes;
};

SizeClass size_class(int64_t bytes) {
  const int64_t lines = ceil_div(std::max<int64_t>(bytes, 1), kAlignment);
  const int shift = std::max(0, static_cast<int>(std::bit_width(static_cast<uint64_t>(lines - 1))) - 4);
  const int64_t steps = ceil_div(lines, int64_t{1} << shift);
  return {.index = static_cast<size_t>((int64_t{shift} * kClassesPerDoubling) + steps),
          .bytes = (steps << shift) * kAlignment};
}

class Allocator {
 public:
  std::shared_ptr<std::byte> allocate(int64_t bytes) {
    if (kCaches && bytes < kSmallestColoured) {
      const SizeClass size = size_class(bytes + kAlignment);
      auto* const block = static_cast<std::byte*>(take(size, bytes));
      return {block + kAlignment, [](std::byte* /*start*/) {}, Header<std::byte>{this, block, bytes}};
    }
    // Cache colouring: large blocks start at different offsets within a page. Otherwise the arrays that one loop walks
    // in step would all compete for the same cache sets.
    const bool is_coloured = bytes >= kSmallestColoured;
    const SizeClass size = size_class(bytes + (is_coloured ? kPage : 0));
    void* const block = take(size, bytes);
    const int64_t colour = is_coloured ? (next_colour_++ * 5 * kAlignment) % kPage : 0;
    return {static_cast<std::byte*>(block) + colour,
            [this, block, size, bytes](std::byte* /*start*/) { give_back(block, size, bytes); }};
  }

  int64_t in_use() const { return in_use_.load(std::memory_order_relaxed); }

  void count_foreign(int64_t bytes) {
    const std::scoped_lock lock(mutex_);
    foreign_ += bytes;
    count(bytes);
  }

  int64_t peak() {
    const std::scoped_lock lock(mutex_);
    return peak_ - level_at_reset_;
  }

  void reset_peak() {
    const std::scoped_lock lock(mutex_);
    peak_ = level_at_reset_ = in_use();
  }

 private:
  // Puts a shared_ptr's control block in the first cache line of a small block, which saves a call of malloc.
  template <class T>
  struct Header {
    using value_type = T;

    Header(Allocator* owner, std::byte* block, int64_t bytes) : owner(owner), block(block), bytes(bytes) {}
    template <class U>
    explicit Header(const Header<U>& other) : Header(other.owner, other.block, other.bytes) {}

    T* allocate(size_t /*one*/) const {
      static_assert(sizeof(T) <= kAlignment);
      return reinterpret_cast<T*>(block);
    }
    void deallocate(T* /*header*/, size_t /*one*/) const {
      owner->give_back(block, size_class(bytes + kAlignment), bytes);
    }

    Allocator* owner;
    std::byte* block;
    int64_t bytes;
  };

  struct FreeBlock {
    FreeBlock* next;
  };

  void count(int64_t bytes) {
    in_use_.store(in_use() + bytes, std::memory_order_relaxed);
    peak_ = std::max(peak_, in_use());
  }

  void* take(SizeClass size, int64_t bytes) {
    const std::scoped_lock lock(mutex_);
    void* block = free_[size.index];
    if (block != nullptr) {
      free_[size.index] = free_[size.index]->next;
      cached_ -= size.bytes;
    } else {
      block = fresh_block(size);
    }
    count(bytes);
    high_water_ = std::max(high_water_, in_use() - foreign_);
    return block;
  }

  void give_back(void* block, SizeClass size, int64_t bytes) {
    const std::scoped_lock lock(mutex_);
    count(-bytes);
    free_[size.index] = new (block) FreeBlock{free_[size.index]};
    cached_ += size.bytes;
    if (!kCaches) release_cache();
  }

  void* fresh_block(SizeClass size) {
    // Cached and live blocks together may reach 1.5 times the program's peak need. A large block of a new size usually
    // replaces a cached one, as the second step's arena does the first's, so the cache is then released too.
    constexpr int64_t kSlack = int64_t{16} << 20;
    constexpr int64_t kLargeShare = 16;
    const int64_t bytes = size.bytes;
    const int64_t needed = in_use() - foreign_ + bytes;
    const bool is_new_and_large =
        !std::exchange(has_allocated_[size.index], true) && bytes > std::max(needed / kLargeShare, kHugePage);
    if (is_new_and_large || cached_ + needed > high_water_ + (high_water_ / 2) + kSlack) release_cache();

    const int64_t alignment = bytes >= 2 * kHugePage ? kHugePage : kAlignment;
    void* block = nullptr;
    if (posix_memalign(&block, alignment, bytes) != 0) {
      release_cache();
      if (posix_memalign(&block, alignment, bytes) != 0) throw OutOfMemory(bytes, str(", with ", in_use(), " in use"));
    }
    if (alignment == kHugePage) madvise(block, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
    return block;
  }

  void release_cache() {
    for (FreeBlock*& head : free_) {
      while (FreeBlock* const block = head) {
        head = block->next;
        std::free(block);
      }
    }
    cached_ = 0;
  }

  std::mutex mutex_;
  std::array<FreeBlock*, kClassCount> free_{};
  std::array<bool, kClassCount> has_allocated_{};
  std::atomic<int64_t> in_use_{0};
  std::atomic<int64_t> next_colour_{0};
  int64_t foreign_ = 0;  // The part of `in_use_` that other allocators hold.
  int64_t cached_ = 0;
  int64_t high_water_ = 0;
  int64_t peak_ = 0;
  int64_t level_at_reset_ = 0;
};

// Never destroyed, since static tensors give their memory back during exit.
Allocator& allocator() {
  static auto* const instance = new Allocator();
  return *instance;
}

constinit std::atomic<CheckingAllocator> checking_allocator{nullptr};

}  // namespace

std::shared_ptr<std::byte> allocate(int64_t bytes) {
  check_allocation_size(bytes);
  const CheckingAllocator checking = checking_allocator.load(std::memory_order_relaxed);
  return checking != nullptr ? checking(bytes) : allocator().allocate(bytes);
}

void set_checking_allocator(CheckingAllocator allocate) { checking_allocator = allocate; }

bool has_checking_allocator() { return checking_allocator.load(std::memory_order_relaxed) != nullptr; }

void check_allocation_size(int64_t bytes) {
  if (bytes < 0 || bytes > kLargestBlock) throw OutOfMemory(bytes, "");
}

int64_t class_bytes(int64_t bytes) { return size_class(bytes).bytes; }

void count_bytes(int64_t bytes) { allocator().count_foreign(bytes); }

int64_t bytes_in_use() { return allocator().in_use(); }

int64_t peak_bytes() { return allocator().peak(); }

void reset_peak_bytes() { allocator().reset_peak(); }

}  // namespace weft::kernels
