// Margin losses, as functions and as modules.
#pragma once

#include <functional>

#include "weft/nn/loss.hpp"

namespace weft::nn {

using SoftMarginLossOptions = MSELossOptions;
using MultiLabelMarginLossOptions = MSELossOptions;

struct HingeEmbeddingLossOptions {
  using reduction_t = LossReduction;

  WEFT_ARG(double, margin) = 1;
  WEFT_ARG(reduction_t, reduction) = kMean;
};

struct MultiMarginLossOptions {
  using reduction_t = LossReduction;

  WEFT_ARG(int64_t, p) = 1;
  WEFT_ARG(double, margin) = 1;
  WEFT_ARG(Tensor, weight);
  WEFT_ARG(reduction_t, reduction) = kMean;
};

struct MultiLabelSoftMarginLossOptions {
  using reduction_t = LossReduction;

  WEFT_ARG(Tensor, weight);
  WEFT_ARG(reduction_t, reduction) = kMean;
};

struct MarginRankingLossOptions {
  using reduction_t = LossReduction;

  WEFT_ARG(double, margin) = 0;
  WEFT_ARG(reduction_t, reduction) = kMean;
};
using CosineEmbeddingLossOptions = MarginRankingLossOptions;

/// With `swap`, the negative's distance is from the nearer of the anchor and the positive.
struct TripletMarginLossOptions {
  using reduction_t = LossReduction;

  WEFT_ARG(double, margin) = 1;
  WEFT_ARG(double, p) = 2;
  WEFT_ARG(double, eps) = 1e-6;
  WEFT_ARG(bool, swap) = false;
  WEFT_ARG(reduction_t, reduction) = kMean;
};

/// The distance is `pairwise_distance` by default.
struct TripletMarginWithDistanceLossOptions {
  using reduction_t = LossReduction;
  using distance_function_t = std::function<Tensor(const Tensor&, const Tensor&)>;

  WEFT_ARG(optional<distance_function_t>, distance_function);
  WEFT_ARG(double, margin) = 1;
  WEFT_ARG(bool, swap) = false;
  WEFT_ARG(reduction_t, reduction) = kMean;
};

namespace functional {

using SoftMarginLossFuncOptions = SoftMarginLossOptions;
using MultilabelMarginLossFuncOptions = MultiLabelMarginLossOptions;
using HingeEmbeddingLossFuncOptions = HingeEmbeddingLossOptions;
using MultiMarginLossFuncOptions = MultiMarginLossOptions;
using MultilabelSoftMarginLossFuncOptions = MultiLabelSoftMarginLossOptions;
using MarginRankingLossFuncOptions = MarginRankingLossOptions;
using CosineEmbeddingLossFuncOptions = CosineEmbeddingLossOptions;
using TripletMarginLossFuncOptions = TripletMarginLossOptions;
using TripletMarginWithDistanceLossFuncOptions = TripletMarginWithDistanceLossOptions;

Tensor soft_margin_loss(const Tensor& input, const Tensor& target, const SoftMarginLossFuncOptions& options = {});
Tensor multilabel_margin_loss(const Tensor& input, const Tensor& target,
                              const MultilabelMarginLossFuncOptions& options = {});
Tensor hinge_embedding_loss(const Tensor& input, const Tensor& target,
                            const HingeEmbeddingLossFuncOptions& options = {});
Tensor multi_margin_loss(const Tensor& input, const Tensor& target, const MultiMarginLossFuncOptions& options = {});
Tensor multilabel_soft_margin_loss(const Tensor& input, const Tensor& target,
                                   const MultilabelSoftMarginLossFuncOptions& options = {});
Tensor margin_ranking_loss(const Tensor& input1, const Tensor& input2, const Tensor& target,
                           const MarginRankingLossFuncOptions& options = {});
Tensor cosine_embedding_loss(const Tensor& input1, const Tensor& input2, const Tensor& target,
                             const CosineEmbeddingLossFuncOptions& options = {});
Tensor triplet_margin_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                           const TripletMarginLossFuncOptions& options = {});
Tensor triplet_margin_with_distance_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                                         const TripletMarginWithDistanceLossFuncOptions& options = {});

}  // namespace functional

WEFT_LAYER_LIKE(SoftMarginLoss, detail::Loss<SoftMarginLossOptions, functional::soft_margin_loss>);
WEFT_LAYER_LIKE(MultiLabelMarginLoss, detail::Loss<MultiLabelMarginLossOptions, functional::multilabel_margin_loss>);
WEFT_LAYER_LIKE(HingeEmbeddingLoss, detail::Loss<HingeEmbeddingLossOptions, functional::hinge_embedding_loss>);
WEFT_LAYER_LIKE(MultiMarginLoss, detail::Loss<MultiMarginLossOptions, functional::multi_margin_loss>);
WEFT_LAYER_LIKE(MultiLabelSoftMarginLoss,
                detail::Loss<MultiLabelSoftMarginLossOptions, functional::multilabel_soft_margin_loss>);
WEFT_LAYER_LIKE(MarginRankingLoss, detail::TernaryLayer<MarginRankingLossOptions, functional::margin_ranking_loss>);
WEFT_LAYER_LIKE(CosineEmbeddingLoss,
                detail::TernaryLayer<CosineEmbeddingLossOptions, functional::cosine_embedding_loss>);
WEFT_LAYER_LIKE(TripletMarginLoss, detail::TernaryLayer<TripletMarginLossOptions, functional::triplet_margin_loss>);
WEFT_LAYER_LIKE(
    TripletMarginWithDistanceLoss,
    detail::TernaryLayer<TripletMarginWithDistanceLossOptions, functional::triplet_margin_with_distance_loss>);

}  // namespace weft::nn
