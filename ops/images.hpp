// What the ops on sequences and images share: convolution and pooling, over one, two or three trailing dims.
#pragma once

#include <array>

#include "runtime/tensor/arguments.hpp"

namespace weft::runtime {

// A setting for the height and the width.
using PerAxis = std::array<int64_t, 2>;

// Presents an input of [C, L], [N, C, L], [C, H, W] or [N, C, H, W] as [N, C, H, W]. A sequence has a height of 1.
// A volume is presented as [N, C, D, H, W].
class ImageOp {
 public:
  ImageOp(const char* op, int axes, const Tensor& input);

  const char* name() const { return op_; }
  int axes() const { return axes_; }

  // The input, in the compute dtype. Only the batch size may be symbolic.
  const Variable& images() const { return images_; }
  int64_t channels() const { return images_.shape()[1].constant(); }
  int64_t extent(int axis) const { return images_.shape()[2 + axis].constant(); }

  // `list` has one number, or one for each axis, and none is below `least`. A sequence's height gets `least`.
  Ints settings(const char* setting_name, IntArrayRef list, int64_t least) const;
  // The same, for an op of one or two axes.
  PerAxis setting(const char* setting_name, IntArrayRef list, int64_t least) const {
    const Ints both = settings(setting_name, list, least);
    return {both[0], both[1]};
  }

  bool is_batched() const { return is_batched_; }

  // Whether `tensor`, the input or a weight, has its channels last when it is taken as [N, C, H, W].
  bool has_channels_last(const Tensor& tensor) const;

  // `result` is [N, C, H, W]. It gets the input's form and dtype.
  Tensor finish(const Variable& result, bool channels_last) const { return finish(result, channels_last, dtype_); }
  Tensor finish(const Variable& result, bool channels_last, ScalarType dtype) const;

 private:
  trace::OpScope scope_;
  const char* op_;
  int axes_;
  bool is_batched_;
  ScalarType dtype_;
  DeviceId device_;
  Variable images_;
};

// `value`, with its symbolic sizes from `first_dim` on evaluated to constants.
Variable with_computed_sizes(const char* op, Variable value, int first_dim = 0);

}  // namespace weft::runtime
