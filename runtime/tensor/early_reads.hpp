// Handles loss.item() in the middle of a step. Evaluating the loss alone would split the forward and backward passes
// into two plans, which must store or recompute the activations. So the gradients are computed with the loss.
#pragma once

#include "autograd/backward.hpp"
#include "weft/tensor.hpp"

namespace weft::runtime {

// Call before reading a tensor of one element. If backward() was just called on it, this evaluates it with its
// gradients. If the previous step read its loss before backward(), this does the same by a speculative backward pass.
void evaluate_with_gradients_if_loss(const Tensor& tensor);

// Call for a plain loss.backward(): no explicit gradient, no create_graph. Returns true if it committed a speculative
// pass, which leaves nothing to do.
bool finish_speculative_backward(const ad::Seed& seed, const ad::BackwardOptions& options);

}  // namespace weft::runtime
