#include "weft/nn/activation.hpp"

#include "weft/ops/creation.hpp"

namespace weft::nn {
namespace functional {
namespace {

Tensor placed(const Tensor& result, const Tensor& input, bool inplace) {
  return inplace ? input.copy_(result) : result;
}

}  // namespace

Tensor relu(const Tensor& input, const ReLUFuncOptions& options) {
  return placed(input.relu(), input, options.inplace());
}

Tensor relu6(const Tensor& input, const ReLU6FuncOptions& options) {
  return placed(weft::relu6(input), input, options.inplace());
}

Tensor selu(const Tensor& input, const SELUFuncOptions& options) {
  return placed(weft::selu(input), input, options.inplace());
}

Tensor leaky_relu(const Tensor& input, const LeakyReLUFuncOptions& options) {
  return placed(weft::leaky_relu(input, options.negative_slope()), input, options.inplace());
}

Tensor elu(const Tensor& input, const ELUFuncOptions& options) {
  return placed(weft::elu(input, options.alpha()), input, options.inplace());
}

Tensor hardtanh(const Tensor& input, const HardtanhFuncOptions& options) {
  WEFT_CHECK(options.min_val() <= options.max_val(), "hardtanh: min_val is ", options.min_val(),
             ", which is above max_val, ", options.max_val());
  return placed(weft::hardtanh(input, options.min_val(), options.max_val()), input, options.inplace());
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
