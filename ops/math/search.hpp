// Binary search, which sampling shares with searchsorted.
#pragma once

#include "autograd/variable.hpp"

namespace weft::runtime {

// For each target, the int64 count of the elements below it in the last dim of `sorted`, which is not empty. `is_right`
// counts equal ones too. The other dims agree, and NaN is above every number.
ad::Variable insertion_points(const ad::Variable& sorted, const ad::Variable& targets, bool is_right);

}  // namespace weft::runtime
