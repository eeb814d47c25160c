// The adaptive softmax of Grave and others, for many classes that are numbered from the commonest down.
#pragma once

#include "weft/nn/containers.hpp"
#include "weft/nn/linear.hpp"

namespace weft::nn {

/// Each cutoff begins a cluster of rarer classes, whose hidden layer is `div_value` times narrower than the last.
struct AdaptiveLogSoftmaxWithLossOptions {
  AdaptiveLogSoftmaxWithLossOptions(int64_t in_features, int64_t n_classes, std::vector<int64_t> cutoffs)
      : in_features_(in_features), n_classes_(n_classes), cutoffs_(std::move(cutoffs)) {}

  WEFT_ARG(int64_t, in_features);
  WEFT_ARG(int64_t, n_classes);
  WEFT_ARG(std::vector<int64_t>, cutoffs);
  WEFT_ARG(double, div_value) = 4;
  WEFT_ARG(bool, head_bias) = false;
};

struct ASMoutput {
  Tensor output;  ///< The log-probability of each target.
  double loss = 0;
};

class AdaptiveLogSoftmaxWithLossImpl : public detail::Cloning<AdaptiveLogSoftmaxWithLossImpl, detail::Printed> {
 public:
  AdaptiveLogSoftmaxWithLossImpl(int64_t in_features, int64_t n_classes, std::vector<int64_t> given_cutoffs)
      : AdaptiveLogSoftmaxWithLossImpl(
            AdaptiveLogSoftmaxWithLossOptions(in_features, n_classes, std::move(given_cutoffs))) {}
  explicit AdaptiveLogSoftmaxWithLossImpl(AdaptiveLogSoftmaxWithLossOptions softmax_options);

  void reset() override;
  void reset_parameters();
  /// The loss is a number, so this computes it.
  ASMoutput forward(const Tensor& input, const Tensor& target) const;
  /// Of every class.
  Tensor log_prob(const Tensor& input) const;
  Tensor predict(const Tensor& input) const { return log_prob(input).argmax(-1); }
  void pretty_print(std::ostream& stream) const override;

  AdaptiveLogSoftmaxWithLossOptions options;
  std::vector<int64_t> cutoffs;  ///< Those of the options, and then the number of classes.
  int64_t shortlist_size = 0;
  int64_t n_clusters = 0;
  int64_t head_size = 0;
  Linear head{nullptr};
  ModuleList tail;

 private:
  Tensor cluster_log_prob(int64_t cluster, const Tensor& input) const;
};
WEFT_MODULE(AdaptiveLogSoftmaxWithLoss);

}  // namespace weft::nn
