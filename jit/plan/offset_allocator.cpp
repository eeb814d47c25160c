#include "jit/plan/offset_allocator.hpp"

#include <algorithm>

#include "kernels/memory.hpp"

namespace weft::jit {
namespace {

int64_t padded(int64_t bytes) { return kernels::round_up(std::max<int64_t>(bytes, 1), kernels::kAlignment); }

}  // namespace

int64_t OffsetAllocator::allocate(int64_t bytes) {
  bytes = padded(bytes);
  Hole* const hole = std::ranges::find_if(
      holes_, [&](const Hole& each) { return each.end - each.start >= bytes || each.end == size_; });
  int64_t offset = size_;
  if (hole != holes_.end()) {
    offset = hole->start;
    hole->start += bytes;
    if (hole->start >= hole->end) holes_.erase(hole);
  }
  size_ = std::max(size_, offset + bytes);
  return offset;
}

void OffsetAllocator::release(int64_t offset, int64_t bytes) {
  int64_t end = offset + padded(bytes);
  Hole* after = std::ranges::lower_bound(holes_, offset, {}, &Hole::start);
  if (after != holes_.end() && after->start == end) {
    end = after->end;
    after = holes_.erase(after);
  }
  if (after != holes_.begin() && after[-1].end == offset) {
    after[-1].end = end;
  } else {
    holes_.insert(after, {.start = offset, .end = end});
  }
}

}  // namespace weft::jit
