#include "weft/nn/linear.hpp"

#include "nn/modules/draw_parameters.hpp"
#include "weft/ops/creation.hpp"

namespace weft::nn {

Tensor functional::linear(const Tensor& input, const Tensor& weight, const Tensor& bias) {
  return weft::linear(input, weight, bias);
}

Tensor functional::bilinear(const Tensor& input1, const Tensor& input2, const Tensor& weight, const Tensor& bias) {
  return weft::bilinear(input1, input2, weight, bias);
}

LinearImpl::LinearImpl(const LinearOptions& linear_options) : Cloning(linear_options) { LinearImpl::reset(); }

void LinearImpl::reset() {
  const int64_t in = options.in_features();
  const int64_t out = options.out_features();
  WEFT_CHECK(in >= 0 && out >= 0, "Linear: the sizes must not be negative, but are ", in, " and ", out);
  weight = register_parameter("weight", empty({out, in}));
  bias = register_parameter("bias", options.bias() ? empty({out}) : Tensor());
  reset_parameters();
}

void LinearImpl::reset_parameters() { draw_parameters({weight, bias}, weight.size(1)); }

Tensor LinearImpl::forward(const Tensor& input) const {
  const auto scope = forward_scope();
  return functional::linear(input, weight, bias);
}

BilinearImpl::BilinearImpl(const BilinearOptions& bilinear_options) : Cloning(bilinear_options) {
  BilinearImpl::reset();
}

void BilinearImpl::reset() {
  weight =
      register_parameter("weight", empty({options.out_features(), options.in1_features(), options.in2_features()}));
  bias = register_parameter("bias", options.bias() ? empty({options.out_features()}) : Tensor());
  reset_parameters();
}

void BilinearImpl::reset_parameters() { draw_parameters({weight, bias}, weight.size(1)); }

Tensor BilinearImpl::forward(const Tensor& input1, const Tensor& input2) const {
  const auto scope = forward_scope();
  return functional::bilinear(input1, input2, weight, bias);
}

}  // namespace weft::nn
