// The mean and the sum of squared deviations, for variances and norms.
#pragma once

#include <functional>

#include "autograd/variable.hpp"

namespace weft::runtime {

// Both keep the reduced dims.
struct Moments {
  ad::Variable mean;
  ad::Variable squared_deviations;  // Their sum.
};

// `count` is how many values go into each result, in their dtype.
Moments moments_of(const ad::Variable& values, trace::DimSet dims, const ad::Variable& count);

// The same by any sum, whose result broadcasts to its terms, and from an estimate of the mean. That must be the mean of
// all of the values, or of a large share of them.
using SumOf = std::function<ad::Variable(const ad::Variable& terms)>;
Moments moments_of(const ad::Variable& values, const SumOf& sum_of, const ad::Variable& count,
                   const ad::Variable& estimate);

}  // namespace weft::runtime
