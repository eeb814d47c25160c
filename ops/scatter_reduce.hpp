// The reductions of scatter_reduce, with their gradients.
#pragma once

#include <string_view>

#include "autograd/variable.hpp"

namespace weft::ops {

// `reduction` is "sum", "prod", "mean", "amax" or "amin", and the operands are those of added_at() in indexing.hpp.
// Unless `includes_base`, an element of the base counts only if the index never names it.
ad::Variable reduced_at(std::string_view reduction, bool includes_base, const ad::Variable& base, int dim,
                        const ad::Variable& index, const ad::Variable& values);

}  // namespace weft::ops
