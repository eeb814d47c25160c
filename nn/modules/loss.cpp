#include "weft/nn/loss.hpp"

#include "weft/ops/functions.hpp"

namespace weft::nn::functional {
namespace {

// A batch mean starts as a sum.
template <class Options>
int64_t reduction_of(const Options& options) {
  if (std::holds_alternative<enumtype::kNone>(options.reduction())) return Reduction::None;
  return std::holds_alternative<enumtype::kMean>(options.reduction()) ? Reduction::Mean : Reduction::Sum;
}

}  // namespace

Tensor mse_loss(const Tensor& input, const Tensor& target, const MSELossFuncOptions& options) {
  return weft::mse_loss(input, target, reduction_of(options));
}

Tensor l1_loss(const Tensor& input, const Tensor& target, const L1LossFuncOptions& options) {
  return weft::l1_loss(input, target, reduction_of(options));
}

Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, const SmoothL1LossFuncOptions& options) {
  return weft::smooth_l1_loss(input, target, reduction_of(options), options.beta().value_or(1));
}

Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, SmoothL1LossFuncOptions options, double beta) {
  WEFT_CHECK(!options.beta(), "smooth_l1_loss: beta is given twice");
  return smooth_l1_loss(input, target, options.beta(beta));
}

Tensor huber_loss(const Tensor& input, const Tensor& target, const HuberLossFuncOptions& options) {
  return weft::huber_loss(input, target, reduction_of(options), options.delta());
}

Tensor kl_div(const Tensor& input, const Tensor& target, const KLDivFuncOptions& options) {
  const Tensor loss = weft::kl_div(input, target, reduction_of(options), options.log_target());
  const bool is_batch_mean = std::holds_alternative<enumtype::kBatchMean>(options.reduction()) && input.dim() > 0;
  return is_batch_mean ? loss.div(input.sym_size(0)) : loss;
}

Tensor binary_cross_entropy(const Tensor& input, const Tensor& target, const BinaryCrossEntropyFuncOptions& options) {
  return weft::binary_cross_entropy(input, target, options.weight(), reduction_of(options));
}

Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target,
                                        const BinaryCrossEntropyWithLogitsFuncOptions& options) {
  return weft::binary_cross_entropy_with_logits(input, target, options.weight(), options.pos_weight(),
                                                reduction_of(options));
}

Tensor nll_loss(const Tensor& input, const Tensor& target, const NLLLossFuncOptions& options) {
  return weft::nll_loss(input, target, options.weight(), reduction_of(options), options.ignore_index());
}

Tensor cross_entropy(const Tensor& input, const Tensor& target, const CrossEntropyFuncOptions& options) {
  return cross_entropy_loss(input, target, options.weight(), reduction_of(options), options.ignore_index(),
                            options.label_smoothing());
}

}  // namespace weft::nn::functional
