// Sliding windows along a dim: what convolution and pooling are decomposed with. Extents may be symbolic.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "ops/operator.hpp"

namespace weft::ops {

using trace::Window;

// How windows cover one dim of an image. The padding is such that the last window ends exactly at the padded end.
// Negative padding crops.
struct Axis {
  Window window;
  int64_t before = 0;
  int64_t after = 0;

  // For `count` windows over `extent`, of which the first begins `before` ahead of it.
  static Axis covering(Window window, int64_t before, int64_t count, int64_t extent);

  Size count_in(const Size& extent) const { return window.count_in(before + extent + after); }
  Size extent_of(const Size& count) const { return window.extent_of(count) - before - after; }
};

// For the height and the width.
using Axes = std::array<Axis, 2>;

Attributes attributes_of(const Axes& axes);

// For a shape rule: the shape of the windows' results, if the height is dim `first_dim` of `images`.
Shape windowed_shape(const ShapeRule& rule, ShapeRef images, int first_dim, const Axes& axes);

// For decompositions that make nodes for each of `count` parts. Throws if compiling so many would take gigabytes.
void check_part_count(const char* op, int64_t count, const char* parts);

// `filler` has rank 0.
Variable pad(const Variable& source, int dim, int64_t before, int64_t after, const Variable& filler);

// Index j of `dim` in phase p becomes index j * phases.size() + p.
Variable interleaved(std::span<const Variable> phases, int dim);

// One strided slice for each kernel offset, holding the element at that offset in every window. Unlike an im2col view,
// these slices have gradients that fuse.
std::vector<Variable> shifted_views(const Variable& source, int dim, const Axis& axis, const Variable& filler);

// The transpose of an im2col view of `dim`: each index gets the sum of the windows' elements that lie on it.
Variable col2im(const Variable& windows, int dim, const Window& window);

}  // namespace weft::ops
