// Activations, as functions and as modules.
#pragma once

#include "weft/nn/layer.hpp"
#include "weft/ops/operators.hpp"

namespace weft::nn {

struct ReLUOptions {
  ReLUOptions(bool inplace = false) : inplace_(inplace) {}

  WEFT_ARG(bool, inplace);
};
using ReLU6Options = ReLUOptions;
using SELUOptions = ReLUOptions;

struct LeakyReLUOptions {
  WEFT_ARG(double, negative_slope) = 1e-2;
  WEFT_ARG(bool, inplace) = false;
};

struct ELUOptions {
  WEFT_ARG(double, alpha) = 1;
  WEFT_ARG(bool, inplace) = false;
};

struct GELUOptions {
  /// "none" or "tanh".
  WEFT_ARG(std::string, approximate) = "none";
};

struct HardtanhOptions {
  WEFT_ARG(double, min_val) = -1;
  WEFT_ARG(double, max_val) = 1;
  WEFT_ARG(bool, inplace) = false;
};

struct SoftplusOptions {
  WEFT_ARG(double, beta) = 1;
  /// Where `beta` times the input exceeds this, the result is the input.
  WEFT_ARG(double, threshold) = 20;
};

struct PReLUOptions {
  /// 1, or the number of channels.
  WEFT_ARG(int64_t, num_parameters) = 1;
  WEFT_ARG(double, init) = 0.25;
};

struct GLUOptions {
  GLUOptions(int64_t dim = -1) : dim_(dim) {}

  WEFT_ARG(int64_t, dim);
};

struct SoftmaxOptions {
  SoftmaxOptions(int64_t dim) : dim_(dim) {}

  WEFT_ARG(int64_t, dim);
  /// The input is cast to this first.
  WEFT_ARG(optional<Dtype>, dtype);
};
using LogSoftmaxOptions = SoftmaxOptions;
using SoftminOptions = SoftmaxOptions;
using CELUOptions = ELUOptions;

struct HardshrinkOptions {
  HardshrinkOptions(double lambda = 0.5) : lambda_(lambda) {}
  WEFT_ARG(double, lambda);
};
using SoftshrinkOptions = HardshrinkOptions;

struct ThresholdOptions {
  ThresholdOptions(double threshold, double value) : threshold_(threshold), value_(value) {}

  WEFT_ARG(double, threshold);
  WEFT_ARG(double, value);
  WEFT_ARG(bool, inplace) = false;
};

struct RReLUOptions {
  WEFT_ARG(double, lower) = 1.0 / 8;
  WEFT_ARG(double, upper) = 1.0 / 3;
  WEFT_ARG(bool, inplace) = false;
};

std::string describe(const ReLUOptions& options);
std::string describe(const LeakyReLUOptions& options);
std::string describe(const ELUOptions& options);
std::string describe(const HardtanhOptions& options);
std::string describe(const SoftplusOptions& options);
std::string describe(const PReLUOptions& options);
std::string describe(const GLUOptions& options);
std::string describe(const SoftmaxOptions& options);
std::string describe(const HardshrinkOptions& options);
std::string describe(const ThresholdOptions& options);
std::string describe(const RReLUOptions& options);

namespace functional {

using ReLUFuncOptions = ReLUOptions;
using ReLU6FuncOptions = ReLU6Options;
using SELUFuncOptions = SELUOptions;
using LeakyReLUFuncOptions = LeakyReLUOptions;
using ELUFuncOptions = ELUOptions;
using GELUFuncOptions = GELUOptions;
using HardtanhFuncOptions = HardtanhOptions;
using SoftplusFuncOptions = SoftplusOptions;
using GLUFuncOptions = GLUOptions;
using SoftmaxFuncOptions = SoftmaxOptions;
using LogSoftmaxFuncOptions = LogSoftmaxOptions;
using SoftminFuncOptions = SoftminOptions;
using CELUFuncOptions = CELUOptions;
using HardshrinkFuncOptions = HardshrinkOptions;
using SoftshrinkFuncOptions = SoftshrinkOptions;
using ThresholdFuncOptions = ThresholdOptions;

struct RReLUFuncOptions {
  WEFT_ARG(double, lower) = 1.0 / 8;
  WEFT_ARG(double, upper) = 1.0 / 3;
  WEFT_ARG(bool, training) = false;
  WEFT_ARG(bool, inplace) = false;
};

/// With `hard`, the result is one-hot, and has the gradient of the soft sample.
struct GumbelSoftmaxFuncOptions {
  WEFT_ARG(double, tau) = 1;
  WEFT_ARG(bool, hard) = false;
  WEFT_ARG(int, dim) = -1;
};

using weft::hardsigmoid;
using weft::hardswish;
using weft::mish;
using weft::prelu;
using weft::silu;

Tensor relu(const Tensor& input, const ReLUFuncOptions& options = {});
Tensor relu6(const Tensor& input, const ReLU6FuncOptions& options = {});
Tensor selu(const Tensor& input, const SELUFuncOptions& options = {});
Tensor leaky_relu(const Tensor& input, const LeakyReLUFuncOptions& options = {});
Tensor elu(const Tensor& input, const ELUFuncOptions& options = {});
Tensor gelu(const Tensor& input, const GELUFuncOptions& options = {});
Tensor hardtanh(const Tensor& input, const HardtanhFuncOptions& options = {});
Tensor softplus(const Tensor& input, const SoftplusFuncOptions& options = {});
Tensor glu(const Tensor& input, const GLUFuncOptions& options = {});
Tensor softmax(const Tensor& input, const SoftmaxFuncOptions& options);
Tensor log_softmax(const Tensor& input, const LogSoftmaxFuncOptions& options);
inline Tensor logsigmoid(const Tensor& input) { return log_sigmoid(input); }
Tensor softsign(const Tensor& input);
Tensor softmin(const Tensor& input, const SoftminFuncOptions& options);
Tensor celu(const Tensor& input, const CELUFuncOptions& options = {});
Tensor hardshrink(const Tensor& input, const HardshrinkFuncOptions& options = {});
Tensor softshrink(const Tensor& input, const SoftshrinkFuncOptions& options = {});
Tensor tanhshrink(const Tensor& input);
Tensor threshold(const Tensor& input, const ThresholdFuncOptions& options);
Tensor rrelu(const Tensor& input, const RReLUFuncOptions& options = {});
Tensor gumbel_softmax(const Tensor& logits, const GumbelSoftmaxFuncOptions& options = {});

}  // namespace functional

namespace detail {
/// Over the channels of [N, C, H, W] or [C, H, W].
Tensor softmax2d(const Tensor& input);
}  // namespace detail

WEFT_LAYER(ReLU, functional::relu);
WEFT_LAYER(ReLU6, functional::relu6);
WEFT_LAYER(SELU, functional::selu);
WEFT_LAYER(LeakyReLU, functional::leaky_relu);
WEFT_LAYER(ELU, functional::elu);
WEFT_LAYER(GELU, functional::gelu);
WEFT_LAYER(Hardtanh, functional::hardtanh);
WEFT_LAYER(Softplus, functional::softplus);
WEFT_LAYER(GLU, functional::glu);
WEFT_LAYER(Softmax, functional::softmax);
WEFT_LAYER(LogSoftmax, functional::log_softmax);
WEFT_LAYER(Softmin, functional::softmin);
WEFT_LAYER(CELU, functional::celu);
WEFT_LAYER(Hardshrink, functional::hardshrink);
WEFT_LAYER(Softshrink, functional::softshrink);
WEFT_LAYER(Threshold, functional::threshold);
WEFT_PLAIN_LAYER(Softmax2d, detail::softmax2d);
WEFT_PLAIN_LAYER(Tanhshrink, functional::tanhshrink);
WEFT_PLAIN_LAYER(Sigmoid, sigmoid);
WEFT_PLAIN_LAYER(Tanh, tanh);
WEFT_PLAIN_LAYER(SiLU, silu);
WEFT_PLAIN_LAYER(Mish, mish);
WEFT_PLAIN_LAYER(LogSigmoid, log_sigmoid);
WEFT_PLAIN_LAYER(Softsign, functional::softsign);

/// A leaky ReLU that learns its slope.
class PReLUImpl : public detail::Cloning<PReLUImpl, detail::Layer<PReLUOptions>> {
 public:
  explicit PReLUImpl(const PReLUOptions& prelu_options = {});

  void reset() override;
  Tensor forward(const Tensor& input) const {
    const auto scope = forward_scope();
    return prelu(input, weight);
  }

  Tensor weight;
};
WEFT_MODULE(PReLU);

/// A leaky ReLU whose slopes are random in training.
class RReLUImpl : public detail::Cloning<RReLUImpl, detail::Layer<RReLUOptions>> {
 public:
  using Cloning::Cloning;
  Tensor forward(const Tensor& input) const;
};
WEFT_MODULE(RReLU);

}  // namespace weft::nn
