// Dropout. Its mask is a function of each element's position, so it fuses, forward and backward.
#pragma once

#include "weft/tensor.hpp"

namespace weft {

/// If `train` holds, zeroes each element with probability `p`, and scales the others by 1 / (1 - p).
Tensor dropout(const Tensor& input, double p, bool train);
/// The same, for each whole channel of an input of shape [N, C, ...].
Tensor feature_dropout(const Tensor& input, double p, bool train);

inline const Tensor& dropout_(const Tensor& input, double p, bool train) {
  return input.copy_(dropout(input, p, train));
}
inline const Tensor& feature_dropout_(const Tensor& input, double p, bool train) {
  return input.copy_(feature_dropout(input, p, train));
}

}  // namespace weft
