// Accumulates the contributions to one gradient. A contribution from a slice is never padded to full size, so the
// backward pass of n slices costs O(n), and not O(n²).
#pragma once

#include <vector>

#include "autograd/variable.hpp"

namespace weft::ad {

// Adds two gradients of one dtype, whichever it is.
Variable add_gradients(const Variable& a, const Variable& b);

RowGradient joined(std::span<const RowGradient> lists);

// The matrix that has these rows, and `count` in all.
Variable dense_form(const RowGradient& rows, const Size& count);

class GradientSum {
 public:
  void add(Variable whole);
  // From a split or a flip, whose starts are part of the plan.
  void add_piece(const Range& range, Variable value);
  // From a slice, whose start is an argument.
  void add_slice(const Range& range, Variable value) { slices_.push_back({.range = range, .value = std::move(value)}); }

  void add_rows(RowGradient rows) { rows_.push_back(std::move(rows)); }

  // The sum as one list of rows, or null unless only such lists were added.
  SharedRows only_rows();
  // The sum, in `shape`, or nothing if nothing was added. Leaves this empty.
  Variable take(ShapeRef shape);

 private:
  void add_pieces_as_cats(ShapeRef shape);
  void add_slices_as_regions(ShapeRef shape);

  Variable whole_;
  std::vector<Region> pieces_;
  std::vector<Region> slices_;
  std::vector<RowGradient> rows_;
};

}  // namespace weft::ad
