// Losses.
#pragma once

#include "weft/tensor.hpp"

namespace weft {

/// How a loss combines its elements.
namespace Reduction {
enum Reduction : uint8_t { None, Mean, Sum };
}

Tensor mse_loss(const Tensor& input, const Tensor& target, int64_t reduction = Reduction::Mean);
Tensor l1_loss(const Tensor& input, const Tensor& target, int64_t reduction = Reduction::Mean);
/// Quadratic for errors below `beta`, and beyond it linear with a slope of 1.
Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, int64_t reduction = Reduction::Mean, double beta = 1);
/// Half the squared error below `delta`, and beyond it linear.
Tensor huber_loss(const Tensor& input, const Tensor& target, int64_t reduction = Reduction::Mean, double delta = 1);

/// `input` and `target` hold probabilities, in one shape. Each logarithm is at least -100.
Tensor binary_cross_entropy(const Tensor& input, const Tensor& target, const optional<Tensor>& weight = {},
                            int64_t reduction = Reduction::Mean);
Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target, const optional<Tensor>& weight = {},
                                        const optional<Tensor>& pos_weight = {}, int64_t reduction = Reduction::Mean);

/// `input` holds log-probabilities, and `target` probabilities, or their logarithms if `log_target` holds.
Tensor kl_div(const Tensor& input, const Tensor& target, int64_t reduction = Reduction::Mean, bool log_target = false);

/// `input` holds log-probabilities, as [C] or [N, C, ...]; `target` holds int64 classes, as [] or [N, ...].
Tensor nll_loss(const Tensor& input, const Tensor& target, const optional<Tensor>& weight = nullopt,
                int64_t reduction = Reduction::Mean, int64_t ignore_index = -100);
inline Tensor nll_loss_nd(const Tensor& input, const Tensor& target, const optional<Tensor>& weight = nullopt,
                          int64_t reduction = Reduction::Mean, int64_t ignore_index = -100) {
  return nll_loss(input, target, weight, reduction, ignore_index);
}

/// `input` holds logits. `target` holds classes, as for `nll_loss`, or probabilities in the shape of `input`.
Tensor cross_entropy_loss(const Tensor& input, const Tensor& target, const optional<Tensor>& weight = nullopt,
                          int64_t reduction = Reduction::Mean, int64_t ignore_index = -100, double label_smoothing = 0);

}  // namespace weft
