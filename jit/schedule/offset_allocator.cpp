#include "jit/schedule/offset_allocator.hpp"

#include <algorithm>
#include <functional>
#include <vector>

#include "kernels/memory.hpp"

namespace weft::jit {

int64_t OffsetAllocator::allocate(int64_t bytes, LiveRange live) {
  for (; !taken_.empty() && taken_.front().last_use < live.first; taken_.pop_back()) {
    release(taken_.front().range);
    std::ranges::pop_heap(taken_, std::greater(), &Taken::last_use);
  }
  bytes = kernels::round_up(std::max<int64_t>(bytes, 1), kernels::kAlignment);
  Interval* const hole = std::ranges::find_if(
      holes_, [&](const Interval& each) { return each.end - each.start >= bytes || each.end == size_; });
  int64_t offset = size_;
  if (hole != holes_.end()) {
    offset = hole->start;
    hole->start += bytes;
    if (hole->start >= hole->end) holes_.erase(hole);
  }
  size_ = std::max(size_, offset + bytes);
  taken_.push_back({.range = {.start = offset, .end = offset + bytes}, .last_use = live.last});
  std::ranges::push_heap(taken_, std::greater(), &Taken::last_use);
  return offset;
}

void OffsetAllocator::release(Interval range) {
  Interval* next = std::ranges::lower_bound(holes_, range.start, {}, &Interval::start);
  if (next != holes_.end() && next->start == range.end) {
    range.end = next->end;
    next = holes_.erase(next);
  }
  if (next != holes_.begin() && next[-1].end == range.start) {
    next[-1].end = range.end;
  } else {
    holes_.insert(next, range);
  }
}

int64_t place_by_size(std::span<ArenaBuffer> buffers) {
  std::vector<ArenaBuffer*> by_size;
  for (ArenaBuffer& buffer : buffers) {
    buffer.bytes = kernels::round_up(std::max<int64_t>(buffer.bytes, 1), kernels::kAlignment);
    by_size.push_back(&buffer);
  }
  std::ranges::stable_sort(by_size, std::greater(), &ArenaBuffer::bytes);
  std::vector<ArenaBuffer> placed;  // By offset.
  int64_t size = 0;
  for (ArenaBuffer* const buffer : by_size) {
    buffer->offset = 0;
    for (const ArenaBuffer& other : placed) {
      if (other.offset >= buffer->offset + buffer->bytes) break;
      if (other.live.first <= buffer->live.last && buffer->live.first <= other.live.last)
        buffer->offset = std::max(buffer->offset, other.offset + other.bytes);
    }
    placed.insert(std::ranges::upper_bound(placed, buffer->offset, {}, &ArenaBuffer::offset), *buffer);
    size = std::max(size, buffer->offset + buffer->bytes);
  }
  return size;
}

}  // namespace weft::jit
