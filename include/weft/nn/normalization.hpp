// Normalization, as functions and as modules. A module's weight starts as ones, and its bias as zeros.
#pragma once

#include "weft/nn/layer.hpp"

namespace weft::nn {

struct LayerNormOptions {
  LayerNormOptions(std::vector<int64_t> normalized_shape) : normalized_shape_(std::move(normalized_shape)) {}

  WEFT_ARG(std::vector<int64_t>, normalized_shape);
  WEFT_ARG(double, eps) = 1e-5;
  WEFT_ARG(bool, elementwise_affine) = true;
};

struct GroupNormOptions {
  GroupNormOptions(int64_t num_groups, int64_t num_channels) : num_groups_(num_groups), num_channels_(num_channels) {}

  WEFT_ARG(int64_t, num_groups);
  WEFT_ARG(int64_t, num_channels);
  WEFT_ARG(double, eps) = 1e-5;
  WEFT_ARG(bool, affine) = true;
};

struct BatchNormOptions {
  BatchNormOptions(int64_t num_features) : num_features_(num_features) {}

  WEFT_ARG(int64_t, num_features);
  WEFT_ARG(double, eps) = 1e-5;
  /// With `nullopt`, the running statistics are the mean of every batch's.
  WEFT_ARG(optional<double>, momentum) = 0.1;
  WEFT_ARG(bool, affine) = true;
  WEFT_ARG(bool, track_running_stats) = true;
};
using BatchNorm1dOptions = BatchNormOptions;
using BatchNorm2dOptions = BatchNormOptions;
using BatchNorm3dOptions = BatchNormOptions;

struct InstanceNormOptions {
  InstanceNormOptions(int64_t num_features) : num_features_(num_features) {}

  WEFT_ARG(int64_t, num_features);
  WEFT_ARG(double, eps) = 1e-5;
  WEFT_ARG(double, momentum) = 0.1;
  WEFT_ARG(bool, affine) = false;
  WEFT_ARG(bool, track_running_stats) = false;
};
using InstanceNorm1dOptions = InstanceNormOptions;
using InstanceNorm2dOptions = InstanceNormOptions;
using InstanceNorm3dOptions = InstanceNormOptions;

/// Divides by (k + alpha × the mean square of `size` neighbouring channels) to the power beta.
struct LocalResponseNormOptions {
  LocalResponseNormOptions(int64_t size) : size_(size) {}

  WEFT_ARG(int64_t, size);
  WEFT_ARG(double, alpha) = 1e-4;
  WEFT_ARG(double, beta) = 0.75;
  WEFT_ARG(double, k) = 1;
};
using CrossMapLRN2dOptions = LocalResponseNormOptions;

std::string describe(const LayerNormOptions& options);
std::string describe(const GroupNormOptions& options);
std::string describe(const BatchNormOptions& options);
std::string describe(const InstanceNormOptions& options);
std::string describe(const LocalResponseNormOptions& options);

namespace functional {

struct LayerNormFuncOptions {
  LayerNormFuncOptions(std::vector<int64_t> normalized_shape) : normalized_shape_(std::move(normalized_shape)) {}

  WEFT_ARG(std::vector<int64_t>, normalized_shape);
  WEFT_ARG(Tensor, weight);
  WEFT_ARG(Tensor, bias);
  WEFT_ARG(double, eps) = 1e-5;
};

struct GroupNormFuncOptions {
  GroupNormFuncOptions(int64_t num_groups) : num_groups_(num_groups) {}

  WEFT_ARG(int64_t, num_groups);
  WEFT_ARG(Tensor, weight);
  WEFT_ARG(Tensor, bias);
  WEFT_ARG(double, eps) = 1e-5;
};

struct BatchNormFuncOptions {
  WEFT_ARG(Tensor, weight);
  WEFT_ARG(Tensor, bias);
  WEFT_ARG(bool, training) = false;
  WEFT_ARG(double, momentum) = 0.1;
  WEFT_ARG(double, eps) = 1e-5;
};

struct InstanceNormFuncOptions {
  WEFT_ARG(Tensor, running_mean);
  WEFT_ARG(Tensor, running_var);
  WEFT_ARG(Tensor, weight);
  WEFT_ARG(Tensor, bias);
  WEFT_ARG(bool, use_input_stats) = true;
  WEFT_ARG(double, momentum) = 0.1;
  WEFT_ARG(double, eps) = 1e-5;
};

using LocalResponseNormFuncOptions = LocalResponseNormOptions;

struct NormalizeFuncOptions {
  WEFT_ARG(double, p) = 2;
  WEFT_ARG(int64_t, dim) = 1;
  /// The least divisor.
  WEFT_ARG(double, eps) = 1e-12;
  /// If given, the result is written to it.
  WEFT_ARG(optional<Tensor>, out);
};

Tensor layer_norm(const Tensor& input, const LayerNormFuncOptions& options);
Tensor group_norm(const Tensor& input, const GroupNormFuncOptions& options);
Tensor batch_norm(const Tensor& input, const Tensor& running_mean, const Tensor& running_var,
                  const BatchNormFuncOptions& options = {});
/// Divides by the p-norm along a dim.
Tensor normalize(const Tensor& input, const NormalizeFuncOptions& options = {});
Tensor instance_norm(const Tensor& input, const InstanceNormFuncOptions& options = {});
Tensor local_response_norm(const Tensor& input, const LocalResponseNormFuncOptions& options);

}  // namespace functional

namespace detail {

template <class Options>
class Normalizing : public Layer<Options> {
 public:
  using Layer<Options>::Layer;

  void reset_parameters();

  /// Both are undefined unless the module is affine.
  Tensor weight;
  Tensor bias;

 protected:
  void register_affine(IntArrayRef shape, bool is_affine);
};

template <class Options>
class NormalizingChannels : public Normalizing<Options> {
 public:
  explicit NormalizingChannels(const Options& norm_options);

  void reset() override;
  void reset_running_stats();
  void reset_parameters();

  /// Buffers, which are undefined without `track_running_stats`.
  Tensor running_mean;
  Tensor running_var;
  Tensor num_batches_tracked;
};

/// For [N, C] and `kAxes` more dims. One axis may be left out.
template <int kAxes>
class BatchNorm : public NormalizingChannels<BatchNormOptions> {
 public:
  using NormalizingChannels::NormalizingChannels;
  Tensor forward(const Tensor& input);
};

/// For [N, C] or [C], and `kAxes` more dims.
template <int kAxes>
class InstanceNorm : public NormalizingChannels<InstanceNormOptions> {
 public:
  using NormalizingChannels::NormalizingChannels;
  Tensor forward(const Tensor& input);
};

/// As `local_response_norm`, but an even `size` reaches further ahead than behind.
Tensor cross_map_lrn(const Tensor& input, const CrossMapLRN2dOptions& options);

}  // namespace detail

class LayerNormImpl : public detail::Cloning<LayerNormImpl, detail::Normalizing<LayerNormOptions>> {
 public:
  explicit LayerNormImpl(const LayerNormOptions& norm_options);

  void reset() override;
  Tensor forward(const Tensor& input) const;
};
WEFT_MODULE(LayerNorm);

class GroupNormImpl : public detail::Cloning<GroupNormImpl, detail::Normalizing<GroupNormOptions>> {
 public:
  GroupNormImpl(int64_t num_groups, int64_t num_channels) : GroupNormImpl(GroupNormOptions(num_groups, num_channels)) {}
  explicit GroupNormImpl(const GroupNormOptions& norm_options);

  void reset() override;
  Tensor forward(const Tensor& input) const;
};
WEFT_MODULE(GroupNorm);

WEFT_LAYER_LIKE(BatchNorm1d, detail::BatchNorm<1>);
WEFT_LAYER_LIKE(BatchNorm2d, detail::BatchNorm<2>);
WEFT_LAYER_LIKE(BatchNorm3d, detail::BatchNorm<3>);
WEFT_LAYER_LIKE(InstanceNorm1d, detail::InstanceNorm<1>);
WEFT_LAYER_LIKE(InstanceNorm2d, detail::InstanceNorm<2>);
WEFT_LAYER_LIKE(InstanceNorm3d, detail::InstanceNorm<3>);
WEFT_LAYER(LocalResponseNorm, functional::local_response_norm);
WEFT_LAYER(CrossMapLRN2d, detail::cross_map_lrn);

}  // namespace weft::nn
