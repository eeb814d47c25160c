#include "weft/nn/normalization.hpp"

#include "weft/nn/init.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/normalization.hpp"
#include "weft/ops/operators.hpp"
#include "weft/ops/pooling.hpp"

namespace weft::nn {
namespace {

// `behind` is how many of a channel's neighbours come before it.
Tensor divided_by_neighbours(const Tensor& input, const LocalResponseNormOptions& options, int64_t behind) {
  WEFT_CHECK(input.dim() >= 3 && options.size() > 0,
             "local_response_norm: needs 3 dims or more and a positive size, but got shape ", input.sizes(), " and ",
             options.size());
  const Tensor values = input.to(promoteTypes(input.dtype(), kFloat32));
  const Tensor squares = constant_pad_nd(values.square().flatten(2), {0, 0, behind, options.size() - 1 - behind});
  const Tensor means = avg_pool2d(squares.unsqueeze(1), {options.size(), 1}, 1).view_as(input);
  return (values / ((means * options.alpha()) + options.k()).pow(options.beta())).to(input.dtype());
}

}  // namespace

namespace functional {

Tensor layer_norm(const Tensor& input, const LayerNormFuncOptions& options) {
  return weft::layer_norm(input, options.normalized_shape(), options.weight(), options.bias(), options.eps());
}

Tensor group_norm(const Tensor& input, const GroupNormFuncOptions& options) {
  return weft::group_norm(input, options.num_groups(), options.weight(), options.bias(), options.eps());
}

Tensor batch_norm(const Tensor& input, const Tensor& running_mean, const Tensor& running_var,
                  const BatchNormFuncOptions& options) {
  if (options.training() && input.dim() >= 2) {
    WEFT_CHECK(input.sym_numel().maybe_as_int() != input.size(1) || input.size(1) == 0,
               "batch_norm: training needs more than one value for each channel, but the shape is ", input.sizes());
  }
  return weft::batch_norm(input, options.weight(), options.bias(), running_mean, running_var, options.training(),
                          options.momentum(), options.eps(), false);
}

Tensor normalize(const Tensor& input, const NormalizeFuncOptions& options) {
  const Tensor norms = input.norm(options.p(), options.dim(), true).clamp_min(options.eps());
  optional<Tensor> out = options.out();
  return out ? div_out(*out, input, norms) : input.div(norms);
}

Tensor instance_norm(const Tensor& input, const InstanceNormFuncOptions& options) {
  return weft::instance_norm(input, options.weight(), options.bias(), options.running_mean(), options.running_var(),
                             options.use_input_stats(), options.momentum(), options.eps(), false);
}

Tensor local_response_norm(const Tensor& input, const LocalResponseNormFuncOptions& options) {
  return divided_by_neighbours(input, options, options.size() / 2);
}

}  // namespace functional

namespace detail {

template <class Options>
void Normalizing<Options>::register_affine(IntArrayRef shape, bool is_affine) {
  weight = this->register_parameter("weight", is_affine ? ones(shape) : Tensor());
  bias = this->register_parameter("bias", is_affine ? zeros(shape) : Tensor());
}

template <class Options>
void Normalizing<Options>::reset_parameters() {
  if (weight.defined()) init::ones_(weight);
  if (bias.defined()) init::zeros_(bias);
}

template <class Options>
NormalizingChannels<Options>::NormalizingChannels(const Options& norm_options) : Normalizing<Options>(norm_options) {
  NormalizingChannels::reset();
}

template <class Options>
void NormalizingChannels<Options>::reset() {
  const int64_t channels = this->options.num_features();
  this->register_affine(channels, this->options.affine());
  if (!this->options.track_running_stats()) return;
  running_mean = this->register_buffer("running_mean", zeros({channels}));
  running_var = this->register_buffer("running_var", ones({channels}));
  num_batches_tracked = this->register_buffer("num_batches_tracked", zeros({}, kInt64));
}

template <class Options>
void NormalizingChannels<Options>::reset_running_stats() {
  if (!running_mean.defined()) return;
  running_mean.zero_();
  running_var.fill_(1);
  num_batches_tracked.zero_();
}

template <class Options>
void NormalizingChannels<Options>::reset_parameters() {
  reset_running_stats();
  Normalizing<Options>::reset_parameters();
}

template <int kAxes>
Tensor BatchNorm<kAxes>::forward(const Tensor& input) {
  const auto scope = forward_scope();
  constexpr std::array kShapes{"[N, C] or [N, C, L]", "[N, C, H, W]", "[N, C, D, H, W]"};
  WEFT_CHECK(input.dim() == kAxes + 2 || (kAxes == 1 && input.dim() == 2), "BatchNorm", kAxes, "d: the input must be ",
             kShapes[kAxes - 1], ", but its shape is ", input.sizes());
  const bool tracks = options.track_running_stats() && running_mean.defined();
  const bool counts = tracks && is_training();
  functional::BatchNormFuncOptions call;
  call.weight(weight).bias(bias).eps(options.eps()).training(is_training() || !tracks);
  if (counts) call.momentum(options.momentum() ? *options.momentum() : 1 / (num_batches_tracked.item<double>() + 1));
  Tensor result =
      functional::batch_norm(input, tracks ? running_mean : Tensor(), tracks ? running_var : Tensor(), call);
  if (counts && options.momentum()) num_batches_tracked.add_(1);
  if (counts && !options.momentum()) {
    // A cumulative average must not count a batch that is undone. So this 1 is computed from the new statistics.
    const Tensor bit = running_mean.signbit().any();
    num_batches_tracked.add_(bit | ~bit);
  }
  return result;
}

template <int kAxes>
Tensor InstanceNorm<kAxes>::forward(const Tensor& input) {
  const auto scope = forward_scope();
  WEFT_CHECK(input.dim() == kAxes + 1 || input.dim() == kAxes + 2, "InstanceNorm", kAxes, "d: the input must have ",
             kAxes + 1, " dims, or ", kAxes + 2, " with a batch, but its shape is ", input.sizes());
  if (input.dim() == kAxes + 1) return forward(input.unsqueeze(0)).squeeze(0);
  return instance_norm(input, weight, bias, running_mean, running_var, is_training() || !options.track_running_stats(),
                       options.momentum(), options.eps(), false);
}

Tensor cross_map_lrn(const Tensor& input, const CrossMapLRN2dOptions& options) {
  WEFT_CHECK(input.dim() == 4, "CrossMapLRN2d: the input must be [N, C, H, W], but its shape is ", input.sizes());
  return divided_by_neighbours(input, options, (options.size() - 1) / 2);
}

template class Normalizing<LayerNormOptions>;
template class Normalizing<GroupNormOptions>;
template class Normalizing<BatchNormOptions>;
template class Normalizing<InstanceNormOptions>;
template class NormalizingChannels<BatchNormOptions>;
template class NormalizingChannels<InstanceNormOptions>;
template class BatchNorm<1>;
template class BatchNorm<2>;
template class BatchNorm<3>;
template class InstanceNorm<1>;
template class InstanceNorm<2>;
template class InstanceNorm<3>;

}  // namespace detail

LayerNormImpl::LayerNormImpl(const LayerNormOptions& norm_options) : Cloning(norm_options) { LayerNormImpl::reset(); }

void LayerNormImpl::reset() { register_affine(options.normalized_shape(), options.elementwise_affine()); }

Tensor LayerNormImpl::forward(const Tensor& input) const {
  const auto scope = forward_scope();
  return layer_norm(input, options.normalized_shape(), weight, bias, options.eps());
}

GroupNormImpl::GroupNormImpl(const GroupNormOptions& norm_options) : Cloning(norm_options) {
  WEFT_CHECK(options.num_groups() > 0 && options.num_channels() % options.num_groups() == 0,
             "GroupNorm: ", options.num_channels(), " channels cannot be divided into ", options.num_groups(),
             " groups");
  GroupNormImpl::reset();
}

void GroupNormImpl::reset() { register_affine(options.num_channels(), options.affine()); }

Tensor GroupNormImpl::forward(const Tensor& input) const {
  const auto scope = forward_scope();
  return group_norm(input, options.num_groups(), weight, bias, options.eps());
}

}  // namespace weft::nn
