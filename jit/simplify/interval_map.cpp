#include "jit/simplify/interval_map.hpp"

#include <algorithm>

namespace weft::jit {

void IntervalMap::cut_at(int64_t position) {
  if (position == extent_) return;
  const auto& [start, patch] = *std::prev(patches_.upper_bound(position));
  patches_.emplace(position,
                   Patch{.source = patch.source, .start_in_source = patch.start_in_source + position - start});
}

void IntervalMap::write(int64_t start, int64_t length, NodeId value) {
  cut_at(start);
  cut_at(start + length);
  patches_.erase(patches_.find(start), patches_.lower_bound(start + length));
  patches_.emplace(start, Patch{.source = value});
}

NodeId IntervalMap::read_up_to(Rewriter& out, int64_t start, const Size& end) const {
  const auto stop = end.is_constant() ? patches_.lower_bound(end.constant()) : patches_.end();
  NodeIds pieces;
  for (auto next = std::prev(patches_.upper_bound(start)); next != stop;) {
    const auto& [first, patch] = *next++;
    const int64_t from = std::max(start, first);
    const Size to = next == stop ? end : next->first;
    pieces.push_back(
        out.piece(patch.source, {.dim = dim_, .start = patch.start_in_source + from - first, .length = to - from}));
  }
  return out.cat(pieces, dim_);
}

}  // namespace weft::jit
