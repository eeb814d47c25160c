// What `zero_grad` does to one parameter, for modules and optimizers alike.
#pragma once

#include "weft/tensor.hpp"

namespace weft::nn {

inline void clear_gradient(const Tensor& parameter, bool set_to_none) {
  Tensor& gradient = parameter.mutable_grad();
  if (set_to_none) {
    gradient.reset();
  } else if (gradient.defined()) {
    // A gradient made with `create_graph` would keep the last step's autograd graph alive.
    if (gradient.requires_grad()) gradient = gradient.detach();
    gradient.zero_();
  }
}

}  // namespace weft::nn
