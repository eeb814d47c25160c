// Max pooling with overlapping windows on a GPU, as one loop each way. The forward pass gathers each window's pixels,
// and keeps one byte that says which won. The backward pass gathers, for each pixel, the few windows that hold it.
// Pooling one axis at a time would store several arrays as large as the images.
#pragma once

#include "ops/windows.hpp"

namespace weft::ops {

bool suits_gathered_max_pool(const Axes& axes);

// The images are [N, C, H, W].
Variable gathered_max_pool(const Variable& images, const Axes& axes);
Variable gathered_max_pool_gradient(const Variable& images, const Variable& gradient, const Axes& axes);

}  // namespace weft::ops
