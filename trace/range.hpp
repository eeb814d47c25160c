// Ranges of indices along one dim.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "trace/shape.hpp"

namespace weft::trace {

// Every `step`th index of `dim`, `length` in all. `start` is the lowest of them, whatever the sign of `step`.
struct Range {
  int dim = 0;
  Size start = 0;
  Size length = 0;
  int32_t step = 1;
};

// A convolution's or a pool's window along one dim. It has `size` elements, `dilation` apart, and moves by `stride`.
struct Window {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;

  int64_t span() const { return ((size - 1) * dilation) + 1; }
  // The indices from the start of the first of `count` windows to the end of the last.
  Size extent_of(const Size& count) const { return ((count - 1) * stride) + span(); }
  Size count_in(const Size& extent) const { return floor_div(extent - span(), stride) + 1; }
};

// Disjoint ranges and the gaps between them, in order. Together they cover `dim` once, so they can be one cat.
struct Layer {
  static constexpr int kGap = -1;

  struct Segment {
    int range = kGap;  // Its position among the ranges given.
    Size length = 0;
  };

  int dim = 0;
  std::vector<Segment> segments;
};

// Partitions ranges of step 1, within `shape`, into as few layers as their overlaps allow (interval colouring). Ranges
// that are not provably disjoint count as overlapping.
std::vector<Layer> disjoint_layers(std::span<const Range> ranges, ShapeRef shape);

}  // namespace weft::trace
