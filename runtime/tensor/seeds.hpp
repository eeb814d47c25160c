// The initial gradients of a backward pass.
#pragma once

#include <vector>

#include "autograd/backward.hpp"
#include "weft/tensor.hpp"

namespace weft::runtime {

// Checks the arguments of `op`. A gradient that is missing or undefined is 1.
std::vector<ad::Seed> make_seeds(const char* op, const std::vector<Tensor>& outputs,
                                 const std::vector<Tensor>& gradients, bool create_graph);

}  // namespace weft::runtime
