#include "weft/nn/loss.hpp"

#include "weft/nn/margin_loss.hpp"
#include "weft/ops/operators.hpp"

namespace weft::nn::functional {
namespace {

// A batch mean starts as a sum.
template <class Options>
int64_t reduction_of(const Options& options) {
  if (std::holds_alternative<enumtype::kNone>(options.reduction())) return Reduction::None;
  return std::holds_alternative<enumtype::kMean>(options.reduction()) ? Reduction::Mean : Reduction::Sum;
}

template <class Options>
Tensor reduced(const Tensor& losses, const Options& options) {
  if (reduction_of(options) == Reduction::None) return losses;
  return reduction_of(options) == Reduction::Mean ? losses.mean() : losses.sum();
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

Tensor poisson_nll_loss(const Tensor& input, const Tensor& target, const PoissonNLLLossFuncOptions& options) {
  return weft::poisson_nll_loss(input, target, options.log_input(), options.full(), options.eps(),
                                reduction_of(options));
}

Tensor ctc_loss(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                const Tensor& target_lengths, const CTCLossFuncOptions& options) {
  return weft::ctc_loss(log_probs, targets, input_lengths, target_lengths, options.blank(), reduction_of(options),
                        options.zero_infinity());
}

Tensor soft_margin_loss(const Tensor& input, const Tensor& target, const SoftMarginLossFuncOptions& options) {
  return weft::soft_margin_loss(input, target, reduction_of(options));
}

Tensor multilabel_margin_loss(const Tensor& input, const Tensor& target,
                              const MultilabelMarginLossFuncOptions& options) {
  return weft::multilabel_margin_loss(input, target, reduction_of(options));
}

Tensor hinge_embedding_loss(const Tensor& input, const Tensor& target, const HingeEmbeddingLossFuncOptions& options) {
  return weft::hinge_embedding_loss(input, target, options.margin(), reduction_of(options));
}

Tensor multi_margin_loss(const Tensor& input, const Tensor& target, const MultiMarginLossFuncOptions& options) {
  return weft::multi_margin_loss(input, target, options.p(), options.margin(), options.weight(), reduction_of(options));
}

Tensor margin_ranking_loss(const Tensor& input1, const Tensor& input2, const Tensor& target,
                           const MarginRankingLossFuncOptions& options) {
  return weft::margin_ranking_loss(input1, input2, target, options.margin(), reduction_of(options));
}

Tensor cosine_embedding_loss(const Tensor& input1, const Tensor& input2, const Tensor& target,
                             const CosineEmbeddingLossFuncOptions& options) {
  return weft::cosine_embedding_loss(input1, input2, target, options.margin(), reduction_of(options));
}

Tensor triplet_margin_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                           const TripletMarginLossFuncOptions& options) {
  return weft::triplet_margin_loss(anchor, positive, negative, options.margin(), options.p(), options.eps(),
                                   options.swap(), reduction_of(options));
}

Tensor multilabel_soft_margin_loss(const Tensor& input, const Tensor& target,
                                   const MultilabelSoftMarginLossFuncOptions& options) {
  const Tensor losses = -((target * log_sigmoid(input)) + ((1 - target) * log_sigmoid(-input)));
  return reduced((options.weight().defined() ? losses * options.weight() : losses).mean(-1), options);
}

Tensor triplet_margin_with_distance_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                                         const TripletMarginWithDistanceLossFuncOptions& options) {
  const auto distance = options.distance_function().value_or(
      [](const Tensor& a, const Tensor& b) { return weft::pairwise_distance(a, b); });
  const Tensor apart =
      options.swap() ? distance(anchor, negative).minimum(distance(positive, negative)) : distance(anchor, negative);
  return reduced((distance(anchor, positive) - apart + options.margin()).clamp_min(0), options);
}

}  // namespace weft::nn::functional
