// The fully connected layer, and its bilinear form.
#pragma once

#include "weft/nn/layer.hpp"

namespace weft::nn {

struct LinearOptions {
  LinearOptions(int64_t in_features, int64_t out_features) : in_features_(in_features), out_features_(out_features) {}

  WEFT_ARG(int64_t, in_features);
  WEFT_ARG(int64_t, out_features);
  WEFT_ARG(bool, bias) = true;
};

struct BilinearOptions {
  BilinearOptions(int64_t in1_features, int64_t in2_features, int64_t out_features)
      : in1_features_(in1_features), in2_features_(in2_features), out_features_(out_features) {}

  WEFT_ARG(int64_t, in1_features);
  WEFT_ARG(int64_t, in2_features);
  WEFT_ARG(int64_t, out_features);
  WEFT_ARG(bool, bias) = true;
};

std::string describe(const LinearOptions& options);
std::string describe(const BilinearOptions& options);

/// Maps [..., in_features] to [..., out_features]: `input` times the transpose of `weight`, plus `bias`.
class LinearImpl : public detail::Cloning<LinearImpl, detail::Layer<LinearOptions>> {
 public:
  LinearImpl(int64_t in_features, int64_t out_features) : LinearImpl(LinearOptions(in_features, out_features)) {}
  explicit LinearImpl(const LinearOptions& linear_options);

  void reset() override;
  /// Draws the weight and the bias afresh, uniformly within ±1/sqrt(in_features).
  void reset_parameters();
  Tensor forward(const Tensor& input) const;

  Tensor weight;  ///< [out_features, in_features]
  Tensor bias;    ///< [out_features], or undefined
};
WEFT_MODULE(Linear);

class BilinearImpl : public detail::Cloning<BilinearImpl, detail::Layer<BilinearOptions>> {
 public:
  BilinearImpl(int64_t in1_features, int64_t in2_features, int64_t out_features)
      : BilinearImpl(BilinearOptions(in1_features, in2_features, out_features)) {}
  explicit BilinearImpl(const BilinearOptions& bilinear_options);

  void reset() override;
  /// Draws the weight and the bias afresh, uniformly within ±1/sqrt(in1_features).
  void reset_parameters();
  Tensor forward(const Tensor& input1, const Tensor& input2) const;

  Tensor weight;  ///< [out_features, in1_features, in2_features]
  Tensor bias;    ///< [out_features], or undefined
};
WEFT_MODULE(Bilinear);

namespace functional {
Tensor bilinear(const Tensor& input1, const Tensor& input2, const Tensor& weight, const Tensor& bias = {});
Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias = {});
}  // namespace functional

}  // namespace weft::nn
