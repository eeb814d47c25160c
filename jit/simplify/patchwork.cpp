#include "jit/simplify/patchwork.hpp"

#include <algorithm>

namespace weft::jit {

void Patchwork::cut_at(int64_t position) {
  auto& [start, patch] = *std::prev(patches_.upper_bound(position));
  const int64_t kept = position - start;
  if (kept == 0 || kept == patch.length) return;
  patches_.emplace(
      position,
      Patch{.source = patch.source, .start_in_source = patch.start_in_source + kept, .length = patch.length - kept});
  patch.length = kept;
}

void Patchwork::write(int64_t start, int64_t length, NodeId value) {
  cut_at(start);
  cut_at(start + length);
  patches_.erase(patches_.find(start), patches_.lower_bound(start + length));
  patches_.emplace(start, Patch{.source = value, .length = length});
}

NodeId Patchwork::read(Rewriter& out, int64_t start, int64_t length) const {
  const int64_t end = start + length;
  NodeIds pieces;
  for (auto next = std::prev(patches_.upper_bound(start)); next != patches_.end() && next->first < end; ++next) {
    const auto& [first, patch] = *next;
    const int64_t from = std::max(start, first);
    const int64_t to = std::min(end, first + patch.length);
    pieces.push_back(
        out.piece(patch.source, {.dim = dim_, .start = patch.start_in_source + from - first, .length = to - from}));
  }
  return out.cat(pieces, dim_);
}

}  // namespace weft::jit
