// The special functions that fuse, for those that do not.
#pragma once

#include "weft/tensor.hpp"

namespace weft::runtime {

Tensor trigamma(const Tensor& input);

}  // namespace weft::runtime
