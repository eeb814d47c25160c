// Convolution and its transpose, with the channels last. Images are [batch, height, width, channels], and filters
// [height, width, channels in a group, outputs]. Only the batch may be symbolic.
#pragma once

#include <array>

#include "autograd/sliding.hpp"

namespace weft::runtime {

// How windows cover one dim of an image.
struct Axis {
  trace::Sliding sliding;
  int64_t before = 0;  // The first window begins this far ahead of the image.
  int64_t count = 0;   // Of windows.
  int64_t extent = 0;  // Of the image.
};

struct Convolution {
  std::array<Axis, 2> axes;
  int64_t groups = 1;
};

// [batch, windows down, windows across, outputs].
ad::Variable convolve(const ad::Variable& images, const ad::Variable& filters, const Convolution& form);

// From a value in that shape to images: the gradient of convolve().
ad::Variable convolve_transposed(const ad::Variable& outputs, const ad::Variable& filters, const Convolution& form);

}  // namespace weft::runtime
