// A gradient while its contributions arrive. One that covers only a range stays a region, and is never padded, so
// reading n slices of a tensor costs O(n) in the backward pass.
#pragma once

#include <vector>

#include "autograd/traced.hpp"

namespace weft::autograd {

// Adds two gradients of one dtype, whichever it is.
Traced add_gradients(const Traced& a, const Traced& b);

class GradientSum {
 public:
  void add(Traced whole);
  // From a split or a flip, whose starts are part of the plan.
  void add_piece(const Range& range, Traced value);
  // From a slice, whose start is an argument.
  void add_slice(const Range& range, Traced value) { slices_.push_back({.range = range, .value = std::move(value)}); }

  // The sum, in `shape`, or nothing if nothing was added. Leaves this empty.
  Traced take(ShapeRef shape);

 private:
  void add_pieces_as_cats(ShapeRef shape);
  void add_slices_as_regions(ShapeRef shape);

  Traced whole_;
  std::vector<Region> pieces_;
  std::vector<Region> slices_;
};

}  // namespace weft::autograd
