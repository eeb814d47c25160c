// An activation that losses are made of too.
#pragma once

#include "autograd/traced.hpp"

namespace weft::runtime {

// It never overflows, and its gradient is right at 0.
autograd::Traced log_of_sigmoid(const autograd::Traced& x);

}  // namespace weft::runtime
