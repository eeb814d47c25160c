// The mean and the spread of values, for variances and norms.
#pragma once

#include "autograd/traced.hpp"

namespace weft::runtime {

// Both keep the reduced dims.
struct Moments {
  autograd::Traced mean;
  autograd::Traced squared_deviations;  // Their sum.
};

// `count` is how many values go into each result, in their dtype.
Moments moments_of(const autograd::Traced& values, trace::DimSet dims, const autograd::Traced& count);

}  // namespace weft::runtime
