// A copy between two arrays on one device that bypasses the trace. It is for externally aliased memory.
#pragma once

#include "kernels/strided.hpp"

namespace weft::jit::cuda {

// As kernels::copy(), and it does not wait.
void copy(int device, ScalarType dtype, IntArrayRef shape, const kernels::Strided& source,
          const kernels::Strided& target);

}  // namespace weft::jit::cuda
