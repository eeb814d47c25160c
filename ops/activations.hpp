// An activation that losses are made of too.
#pragma once

#include "autograd/variable.hpp"

namespace weft::runtime {

// It never overflows, and its gradient is right at 0.
ad::Variable log_of_sigmoid(const ad::Variable& x);

}  // namespace weft::runtime
