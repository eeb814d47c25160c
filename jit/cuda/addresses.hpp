// Where a CUDA plan's buffers live, and for how long.
#pragma once

#include "jit/cuda/plan.hpp"

namespace weft::jit::cuda {

// Sets the plan's buffers and addresses, and marks the regions that follow a count.
void find_places(Plan& plan, int32_t input_count);

}  // namespace weft::jit::cuda
