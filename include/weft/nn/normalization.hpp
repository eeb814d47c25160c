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

std::string describe(const LayerNormOptions& options);
std::string describe(const GroupNormOptions& options);
std::string describe(const BatchNormOptions& options);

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

struct NormalizeFuncOptions {
  WEFT_ARG(double, p) = 2;
  WEFT_ARG(int64_t, dim) = 1;
  /// The least divisor.
  WEFT_ARG(double, eps) = 1e-12;
};

Tensor layer_norm(const Tensor& input, const LayerNormFuncOptions& options);
Tensor group_norm(const Tensor& input, const GroupNormFuncOptions& options);
Tensor batch_norm(const Tensor& input, const Tensor& running_mean, const Tensor& running_var,
                  const BatchNormFuncOptions& options = {});
/// Divides by the p-norm along a dim.
Tensor normalize(const Tensor& input, const NormalizeFuncOptions& options = {});

}  // namespace functional

namespace detail {

template <class Options>
class Normalizing : public Layer<Options> {
 public:
  void reset_parameters();

  /// Both are undefined unless the module is affine.
  Tensor weight;
  Tensor bias;

 protected:
  Normalizing(const Options& norm_options, IntArrayRef shape, bool is_affine);
};

class BatchNorm : public Normalizing<BatchNormOptions> {
 public:
  void reset_running_stats();
  void reset_parameters();
  Tensor forward(const Tensor& input);

  /// Buffers, which are undefined without `track_running_stats`.
  Tensor running_mean;
  Tensor running_var;
  Tensor num_batches_tracked;

 protected:
  BatchNorm(const BatchNormOptions& norm_options, int axes);

 private:
  int axes_;
};

}  // namespace detail

class LayerNormImpl : public detail::Normalizing<LayerNormOptions> {
 public:
  explicit LayerNormImpl(const LayerNormOptions& norm_options);

  Tensor forward(const Tensor& input) const;
};
WEFT_MODULE(LayerNorm);

class GroupNormImpl : public detail::Normalizing<GroupNormOptions> {
 public:
  GroupNormImpl(int64_t num_groups, int64_t num_channels) : GroupNormImpl(GroupNormOptions(num_groups, num_channels)) {}
  explicit GroupNormImpl(const GroupNormOptions& norm_options);

  Tensor forward(const Tensor& input) const;
};
WEFT_MODULE(GroupNorm);

/// For [N, C] or [N, C, L].
class BatchNorm1dImpl : public detail::BatchNorm {
 public:
  explicit BatchNorm1dImpl(const BatchNormOptions& norm_options) : BatchNorm(norm_options, 1) {}
};
WEFT_MODULE(BatchNorm1d);

/// For [N, C, H, W].
class BatchNorm2dImpl : public detail::BatchNorm {
 public:
  explicit BatchNorm2dImpl(const BatchNormOptions& norm_options) : BatchNorm(norm_options, 2) {}
};
WEFT_MODULE(BatchNorm2d);

}  // namespace weft::nn
