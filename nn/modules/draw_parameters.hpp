// The initial values of most layers' parameters.
#pragma once

#include <cmath>

#include "weft/nn/init.hpp"

namespace weft::nn {

// Fills those that are defined, uniformly within ±1/sqrt(fan_in). PyTorch's `kaiming_uniform_(weight, sqrt(5))` comes
// to the same bound.
inline void draw_parameters(TensorList parameters, int64_t fan_in) {
  const double bound = fan_in > 0 ? 1 / std::sqrt(static_cast<double>(fan_in)) : 0;
  for (const Tensor& parameter : parameters) {
    if (parameter.defined()) init::uniform_(parameter, -bound, bound);
  }
}

}  // namespace weft::nn
