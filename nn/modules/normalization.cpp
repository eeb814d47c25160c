#include "weft/nn/normalization.hpp"

#include "weft/nn/init.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/normalization.hpp"

namespace weft::nn {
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
  return input.div(input.norm(options.p(), options.dim(), true).clamp_min(options.eps()));
}

}  // namespace functional

namespace detail {

template <class Options>
Normalizing<Options>::Normalizing(const Options& norm_options, IntArrayRef shape, bool is_affine)
    : Layer<Options>(norm_options),
      weight(this->register_parameter("weight", is_affine ? ones(shape) : Tensor())),
      bias(this->register_parameter("bias", is_affine ? zeros(shape) : Tensor())) {}

template <class Options>
void Normalizing<Options>::reset_parameters() {
  if (weight.defined()) init::ones_(weight);
  if (bias.defined()) init::zeros_(bias);
}

template class Normalizing<LayerNormOptions>;
template class Normalizing<GroupNormOptions>;
template class Normalizing<BatchNormOptions>;

BatchNorm::BatchNorm(const BatchNormOptions& norm_options, int axes)
    : Normalizing(norm_options, norm_options.num_features(), norm_options.affine()), axes_(axes) {
  if (!options.track_running_stats()) return;
  running_mean = register_buffer("running_mean", zeros({options.num_features()}));
  running_var = register_buffer("running_var", ones({options.num_features()}));
  num_batches_tracked = register_buffer("num_batches_tracked", zeros({}, kInt64));
}

// NOLINTBEGIN(readability-make-member-function-const): these write the buffers.

void BatchNorm::reset_running_stats() {
  if (!running_mean.defined()) return;
  running_mean.zero_();
  running_var.fill_(1);
  num_batches_tracked.zero_();
}

// NOLINTEND(readability-make-member-function-const)

void BatchNorm::reset_parameters() {
  reset_running_stats();
  Normalizing::reset_parameters();
}

Tensor BatchNorm::forward(const Tensor& input) {
  const auto scope = forward_scope();
  WEFT_CHECK(input.dim() == axes_ + 2 || (axes_ == 1 && input.dim() == 2), "BatchNorm", axes_, "d: the input must be ",
             axes_ == 1 ? "[N, C] or [N, C, L]" : "[N, C, H, W]", ", but its shape is ", input.sizes());
  const bool tracks = options.track_running_stats() && running_mean.defined();
  const bool counts = tracks && is_training();
  functional::BatchNormFuncOptions call;
  call.weight(weight).bias(bias).eps(options.eps()).training(is_training() || !tracks);
  if (counts) call.momentum(options.momentum() ? *options.momentum() : 1 / (num_batches_tracked.item<double>() + 1));
  Tensor result =
      functional::batch_norm(input, tracks ? running_mean : Tensor(), tracks ? running_var : Tensor(), call);
  if (counts) num_batches_tracked.add_(1);
  return result;
}

}  // namespace detail

LayerNormImpl::LayerNormImpl(const LayerNormOptions& norm_options)
    : Normalizing(norm_options, norm_options.normalized_shape(), norm_options.elementwise_affine()) {}

Tensor LayerNormImpl::forward(const Tensor& input) const {
  const auto scope = forward_scope();
  return layer_norm(input, options.normalized_shape(), weight, bias, options.eps());
}

GroupNormImpl::GroupNormImpl(const GroupNormOptions& norm_options)
    : Normalizing(norm_options, norm_options.num_channels(), norm_options.affine()) {
  WEFT_CHECK(options.num_groups() > 0 && options.num_channels() % options.num_groups() == 0,
             "GroupNorm: ", options.num_channels(), " channels cannot be divided into ", options.num_groups(),
             " groups");
}

Tensor GroupNormImpl::forward(const Tensor& input) const {
  const auto scope = forward_scope();
  return group_norm(input, options.num_groups(), weight, bias, options.eps());
}

}  // namespace weft::nn
