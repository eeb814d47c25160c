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

template <size_t kAxes>
struct AvgPoolOptions {
  AvgPoolOptions(ExpandingArray<kAxes> kernel_size) : kernel_size_(kernel_size), stride_(kernel_size) {}

  WEFT_ARG(ExpandingArray<kAxes>, kernel_size);
  WEFT_ARG(ExpandingArray<kAxes>, stride);
  WEFT_ARG(ExpandingArray<kAxes>, padding) = 0;
  WEFT_ARG(bool, ceil_mode) = false;
  WEFT_ARG(bool, count_include_pad) = true;
  /// For two axes only.
  WEFT_ARG(optional<int64_t>, divisor_override);
};
using AvgPool1dOptions = AvgPoolOptions<1>;
using AvgPool2dOptions = AvgPoolOptions<2>;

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

template <size_t kAxes>
std::string describe(const MaxPoolOptions<kAxes>& options);
template <size_t kAxes>
std::string describe(const AvgPoolOptions<kAxes>& options);
template <size_t kAxes>
std::string describe(const AdaptiveAvgPoolOptions<kAxes>& options);

namespace functional {

using MaxPool1dFuncOptions = MaxPool1dOptions;
using MaxPool2dFuncOptions = MaxPool2dOptions;
using AvgPool1dFuncOptions = AvgPool1dOptions;
using AvgPool2dFuncOptions = AvgPool2dOptions;
using AdaptiveAvgPool1dFuncOptions = AdaptiveAvgPool1dOptions;
using AdaptiveAvgPool2dFuncOptions = AdaptiveAvgPool2dOptions;

Tensor max_pool1d(const Tensor& input, const MaxPool1dFuncOptions& options);
Tensor max_pool2d(const Tensor& input, const MaxPool2dFuncOptions& options);
Tensor avg_pool1d(const Tensor& input, const AvgPool1dFuncOptions& options);
Tensor avg_pool2d(const Tensor& input, const AvgPool2dFuncOptions& options);
Tensor adaptive_avg_pool1d(const Tensor& input, const AdaptiveAvgPool1dFuncOptions& options);
Tensor adaptive_avg_pool2d(const Tensor& input, const AdaptiveAvgPool2dFuncOptions& options);

}  // namespace functional

WEFT_LAYER(MaxPool1d, functional::max_pool1d);
WEFT_LAYER(MaxPool2d, functional::max_pool2d);
WEFT_LAYER(AvgPool1d, functional::avg_pool1d);
WEFT_LAYER(AvgPool2d, functional::avg_pool2d);
WEFT_LAYER(AdaptiveAvgPool1d, functional::adaptive_avg_pool1d);
WEFT_LAYER(AdaptiveAvgPool2d, functional::adaptive_avg_pool2d);

}  // namespace weft::nn
