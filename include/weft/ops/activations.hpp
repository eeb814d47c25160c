// The activations that are functions alone. relu, sigmoid and tanh are methods too, and are among the pointwise ops.
#pragma once

#include <string_view>

#include "weft/tensor.hpp"

namespace weft {

Tensor silu(const Tensor& input);
/// `approximate` is "none" or "tanh".
Tensor gelu(const Tensor& input, std::string_view approximate = "none");
Tensor leaky_relu(const Tensor& input, const Scalar& negative_slope = 0.01);
Tensor elu(const Tensor& input, const Scalar& alpha = 1, const Scalar& scale = 1, const Scalar& input_scale = 1);
Tensor softplus(const Tensor& input, const Scalar& beta = 1, const Scalar& threshold = 20);
Tensor selu(const Tensor& input);
Tensor mish(const Tensor& input);
Tensor log_sigmoid(const Tensor& input);
/// As `clamp`, but with no gradient at the limits.
Tensor hardtanh(const Tensor& input, const Scalar& min_val = -1, const Scalar& max_val = 1);
inline Tensor relu6(const Tensor& input) { return hardtanh(input, 0, 6); }
Tensor hardsigmoid(const Tensor& input);
Tensor hardswish(const Tensor& input);
/// `weight` is the negative slope: one number, or one for each channel of [N, C, ...].
Tensor prelu(const Tensor& input, const Tensor& weight);
/// The first half of `dim`, times the sigmoid of the second.
Tensor glu(const Tensor& input, int64_t dim = -1);

inline const Tensor& silu_(const Tensor& input) { return input.copy_(silu(input)); }
inline const Tensor& gelu_(const Tensor& input, std::string_view approximate = "none") {
  return input.copy_(gelu(input, approximate));
}
inline const Tensor& leaky_relu_(const Tensor& input, const Scalar& negative_slope = 0.01) {
  return input.copy_(leaky_relu(input, negative_slope));
}
inline const Tensor& elu_(const Tensor& input, const Scalar& alpha = 1, const Scalar& scale = 1,
                          const Scalar& input_scale = 1) {
  return input.copy_(elu(input, alpha, scale, input_scale));
}

}  // namespace weft
