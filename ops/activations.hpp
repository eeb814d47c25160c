// log(sigmoid(x)), which the activations and the losses share.
#pragma once

#include "autograd/variable.hpp"

namespace weft::runtime {

// Does not overflow for any x, and has the correct gradient at 0.
ad::Variable log_of_sigmoid(const ad::Variable& x);

}  // namespace weft::runtime
