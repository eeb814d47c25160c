// The name that grad_fn()->name() returns.
#pragma once

#include <string>

#include "autograd/grad_node.hpp"

namespace weft::ad {

// libtorch's name for the gradient of the op that corresponds to the primitive.
std::string name_of(const GradNode& grad_node);

}  // namespace weft::ad
