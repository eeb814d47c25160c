// Pooling, as functions and as modules.
#pragma once

#include "weft/nn/layer.hpp"

namespace weft::nn {

template <size_t kAxes>
struct MaxPoolOptions {
  MaxPoolOptions(ExpandingArray<kAxes> kernel_size) : kernel_size_(kernel_size), stride_(kernel_size) {}

  WEFT_ARG(ExpandingArray<kAxes>, kernel_size);
  WEFT_ARG(ExpandingArray<kAxes>, stride);
  WEFT_ARG(ExpandingArray<kAxes>, padding) = 0;
  WEFT_ARG(ExpandingArray<kAxes>, dilation) = 1;
  WEFT_ARG(bool, ceil_mode) = false;
};
using MaxPool1dOptions = MaxPoolOptions<1>;
using MaxPool2dOptions = MaxPoolOptions<2>;
using MaxPool3dOptions = MaxPoolOptions<3>;

template <size_t kAxes>
struct AvgPoolOptions {
  AvgPoolOptions(ExpandingArray<kAxes> kernel_size) : kernel_size_(kernel_size), stride_(kernel_size) {}

  WEFT_ARG(ExpandingArray<kAxes>, kernel_size);
  WEFT_ARG(ExpandingArray<kAxes>, stride);
  WEFT_ARG(ExpandingArray<kAxes>, padding) = 0;
  WEFT_ARG(bool, ceil_mode) = false;
  WEFT_ARG(bool, count_include_pad) = true;
  /// Not for one axis.
  WEFT_ARG(optional<int64_t>, divisor_override);
};
using AvgPool1dOptions = AvgPoolOptions<1>;
using AvgPool2dOptions = AvgPoolOptions<2>;
using AvgPool3dOptions = AvgPoolOptions<3>;

template <size_t kAxes>
struct AdaptiveAvgPoolOptions {
  /// `nullopt` keeps the input's size.
  using Sizes = ExpandingArray<kAxes, optional<int64_t>>;

  AdaptiveAvgPoolOptions(Sizes output_size) : output_size_(output_size) {}
  template <std::same_as<std::vector<int64_t>> List>
  AdaptiveAvgPoolOptions(const List& output_size)
      : output_size_(std::vector<optional<int64_t>>(output_size.begin(), output_size.end())) {}

  WEFT_ARG(Sizes, output_size);
};
using AdaptiveAvgPool1dOptions = AdaptiveAvgPoolOptions<1>;
using AdaptiveAvgPool2dOptions = AdaptiveAvgPoolOptions<2>;
using AdaptiveAvgPool3dOptions = AdaptiveAvgPoolOptions<3>;

using AdaptiveMaxPool1dOptions = AdaptiveAvgPoolOptions<1>;
using AdaptiveMaxPool2dOptions = AdaptiveAvgPoolOptions<2>;
using AdaptiveMaxPool3dOptions = AdaptiveAvgPoolOptions<3>;

template <size_t kAxes>
struct MaxUnpoolOptions {
  MaxUnpoolOptions(ExpandingArray<kAxes> kernel_size) : kernel_size_(kernel_size), stride_(kernel_size) {}

  WEFT_ARG(ExpandingArray<kAxes>, kernel_size);
  WEFT_ARG(ExpandingArray<kAxes>, stride);
  WEFT_ARG(ExpandingArray<kAxes>, padding) = 0;
  /// The result's shape, or its end. By default it is the smallest that pools to the input's.
  WEFT_ARG(optional<std::vector<int64_t>>, output_size);
};
using MaxUnpool1dOptions = MaxUnpoolOptions<1>;
using MaxUnpool2dOptions = MaxUnpoolOptions<2>;
using MaxUnpool3dOptions = MaxUnpoolOptions<3>;

template <size_t kAxes>
struct FractionalMaxPoolOptions {
  using Ratios = ExpandingArray<kAxes, double>;

  FractionalMaxPoolOptions(ExpandingArray<kAxes> kernel_size) : kernel_size_(kernel_size) {}

  WEFT_ARG(ExpandingArray<kAxes>, kernel_size);
  /// One of these two is given.
  WEFT_ARG(optional<ExpandingArray<kAxes>>, output_size);
  WEFT_ARG(optional<Ratios>, output_ratio);
  /// They place the windows. By default, each call draws its own.
  WEFT_ARG(Tensor, _random_samples);  // NOLINT(readability-identifier-naming): libtorch's name.
};
using FractionalMaxPool2dOptions = FractionalMaxPoolOptions<2>;
using FractionalMaxPool3dOptions = FractionalMaxPoolOptions<3>;

template <size_t kAxes>
struct LPPoolOptions {
  LPPoolOptions(double norm_type, ExpandingArray<kAxes> kernel_size)
      : norm_type_(norm_type), kernel_size_(kernel_size), stride_(kernel_size) {}

  WEFT_ARG(double, norm_type);
  WEFT_ARG(ExpandingArray<kAxes>, kernel_size);
  WEFT_ARG(ExpandingArray<kAxes>, stride);
  WEFT_ARG(bool, ceil_mode) = false;
};
using LPPool1dOptions = LPPoolOptions<1>;
using LPPool2dOptions = LPPoolOptions<2>;
using LPPool3dOptions = LPPoolOptions<3>;

template <size_t kAxes>
std::string describe(const MaxUnpoolOptions<kAxes>& options);
template <size_t kAxes>
std::string describe(const LPPoolOptions<kAxes>& options);
template <size_t kAxes>
std::string describe(const MaxPoolOptions<kAxes>& options);
template <size_t kAxes>
std::string describe(const AvgPoolOptions<kAxes>& options);
template <size_t kAxes>
std::string describe(const AdaptiveAvgPoolOptions<kAxes>& options);

namespace functional {

using MaxPool1dFuncOptions = MaxPool1dOptions;
using MaxPool2dFuncOptions = MaxPool2dOptions;
using MaxPool3dFuncOptions = MaxPool3dOptions;
using AvgPool1dFuncOptions = AvgPool1dOptions;
using AvgPool2dFuncOptions = AvgPool2dOptions;
using AvgPool3dFuncOptions = AvgPool3dOptions;
using AdaptiveAvgPool1dFuncOptions = AdaptiveAvgPool1dOptions;
using AdaptiveAvgPool2dFuncOptions = AdaptiveAvgPool2dOptions;
using AdaptiveAvgPool3dFuncOptions = AdaptiveAvgPool3dOptions;
using AdaptiveMaxPool1dFuncOptions = AdaptiveMaxPool1dOptions;
using AdaptiveMaxPool2dFuncOptions = AdaptiveMaxPool2dOptions;
using AdaptiveMaxPool3dFuncOptions = AdaptiveMaxPool3dOptions;
using MaxUnpool1dFuncOptions = MaxUnpool1dOptions;
using MaxUnpool2dFuncOptions = MaxUnpool2dOptions;
using MaxUnpool3dFuncOptions = MaxUnpool3dOptions;
using FractionalMaxPool2dFuncOptions = FractionalMaxPool2dOptions;
using FractionalMaxPool3dFuncOptions = FractionalMaxPool3dOptions;
using LPPool1dFuncOptions = LPPool1dOptions;
using LPPool2dFuncOptions = LPPool2dOptions;
using LPPool3dFuncOptions = LPPool3dOptions;

Tensor max_pool1d(const Tensor& input, const MaxPool1dFuncOptions& options);
Tensor max_pool2d(const Tensor& input, const MaxPool2dFuncOptions& options);
Tensor max_pool3d(const Tensor& input, const MaxPool3dFuncOptions& options);
Tensor avg_pool1d(const Tensor& input, const AvgPool1dFuncOptions& options);
Tensor avg_pool2d(const Tensor& input, const AvgPool2dFuncOptions& options);
Tensor avg_pool3d(const Tensor& input, const AvgPool3dFuncOptions& options);
Tensor adaptive_avg_pool1d(const Tensor& input, const AdaptiveAvgPool1dFuncOptions& options);
Tensor adaptive_avg_pool2d(const Tensor& input, const AdaptiveAvgPool2dFuncOptions& options);
Tensor adaptive_avg_pool3d(const Tensor& input, const AdaptiveAvgPool3dFuncOptions& options);
Tensor lp_pool1d(const Tensor& input, const LPPool1dFuncOptions& options);
Tensor lp_pool2d(const Tensor& input, const LPPool2dFuncOptions& options);
Tensor lp_pool3d(const Tensor& input, const LPPool3dFuncOptions& options);
Tensor adaptive_max_pool1d(const Tensor& input, const AdaptiveMaxPool1dFuncOptions& options);
Tensor adaptive_max_pool2d(const Tensor& input, const AdaptiveMaxPool2dFuncOptions& options);
Tensor adaptive_max_pool3d(const Tensor& input, const AdaptiveMaxPool3dFuncOptions& options);
Tensor fractional_max_pool2d(const Tensor& input, const FractionalMaxPool2dFuncOptions& options);
Tensor fractional_max_pool3d(const Tensor& input, const FractionalMaxPool3dFuncOptions& options);

std::tuple<Tensor, Tensor> max_pool1d_with_indices(const Tensor& input, const MaxPool1dFuncOptions& options);
std::tuple<Tensor, Tensor> max_pool2d_with_indices(const Tensor& input, const MaxPool2dFuncOptions& options);
std::tuple<Tensor, Tensor> max_pool3d_with_indices(const Tensor& input, const MaxPool3dFuncOptions& options);
std::tuple<Tensor, Tensor> adaptive_max_pool1d_with_indices(const Tensor& input,
                                                            const AdaptiveMaxPool1dFuncOptions& options);
std::tuple<Tensor, Tensor> adaptive_max_pool2d_with_indices(const Tensor& input,
                                                            const AdaptiveMaxPool2dFuncOptions& options);
std::tuple<Tensor, Tensor> adaptive_max_pool3d_with_indices(const Tensor& input,
                                                            const AdaptiveMaxPool3dFuncOptions& options);
std::tuple<Tensor, Tensor> fractional_max_pool2d_with_indices(const Tensor& input,
                                                              const FractionalMaxPool2dFuncOptions& options);
std::tuple<Tensor, Tensor> fractional_max_pool3d_with_indices(const Tensor& input,
                                                              const FractionalMaxPool3dFuncOptions& options);

Tensor max_unpool1d(const Tensor& input, const Tensor& indices, const MaxUnpool1dFuncOptions& options);
Tensor max_unpool2d(const Tensor& input, const Tensor& indices, const MaxUnpool2dFuncOptions& options);
Tensor max_unpool3d(const Tensor& input, const Tensor& indices, const MaxUnpool3dFuncOptions& options);

}  // namespace functional

namespace detail {

template <class Options, Tensor (*kMaxima)(const Tensor&, const Options&),
          std::tuple<Tensor, Tensor> (*kWithIndices)(const Tensor&, const Options&)>
class MaxPooling : public Layer<Options> {
 public:
  using Layer<Options>::Layer;

  Tensor forward(const Tensor& input) const {
    const auto scope = this->forward_scope();
    return kMaxima(input, this->options);
  }
  std::tuple<Tensor, Tensor> forward_with_indices(const Tensor& input) const {
    const auto scope = this->forward_scope();
    return kWithIndices(input, this->options);
  }
};

template <class Options, Tensor (*kFunction)(const Tensor&, const Tensor&, const Options&)>
class Unpooling : public Layer<Options> {
 public:
  using Layer<Options>::Layer;

  Tensor forward(const Tensor& input, const Tensor& indices,
                 const optional<std::vector<int64_t>>& output_size = nullopt) const {
    const auto scope = this->forward_scope();
    return kFunction(input, indices, output_size ? Options(this->options).output_size(output_size) : this->options);
  }
};

}  // namespace detail

WEFT_LAYER_LIKE(MaxPool1d,
                detail::MaxPooling<MaxPool1dOptions, functional::max_pool1d, functional::max_pool1d_with_indices>);
WEFT_LAYER_LIKE(MaxPool2d,
                detail::MaxPooling<MaxPool2dOptions, functional::max_pool2d, functional::max_pool2d_with_indices>);
WEFT_LAYER_LIKE(MaxPool3d,
                detail::MaxPooling<MaxPool3dOptions, functional::max_pool3d, functional::max_pool3d_with_indices>);
WEFT_LAYER_LIKE(AdaptiveMaxPool1d, detail::MaxPooling<AdaptiveMaxPool1dOptions, functional::adaptive_max_pool1d,
                                                      functional::adaptive_max_pool1d_with_indices>);
WEFT_LAYER_LIKE(AdaptiveMaxPool2d, detail::MaxPooling<AdaptiveMaxPool2dOptions, functional::adaptive_max_pool2d,
                                                      functional::adaptive_max_pool2d_with_indices>);
WEFT_LAYER_LIKE(AdaptiveMaxPool3d, detail::MaxPooling<AdaptiveMaxPool3dOptions, functional::adaptive_max_pool3d,
                                                      functional::adaptive_max_pool3d_with_indices>);
WEFT_LAYER_LIKE(MaxUnpool1d, detail::Unpooling<MaxUnpool1dOptions, functional::max_unpool1d>);
WEFT_LAYER_LIKE(MaxUnpool2d, detail::Unpooling<MaxUnpool2dOptions, functional::max_unpool2d>);
WEFT_LAYER_LIKE(MaxUnpool3d, detail::Unpooling<MaxUnpool3dOptions, functional::max_unpool3d>);
WEFT_LAYER_LIKE(FractionalMaxPool2d, detail::MaxPooling<FractionalMaxPool2dOptions, functional::fractional_max_pool2d,
                                                        functional::fractional_max_pool2d_with_indices>);
WEFT_LAYER_LIKE(FractionalMaxPool3d, detail::MaxPooling<FractionalMaxPool3dOptions, functional::fractional_max_pool3d,
                                                        functional::fractional_max_pool3d_with_indices>);
WEFT_LAYER(LPPool1d, functional::lp_pool1d);
WEFT_LAYER(LPPool2d, functional::lp_pool2d);
WEFT_LAYER(LPPool3d, functional::lp_pool3d);
WEFT_LAYER(AvgPool1d, functional::avg_pool1d);
WEFT_LAYER(AvgPool2d, functional::avg_pool2d);
WEFT_LAYER(AvgPool3d, functional::avg_pool3d);
WEFT_LAYER(AdaptiveAvgPool1d, functional::adaptive_avg_pool1d);
WEFT_LAYER(AdaptiveAvgPool2d, functional::adaptive_avg_pool2d);
WEFT_LAYER(AdaptiveAvgPool3d, functional::adaptive_avg_pool3d);

}  // namespace weft::nn
