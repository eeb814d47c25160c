// Layers and losses as functions, and the options that they share with their modules.
#pragma once

#include <variant>

#include "weft/nn/options.hpp"
#include "weft/tensor.hpp"

namespace weft::nn {

using LossReduction = std::variant<enumtype::kNone, enumtype::kMean, enumtype::kSum>;

struct ReLUOptions {
  ReLUOptions(bool inplace = false) : inplace_(inplace) {}

  WEFT_ARG(bool, inplace);
};

struct MSELossOptions {
  using reduction_t = LossReduction;

  MSELossOptions() = default;
  MSELossOptions(enumtype::kNone reduction) : reduction_(reduction) {}
  MSELossOptions(enumtype::kMean reduction) : reduction_(reduction) {}
  MSELossOptions(enumtype::kSum reduction) : reduction_(reduction) {}

  WEFT_ARG(reduction_t, reduction) = kMean;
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

namespace functional {

using ReLUFuncOptions = ReLUOptions;
using MSELossFuncOptions = MSELossOptions;
using NLLLossFuncOptions = NLLLossOptions;
using CrossEntropyFuncOptions = CrossEntropyLossOptions;

Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias = {});
Tensor relu(const Tensor& input, const ReLUFuncOptions& options = {});
Tensor mse_loss(const Tensor& input, const Tensor& target, const MSELossFuncOptions& options = {});

/// `input` holds log-probabilities, as [C] or [N, C, ...]; `target` holds int64 classes, as [] or [N, ...].
Tensor nll_loss(const Tensor& input, const Tensor& target, const NLLLossFuncOptions& options = {});

/// `input` holds logits. `target` holds classes, as for `nll_loss`, or probabilities in the shape of `input`.
Tensor cross_entropy(const Tensor& input, const Tensor& target, const CrossEntropyFuncOptions& options = {});

}  // namespace functional
}  // namespace weft::nn
