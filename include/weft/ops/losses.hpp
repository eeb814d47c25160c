// Losses.
#pragma once

#include "weft/tensor.hpp"

namespace weft {

/// How a loss combines its elements.
namespace Reduction {
enum Reduction : uint8_t { None, Mean, Sum };
}

Tensor mse_loss(const Tensor& input, const Tensor& target, int64_t reduction = Reduction::Mean);

/// `input` holds log-probabilities, as [C] or [N, C, ...]; `target` holds int64 classes, as [] or [N, ...].
Tensor nll_loss(const Tensor& input, const Tensor& target, const optional<Tensor>& weight = nullopt,
                int64_t reduction = Reduction::Mean, int64_t ignore_index = -100);

/// `input` holds logits. `target` holds classes, as for `nll_loss`, or probabilities in the shape of `input`.
Tensor cross_entropy_loss(const Tensor& input, const Tensor& target, const optional<Tensor>& weight = nullopt,
                          int64_t reduction = Reduction::Mean, int64_t ignore_index = -100, double label_smoothing = 0);

}  // namespace weft
