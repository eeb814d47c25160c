// Fused optimizer updates: one recorded op updates many parameters. Recorded op by op, an update takes a dozen ops for
// each parameter, which may be more than the model has. Each tensor is written once, outside autograd. An `Operand`
// here is a number or a tensor of rank 0.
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
  double penalty = 0;  ///< L2 weight decay: this multiple of a parameter is added to its gradient.
  double decay = 0;    ///< Decoupled weight decay, as in AdamW: the parameter shrinks by this fraction.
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

/// The state is the momentum buffer: velocity = momentum * velocity + gradient_share * gradient.
void sgd_update_(ArrayRef<UpdatedTensors> tensors, double rate, double penalty, double momentum,
                 const Operand& gradient_share, bool is_nesterov);
/// The states are the mean square, the mean if it is centred, and the velocity if it has momentum.
void rmsprop_update_(ArrayRef<UpdatedTensors> tensors, double rate, double penalty, double alpha, double eps,
                     double momentum);
/// The state is the sum of squares.
void adagrad_update_(ArrayRef<UpdatedTensors> tensors, const Operand& rate, double penalty, double eps);

}  // namespace detail

}  // namespace weft
