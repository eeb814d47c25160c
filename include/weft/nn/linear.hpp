// The fully connected layer.
#pragma once

#include "weft/nn/module.hpp"
#include "weft/nn/options.hpp"

namespace weft::nn {

struct LinearOptions {
  LinearOptions(int64_t in_features, int64_t out_features) : in_features_(in_features), out_features_(out_features) {}

  WEFT_ARG(int64_t, in_features);
  WEFT_ARG(int64_t, out_features);
  WEFT_ARG(bool, bias) = true;
};

/// Maps [..., in_features] to [..., out_features]: `input` times the transpose of `weight`, plus `bias`.
class LinearImpl : public Module {
 public:
  LinearImpl(int64_t in_features, int64_t out_features) : LinearImpl(LinearOptions(in_features, out_features)) {}
  explicit LinearImpl(const LinearOptions& linear_options);

  /// Draws the weight and the bias afresh, uniformly within ±1/sqrt(in_features).
  void reset_parameters();
  Tensor forward(const Tensor& input) const;
  void pretty_print(std::ostream& stream) const override;

  LinearOptions options;
  Tensor weight;  ///< [out_features, in_features]
  Tensor bias;    ///< [out_features], or undefined
};
WEFT_MODULE(Linear);

namespace functional {
Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias = {});
}

}  // namespace weft::nn
