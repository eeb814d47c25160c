// Losses, as functions and as modules.
#pragma once

#include "weft/nn/layer.hpp"

namespace weft::nn {

using LossReduction = std::variant<enumtype::kNone, enumtype::kMean, enumtype::kSum>;

struct MSELossOptions {
  using reduction_t = LossReduction;

  MSELossOptions() = default;
  MSELossOptions(enumtype::kNone reduction) : reduction_(reduction) {}
  MSELossOptions(enumtype::kMean reduction) : reduction_(reduction) {}
  MSELossOptions(enumtype::kSum reduction) : reduction_(reduction) {}

  WEFT_ARG(reduction_t, reduction) = kMean;
};
using L1LossOptions = MSELossOptions;

struct SmoothL1LossOptions {
  using reduction_t = LossReduction;

  SmoothL1LossOptions() = default;
  SmoothL1LossOptions(enumtype::kNone reduction) : reduction_(reduction) {}
  SmoothL1LossOptions(enumtype::kMean reduction) : reduction_(reduction) {}
  SmoothL1LossOptions(enumtype::kSum reduction) : reduction_(reduction) {}

  WEFT_ARG(reduction_t, reduction) = kMean;
  /// 1 by default.
  WEFT_ARG(optional<double>, beta);
};

struct HuberLossOptions {
  using reduction_t = LossReduction;

  HuberLossOptions() = default;
  HuberLossOptions(enumtype::kNone reduction) : reduction_(reduction) {}
  HuberLossOptions(enumtype::kMean reduction) : reduction_(reduction) {}
  HuberLossOptions(enumtype::kSum reduction) : reduction_(reduction) {}

  WEFT_ARG(reduction_t, reduction) = kMean;
  WEFT_ARG(double, delta) = 1;
};

/// `kBatchMean` divides the sum by the size of the first dim.
struct KLDivLossOptions {
  using reduction_t = std::variant<enumtype::kNone, enumtype::kBatchMean, enumtype::kSum, enumtype::kMean>;

  KLDivLossOptions() = default;
  KLDivLossOptions(enumtype::kNone reduction) : reduction_(reduction) {}
  KLDivLossOptions(enumtype::kBatchMean reduction) : reduction_(reduction) {}
  KLDivLossOptions(enumtype::kMean reduction) : reduction_(reduction) {}
  KLDivLossOptions(enumtype::kSum reduction) : reduction_(reduction) {}

  WEFT_ARG(reduction_t, reduction) = kMean;
  WEFT_ARG(bool, log_target) = false;
};

struct BCELossOptions {
  using reduction_t = LossReduction;

  WEFT_ARG(Tensor, weight);
  WEFT_ARG(reduction_t, reduction) = kMean;
};

struct BCEWithLogitsLossOptions {
  using reduction_t = LossReduction;

  WEFT_ARG(Tensor, weight);
  WEFT_ARG(reduction_t, reduction) = kMean;
  /// A factor on the loss of positive targets.
  WEFT_ARG(Tensor, pos_weight);
};

struct NLLLossOptions {
  using reduction_t = LossReduction;

  /// One factor for each class. A mean is divided by the sum of the targets' factors.
  WEFT_ARG(Tensor, weight);
  /// Targets of this value add nothing to the loss, and do not count in a mean.
  WEFT_ARG(int64_t, ignore_index) = -100;
  WEFT_ARG(reduction_t, reduction) = kMean;
};

/// As `NLLLossOptions`, with smoothing.
struct CrossEntropyLossOptions {
  using reduction_t = LossReduction;

  WEFT_ARG(Tensor, weight);
  WEFT_ARG(int64_t, ignore_index) = -100;
  WEFT_ARG(reduction_t, reduction) = kMean;
  /// The share of each target, from 0 to 1, that is spread evenly over all classes.
  WEFT_ARG(double, label_smoothing) = 0;
};

struct PoissonNLLLossOptions {
  using reduction_t = LossReduction;

  WEFT_ARG(bool, log_input) = true;
  WEFT_ARG(bool, full) = false;
  WEFT_ARG(double, eps) = 1e-8;
  WEFT_ARG(reduction_t, reduction) = kMean;
};

struct CTCLossOptions {
  using reduction_t = LossReduction;

  WEFT_ARG(int64_t, blank) = 0;
  WEFT_ARG(bool, zero_infinity) = false;
  WEFT_ARG(reduction_t, reduction) = kMean;
};

namespace functional {

using MSELossFuncOptions = MSELossOptions;
using L1LossFuncOptions = L1LossOptions;
using SmoothL1LossFuncOptions = SmoothL1LossOptions;
using HuberLossFuncOptions = HuberLossOptions;
using KLDivFuncOptions = KLDivLossOptions;
using BinaryCrossEntropyFuncOptions = BCELossOptions;
using BinaryCrossEntropyWithLogitsFuncOptions = BCEWithLogitsLossOptions;
using NLLLossFuncOptions = NLLLossOptions;
using CrossEntropyFuncOptions = CrossEntropyLossOptions;
using PoissonNLLLossFuncOptions = PoissonNLLLossOptions;
using CTCLossFuncOptions = CTCLossOptions;

Tensor mse_loss(const Tensor& input, const Tensor& target, const MSELossFuncOptions& options = {});
Tensor l1_loss(const Tensor& input, const Tensor& target, const L1LossFuncOptions& options = {});
Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, const SmoothL1LossFuncOptions& options = {});
Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, SmoothL1LossFuncOptions options, double beta);
Tensor huber_loss(const Tensor& input, const Tensor& target, const HuberLossFuncOptions& options = {});
Tensor kl_div(const Tensor& input, const Tensor& target, const KLDivFuncOptions& options = {});
Tensor binary_cross_entropy(const Tensor& input, const Tensor& target,
                            const BinaryCrossEntropyFuncOptions& options = {});
Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target,
                                        const BinaryCrossEntropyWithLogitsFuncOptions& options = {});

/// `input` holds log-probabilities, as [C] or [N, C, ...]; `target` holds int64 classes, as [] or [N, ...].
Tensor nll_loss(const Tensor& input, const Tensor& target, const NLLLossFuncOptions& options = {});

/// `input` holds logits. `target` holds classes, as for `nll_loss`, or probabilities in the shape of `input`.
Tensor cross_entropy(const Tensor& input, const Tensor& target, const CrossEntropyFuncOptions& options = {});
Tensor poisson_nll_loss(const Tensor& input, const Tensor& target, const PoissonNLLLossFuncOptions& options = {});
Tensor ctc_loss(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                const Tensor& target_lengths, const CTCLossFuncOptions& options = {});

}  // namespace functional

namespace detail {

/// A loss function with fixed options. Weights among them become buffers.
template <class Options, Tensor (*kFunction)(const Tensor&, const Tensor&, const Options&)>
class Loss : public Layer<Options> {
 public:
  explicit Loss(Options loss_options = {}) : Layer<Options>(std::move(loss_options)) { Loss::reset(); }

  // A clone must not share the tensors of its options.
  void reset() override {
    if constexpr (kHasWeight)
      weight = this->register_buffer("weight", weight.defined() ? weight.clone() : this->options.weight());
    if constexpr (kHasPosWeight)
      pos_weight =
          this->register_buffer("pos_weight", pos_weight.defined() ? pos_weight.clone() : this->options.pos_weight());
  }

  Tensor forward(const Tensor& input, const Tensor& target) const {
    const auto scope = this->forward_scope();
    Options current = this->options;
    if constexpr (kHasWeight) current.weight(weight);
    if constexpr (kHasPosWeight) current.pos_weight(pos_weight);
    return kFunction(input, target, current);
  }

  /// Each is undefined unless the options gave it.
  Tensor weight;
  Tensor pos_weight;

 private:
  static constexpr bool kHasWeight = requires(Options given) { given.weight(); };
  static constexpr bool kHasPosWeight = requires(Options given) { given.pos_weight(); };
};

}  // namespace detail

WEFT_LAYER_LIKE(MSELoss, detail::Loss<MSELossOptions, functional::mse_loss>);
WEFT_LAYER_LIKE(L1Loss, detail::Loss<L1LossOptions, functional::l1_loss>);
WEFT_LAYER_LIKE(SmoothL1Loss, detail::Loss<SmoothL1LossOptions, functional::smooth_l1_loss>);
WEFT_LAYER_LIKE(HuberLoss, detail::Loss<HuberLossOptions, functional::huber_loss>);
WEFT_LAYER_LIKE(KLDivLoss, detail::Loss<KLDivLossOptions, functional::kl_div>);
WEFT_LAYER_LIKE(BCELoss, detail::Loss<BCELossOptions, functional::binary_cross_entropy>);
WEFT_LAYER_LIKE(BCEWithLogitsLoss,
                detail::Loss<BCEWithLogitsLossOptions, functional::binary_cross_entropy_with_logits>);
WEFT_LAYER_LIKE(NLLLoss, detail::Loss<NLLLossOptions, functional::nll_loss>);
WEFT_LAYER_LIKE(CrossEntropyLoss, detail::Loss<CrossEntropyLossOptions, functional::cross_entropy>);

WEFT_LAYER_LIKE(PoissonNLLLoss, detail::Loss<PoissonNLLLossOptions, functional::poisson_nll_loss>);

class CTCLossImpl : public detail::Cloning<CTCLossImpl, detail::Layer<CTCLossOptions>> {
 public:
  using Cloning::Cloning;

  Tensor forward(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                 const Tensor& target_lengths) const {
    const auto scope = forward_scope();
    return functional::ctc_loss(log_probs, targets, input_lengths, target_lengths, options);
  }
};
WEFT_MODULE(CTCLoss);

}  // namespace weft::nn
