// Sliding windows along a dim of constant extent: what convolution and pooling are written with.
#pragma once

#include <span>
#include <vector>

#include "autograd/variable.hpp"

namespace weft::ad {

using trace::Sliding;

// Throws if `op` would take gigabytes merely to record, as it makes nodes for each of its `parts`.
void check_part_count(const char* op, int64_t count, const char* parts);

// `extent` indices of `dim`, of which the source's first is number `before`. So a negative `before` cuts. The rank-0
// `filler` stands wherever the source has none.
Variable framed(const Variable& source, int dim, int64_t before, int64_t extent, const Variable& filler);

// Index j of `dim` in phase p becomes index j * phases.size() + p.
Variable interleaved(std::span<const Variable> phases, int dim);

// For each tap, what it meets in each of `count` windows: a value with `count` along `dim`. The first window begins
// `before` ahead of the source. Unlike windows(), these have gradients that fuse.
std::vector<Variable> taps_of(const Variable& source, int dim, const Sliding& sliding, int64_t before, int64_t count,
                              const Variable& filler);

// The transpose of windows(): each index gets the sum of the taps that lie on it.
Variable folded(const Variable& windows, int dim, int64_t step, int64_t dilation);

}  // namespace weft::ad
