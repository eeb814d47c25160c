// Reads a value's bytes as another dtype, for views that change it.
#pragma once

#include "autograd/variable.hpp"

namespace weft::runtime {

// `shape` must hold as many bytes as `x`. Only a change between complex numbers and their parts has a gradient.
ad::Variable reinterpreted(const ad::Variable& x, ScalarType dtype, trace::ShapeRef shape);

}  // namespace weft::runtime
