// Resampling, which nn::functional::interpolate offers.
#pragma once

#include "weft/ops/functions.hpp"

namespace weft::detail {

// One dim's change of size.
struct Resampling {
  int64_t dim = 0;
  int64_t from = 0;
  int64_t to = 0;
  double step = 1;  // In the input, from one output to the next.
};

// The smooth ones widen as they shrink an image, against aliasing.
enum class Filter : uint8_t { nearest, nearest_exact, linear, cubic, area, smooth_linear, smooth_cubic };

// What nn::functional::interpolate does, once it has checked its options.
Tensor resample(const Tensor& input, ArrayRef<Resampling> axes, Filter filter, bool align_corners);

}  // namespace weft::detail
