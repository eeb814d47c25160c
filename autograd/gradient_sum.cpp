#include "autograd/gradient_sum.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace weft::ad {

Variable add_gradients(const Variable& a, const Variable& b) {
  if (a.dtype() != kFloat16 && a.dtype() != kBFloat16) return a + b;
  return cast(cast(a, kFloat32) + cast(b, kFloat32), a.dtype());
}

void GradientSum::add(Variable whole) { whole_ = whole_ ? add_gradients(whole_, whole) : std::move(whole); }

void GradientSum::add_piece(const Range& range, Variable value) {
  if (std::abs(range.step) != 1) return add_slice(range, std::move(value));
  pieces_.push_back({.range = {.dim = range.dim, .start = range.start, .length = range.length},
                     .value = range.step == 1 ? std::move(value) : flip(value, range.dim)});
}

RowGradient joined(std::span<const RowGradient> lists) {
  if (lists.size() == 1) return lists.front();
  std::vector<Variable> indices;
  std::vector<Variable> values;
  for (const RowGradient& list : lists) {
    indices.push_back(list.index);
    values.push_back(list.values);
  }
  return {.index = cat(indices, 0),
          .values = cat(values, 0),
          .is_sparse = std::ranges::all_of(lists, &RowGradient::is_sparse)};
}

Variable dense_form(const RowGradient& rows, const Size& count) {
  return scatter_add(rows.values, 0, expand(rows.index, rows.values.shape()), count);
}

SharedRows GradientSum::only_rows() {
  if (rows_.empty() || whole_ || !pieces_.empty() || !slices_.empty()) return nullptr;
  rows_ = {joined(rows_)};
  return std::make_shared<const RowGradient>(rows_.front());
}

Variable GradientSum::take(ShapeRef shape) {
  if (!rows_.empty()) add(dense_form(joined(std::exchange(rows_, {})), shape[0]));
  if (!pieces_.empty()) add_pieces_as_cats(shape);
  if (!slices_.empty()) add_slices_as_regions(shape);
  return std::exchange(whole_, {});
}

// The pieces of one split make one cat. Pieces that overlap them, from another split, make another.
void GradientSum::add_pieces_as_cats(ShapeRef shape) {
  // Empty pieces that are neighbours have equal ranges, and keep this order. It must be the one that they would have if
  // they were not empty, or each pattern of empty pieces would be a new graph.
  if (size_hint(pieces_.front().range.start) > size_hint(pieces_.back().range.start)) std::ranges::reverse(pieces_);
  std::vector<Range> ranges;
  ranges.reserve(pieces_.size());
  for (const Region& piece : pieces_) ranges.push_back(piece.range);
  const ScalarType dtype = pieces_.front().value.dtype();
  for (const trace::Layer& layer : trace::disjoint_layers(ranges, shape)) {
    std::vector<Variable> parts;
    parts.reserve(layer.segments.size());
    for (const auto& [range, length] : layer.segments) {
      const bool is_gap = range == trace::Layer::kGap;
      parts.push_back(is_gap ? zeros(dtype, trace::with_extent(shape, layer.dim, length)) : pieces_[range].value);
    }
    add(parts.size() == 1 ? parts.front() : cat(parts, layer.dim));
  }
  pieces_.clear();
}

// This reads no start, so the graph is the same for all starts. The compiler checks for overlap, under a guard.
void GradientSum::add_slices_as_regions(ShapeRef shape) {
  const auto kind = [](const Region& slice) { return std::pair(slice.range.dim, slice.range.step); };
  std::ranges::stable_sort(slices_, {}, kind);
  for (auto first = slices_.begin(); first != slices_.end();) {
    const auto last = std::ranges::upper_bound(first, slices_.end(), kind(*first), {}, kind);
    add(regions(shape, {first, last}));
    first = last;
  }
  slices_.clear();
}

}  // namespace weft::ad
