#include "jit/schedule/offset_allocator.hpp"

#include <algorithm>
#include <functional>

#include "kernels/memory.hpp"

namespace weft::jit {

int64_t OffsetAllocator::allocate(int64_t bytes, LiveRange live) {
  for (; !taken_.empty() && taken_.front().last_use < live.first; taken_.pop_back()) {
    release(taken_.front().place);
    std::ranges::pop_heap(taken_, std::greater(), &Taken::last_use);
  }
  bytes = kernels::round_up(std::max<int64_t>(bytes, 1), kernels::kAlignment);
  Hole* const hole = std::ranges::find_if(
      holes_, [&](const Hole& each) { return each.end - each.start >= bytes || each.end == size_; });
  int64_t offset = size_;
  if (hole != holes_.end()) {
    offset = hole->start;
    hole->start += bytes;
    if (hole->start >= hole->end) holes_.erase(hole);
  }
  size_ = std::max(size_, offset + bytes);
  taken_.push_back({.place = {.start = offset, .end = offset + bytes}, .last_use = live.last});
  std::ranges::push_heap(taken_, std::greater(), &Taken::last_use);
  return offset;
}

void OffsetAllocator::release(Hole place) {
  Hole* after = std::ranges::lower_bound(holes_, place.start, {}, &Hole::start);
  if (after != holes_.end() && after->start == place.end) {
    place.end = after->end;
    after = holes_.erase(after);
  }
  if (after != holes_.begin() && after[-1].end == place.start) {
    after[-1].end = place.end;
  } else {
    holes_.insert(after, place);
  }
}

}  // namespace weft::jit
