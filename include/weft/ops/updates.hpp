// Each optimizer's update of many parameters as one op. Op by op it takes a dozen for each parameter, which may be more
// than the model has. Each tensor gets one write, which has no history. An `Operand` here is a number, or has rank 0.
#pragma once

#include <array>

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
void adam_update_(ArrayRef<AdamTensors> tensors, const AdamFactors& factors, const Operand& rate, const Operand& eps);

namespace detail {

/// A parameter, its gradient, and the states that an update keeps, in the order that its comment gives. A state that
/// the options do not call for is null.
struct UpdatedTensors {
  const Tensor* parameter;
  const Tensor* gradient;
  std::array<const Tensor*, 3> states{};
};

/// The state is the velocity, of which `gradient_share` is the gradient's part.
void sgd_update_(ArrayRef<UpdatedTensors> tensors, double rate, double penalty, double momentum,
                 const Operand& gradient_share, bool is_nesterov);
/// The states are the mean square, the mean if it is centred, and the velocity if it has momentum.
void rmsprop_update_(ArrayRef<UpdatedTensors> tensors, double rate, double penalty, double alpha, double eps,
                     double momentum);
/// The state is the sum of squares.
void adagrad_update_(ArrayRef<UpdatedTensors> tensors, const Operand& rate, double penalty, double eps);

}  // namespace detail

}  // namespace weft
