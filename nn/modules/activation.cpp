#include "weft/nn/activation.hpp"

#include "weft/ops/creation.hpp"

namespace weft::nn {
namespace functional {

Tensor relu(const Tensor& input, const ReLUFuncOptions& options) {
  return options.inplace() ? input.relu_() : input.relu();
}

Tensor relu6(const Tensor& input, const ReLU6FuncOptions& options) {
  return options.inplace() ? relu6_(input) : weft::relu6(input);
}

Tensor selu(const Tensor& input, const SELUFuncOptions& options) {
  return options.inplace() ? selu_(input) : weft::selu(input);
}

Tensor leaky_relu(const Tensor& input, const LeakyReLUFuncOptions& options) {
  return options.inplace() ? leaky_relu_(input, options.negative_slope())
                           : weft::leaky_relu(input, options.negative_slope());
}

Tensor elu(const Tensor& input, const ELUFuncOptions& options) {
  return options.inplace() ? elu_(input, options.alpha()) : weft::elu(input, options.alpha());
}

Tensor hardtanh(const Tensor& input, const HardtanhFuncOptions& options) {
  WEFT_CHECK(options.min_val() <= options.max_val(), "hardtanh: min_val is ", options.min_val(),
             ", which is above max_val, ", options.max_val());
  return options.inplace() ? hardtanh_(input, options.min_val(), options.max_val())
                           : weft::hardtanh(input, options.min_val(), options.max_val());
}

Tensor gelu(const Tensor& input, const GELUFuncOptions& options) { return weft::gelu(input, options.approximate()); }

Tensor softplus(const Tensor& input, const SoftplusFuncOptions& options) {
  return weft::softplus(input, options.beta(), options.threshold());
}

Tensor glu(const Tensor& input, const GLUFuncOptions& options) { return weft::glu(input, options.dim()); }

Tensor softmax(const Tensor& input, const SoftmaxFuncOptions& options) {
  return input.softmax(options.dim(), options.dtype());
}

Tensor log_softmax(const Tensor& input, const LogSoftmaxFuncOptions& options) {
  return input.log_softmax(options.dim(), options.dtype());
}

Tensor softsign(const Tensor& input) { return input / (input.abs() + 1); }
Tensor softmin(const Tensor& input, const SoftminFuncOptions& options) { return functional::softmax(-input, options); }

Tensor celu(const Tensor& input, const CELUFuncOptions& options) {
  return options.inplace() ? celu_(input, options.alpha()) : weft::celu(input, options.alpha());
}

Tensor hardshrink(const Tensor& input, const HardshrinkFuncOptions& options) {
  return input.hardshrink(options.lambda());
}
Tensor softshrink(const Tensor& input, const SoftshrinkFuncOptions& options) {
  return weft::softshrink(input, options.lambda());
}
Tensor tanhshrink(const Tensor& input) { return input - input.tanh(); }

Tensor threshold(const Tensor& input, const ThresholdFuncOptions& options) {
  return options.inplace() ? threshold_(input, options.threshold(), options.value())
                           : weft::threshold(input, options.threshold(), options.value());
}

Tensor rrelu(const Tensor& input, const RReLUFuncOptions& options) {
  return options.inplace() ? rrelu_(input, options.lower(), options.upper(), options.training())
                           : weft::rrelu(input, options.lower(), options.upper(), options.training());
}

Tensor gumbel_softmax(const Tensor& logits, const GumbelSoftmaxFuncOptions& options) {
  Tensor soft = ((logits - empty_like(logits).exponential_().log()) / options.tau()).softmax(options.dim());
  if (!options.hard()) return soft;
  const Tensor chosen = zeros_like(soft).scatter(options.dim(), soft.argmax(options.dim(), /*keepdim=*/true), 1);
  return chosen + (soft - soft.detach());
}

}  // namespace functional

Tensor detail::softmax2d(const Tensor& input) {
  WEFT_CHECK(input.dim() == 3 || input.dim() == 4, "Softmax2d: the input must have 3 or 4 dims, but its shape is ",
             input.sizes());
  return input.softmax(-3);
}

PReLUImpl::PReLUImpl(const PReLUOptions& prelu_options) : Cloning(prelu_options) { PReLUImpl::reset(); }

void PReLUImpl::reset() { weight = register_parameter("weight", full({options.num_parameters()}, options.init())); }

Tensor RReLUImpl::forward(const Tensor& input) const {
  const auto scope = forward_scope();
  functional::RReLUFuncOptions call;
  return functional::rrelu(
      input, call.lower(options.lower()).upper(options.upper()).training(is_training()).inplace(options.inplace()));
}

}  // namespace weft::nn
