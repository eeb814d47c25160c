// When a plan works on only the rows that matter. The capture asks too, since storing a result whole would undo that.
#pragma once

#include "trace/shape.hpp"

namespace weft::trace {

// With more than this share of its rows selected, a matmul or a norm is computed whole.
constexpr double kMostSelectedShare = 0.5;

// An estimate, from the size hints.
inline double share_of(ShapeRef part, ShapeRef whole) {
  return static_cast<double>(size_hint(numel(part))) / static_cast<double>(size_hint(numel(whole)));
}

// A value of this many elements outgrows every cache, and weighs on the peak of a step.
inline constexpr int64_t kFewestHugeElements = int64_t{1} << 24;

// Whether a huge matmul is better computed twice than stored, given the elements of its result and of its input rows.
// Logits are. The hidden layer of an MLP, which is four or five times as wide as its input, is not.
inline bool is_worth_recomputing(int64_t result, int64_t input) {
  constexpr int64_t kWidestStored = 6;
  return result / kWidestStored > input;
}

// Whether only the selected rows of `whole` should be computed. For a slice of a huge value that holds at any
// share, as when a loss drops the last token's logits: the slice and its padded gradient would be copies as large.
inline bool is_worth_selecting(double share, bool is_slice, ShapeRef whole) {
  return share <= kMostSelectedShare || (is_slice && share < 1 && size_hint(numel(whole)) >= kFewestHugeElements);
}

// Whether a scatter of these values into zeros leaves so many rows untouched that it is better never stored.
inline bool is_sparse_scatter(ShapeRef values, ShapeRef result) {
  constexpr double kMostScatteredShare = 1.0 / 8;
  return share_of(values, result) <= kMostScatteredShare;
}

}  // namespace weft::trace
