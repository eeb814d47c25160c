// A loss that is read before its step ends. Computed alone, it would part the forward pass from the backward pass,
// which must then store or repeat what they share. So its gradients are computed with it.
#pragma once

#include "weft/tensor.hpp"

namespace weft::runtime {

// Call before reading a tensor of one element. If this thread has just differentiated it, or did so to the last one
// that it read, this evaluates the tensor with its gradients.
void evaluate_with_gradients_if_loss(const Tensor& tensor);

// Call at a backward pass from `loss` alone, with no gradient given, that creates no graph. Returns whether it was
// rehearsed at a read, and is now done.
bool finish_speculative_backward(const Tensor& loss, bool retain_graph);

}  // namespace weft::runtime
