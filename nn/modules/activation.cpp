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

}  // namespace functional

PReLUImpl::PReLUImpl(const PReLUOptions& prelu_options)
    : Layer(prelu_options), weight(register_parameter("weight", full({options.num_parameters()}, options.init()))) {}

}  // namespace weft::nn
