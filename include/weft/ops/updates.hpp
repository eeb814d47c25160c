// An optimizer's update as one op. A step has a dozen ops for each parameter, which may be more than the model has.
#pragma once

#include "weft/tensor.hpp"

namespace weft {

/// All have the parameter's shape. They must outlive the call.
struct AdamTensors {
  const Tensor& parameter;
  const Tensor& gradient;
  const Tensor& mean;
  const Tensor& mean_square;
  const Tensor& largest_mean_square;  ///< Undefined, but for AMSGrad.
};

struct AdamFactors {
  double beta1 = 0;
  double beta2 = 0;
  double penalty = 0;  ///< This multiple of a parameter is added to its gradient.
  double decay = 0;    ///< This share of a parameter is taken from it.
};

/// Moves both means towards the gradient, and takes `rate * mean / (sqrt(mean_square) + eps)` from the parameter.
/// `rate` and `eps` are numbers, or have rank 0. Each tensor gets one write, which has no history.
void adam_update_(ArrayRef<AdamTensors> tensors, const AdamFactors& factors, const Operand& rate, const Operand& eps);

}  // namespace weft
