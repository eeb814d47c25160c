// A copy between two arrays on one device, outside any graph. It is for memory that the program can reach.
#pragma once

#include "kernels/strided.hpp"

namespace weft::jit::cuda {

// As kernels::copy(), and it does not wait.
void copy(int device, ScalarType dtype, IntArrayRef shape, const kernels::Strided& source,
          const kernels::Strided& target);

}  // namespace weft::jit::cuda
