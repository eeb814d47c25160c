// The windows of pooling ops: where they lie, and how long ones are read.
#pragma once

#include "ops/images.hpp"
#include "ops/windows.hpp"

namespace weft::ops {

class PoolingOp : public runtime::ImageOp {
 public:
  PoolingOp(const char* op, int axes, const Tensor& input)
      : ImageOp(op, axes, input), input_(input), has_channels_last_(is_batched() && has_channels_last(input)) {}

  // These two check their settings, and give one result for each spatial dim of images().
  trace::SmallVector<Axis, 3> windows(IntArrayRef kernel_size, IntArrayRef stride, IntArrayRef padding,
                                      IntArrayRef dilation, bool ceil_mode) const;
  trace::Ints output_sizes(IntArrayRef output_size) const;

  Tensor result(const Variable& pooled) const { return finish(pooled, has_channels_last_); }
  Tensor indices(const Variable& positions) const { return finish(positions, has_channels_last_, kInt64); }

 private:
  const Tensor& input_;
  bool has_channels_last_;
};

// The sum of each run of `length` indices of `dim`.
Variable sums_of_runs(const Variable& values, int dim, int64_t length);

// A window has the indices from its start on, `step` apart, that are not negative and come before its end. The starts
// and ends are int64, and broadcast to the pooled values.
struct WindowBounds {
  Variable starts;
  Variable ends;
  int64_t size = 0;  // Of the longest.
  int64_t step = 1;
};

// Both are for `dim` of values of this rank.
WindowBounds regular_bounds(int rank, int dim, const Size& extent, const Axis& axis);
WindowBounds adaptive_bounds(int rank, int dim, int64_t extent, int64_t count);

// Long windows along a dim, which becomes two: the window, and the offset in it. Unlike shifted views, this takes the
// same few nodes for any size of window.
struct LongWindows {
  Variable elements;
  Variable is_inside;  // It broadcasts to them. Elsewhere they are arbitrary.

  static LongWindows gathered(const Variable& values, int dim, const WindowBounds& bounds);
  static LongWindows of(const Variable& values, int dim, const Axis& axis);

  // Each window's maximum, with no gradient, and its int32 offset. As in PyTorch, that is the last NaN's, or else the
  // first of the largest. Both keep the dim of offsets.
  struct Choice {
    Variable maxima;
    Variable offsets;
  };
  Choice choose(int dim) const;

  Variable sums(int dim) const;
  Variable maxima(int dim) const;
};

}  // namespace weft::ops
