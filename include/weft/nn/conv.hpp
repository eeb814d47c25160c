// Convolution, as functions and as modules.
#pragma once

#include "weft/nn/layer.hpp"

namespace weft::nn {
namespace detail {

using PaddingMode = std::variant<enumtype::kZeros, enumtype::kReflect, enumtype::kReplicate, enumtype::kCircular>;

template <size_t kAxes>
using Padding = std::variant<ExpandingArray<kAxes>, enumtype::kValid, enumtype::kSame>;

}  // namespace detail

template <size_t kAxes>
struct ConvOptions {
  using padding_mode_t = detail::PaddingMode;
  using padding_t = detail::Padding<kAxes>;

  ConvOptions(int64_t in_channels, int64_t out_channels, ExpandingArray<kAxes> kernel_size)
      : in_channels_(in_channels), out_channels_(out_channels), kernel_size_(kernel_size) {}

  auto& padding(std::initializer_list<int64_t> sizes) { return padding(ExpandingArray<kAxes>(sizes)); }

  WEFT_ARG(int64_t, in_channels);
  WEFT_ARG(int64_t, out_channels);
  WEFT_ARG(ExpandingArray<kAxes>, kernel_size);
  WEFT_ARG(ExpandingArray<kAxes>, stride) = 1;
  WEFT_ARG(padding_t, padding) = 0;
  WEFT_ARG(ExpandingArray<kAxes>, dilation) = 1;
  WEFT_ARG(int64_t, groups) = 1;
  WEFT_ARG(bool, bias) = true;
  WEFT_ARG(padding_mode_t, padding_mode) = kZeros;
};
using Conv1dOptions = ConvOptions<1>;
using Conv2dOptions = ConvOptions<2>;
using Conv3dOptions = ConvOptions<3>;

template <size_t kAxes>
struct ConvTransposeOptions {
  using padding_mode_t = std::variant<enumtype::kZeros>;

  ConvTransposeOptions(int64_t in_channels, int64_t out_channels, ExpandingArray<kAxes> kernel_size)
      : in_channels_(in_channels), out_channels_(out_channels), kernel_size_(kernel_size) {}

  WEFT_ARG(int64_t, in_channels);
  WEFT_ARG(int64_t, out_channels);
  WEFT_ARG(ExpandingArray<kAxes>, kernel_size);
  WEFT_ARG(ExpandingArray<kAxes>, stride) = 1;
  WEFT_ARG(ExpandingArray<kAxes>, padding) = 0;
  WEFT_ARG(ExpandingArray<kAxes>, output_padding) = 0;
  WEFT_ARG(int64_t, groups) = 1;
  WEFT_ARG(bool, bias) = true;
  WEFT_ARG(ExpandingArray<kAxes>, dilation) = 1;
  WEFT_ARG(padding_mode_t, padding_mode) = kZeros;
};
using ConvTranspose1dOptions = ConvTransposeOptions<1>;
using ConvTranspose2dOptions = ConvTransposeOptions<2>;
using ConvTranspose3dOptions = ConvTransposeOptions<3>;

template <size_t kAxes>
std::string describe(const ConvOptions<kAxes>& options);
template <size_t kAxes>
std::string describe(const ConvTransposeOptions<kAxes>& options);

namespace functional {

template <size_t kAxes>
struct ConvFuncOptions {
  using padding_t = detail::Padding<kAxes>;

  auto& padding(std::initializer_list<int64_t> sizes) { return padding(ExpandingArray<kAxes>(sizes)); }

  WEFT_ARG(Tensor, bias);
  WEFT_ARG(ExpandingArray<kAxes>, stride) = 1;
  WEFT_ARG(padding_t, padding) = 0;
  WEFT_ARG(ExpandingArray<kAxes>, dilation) = 1;
  WEFT_ARG(int64_t, groups) = 1;
};
using Conv1dFuncOptions = ConvFuncOptions<1>;
using Conv2dFuncOptions = ConvFuncOptions<2>;
using Conv3dFuncOptions = ConvFuncOptions<3>;

template <size_t kAxes>
struct ConvTransposeFuncOptions {
  WEFT_ARG(Tensor, bias);
  WEFT_ARG(ExpandingArray<kAxes>, stride) = 1;
  WEFT_ARG(ExpandingArray<kAxes>, padding) = 0;
  WEFT_ARG(ExpandingArray<kAxes>, output_padding) = 0;
  WEFT_ARG(int64_t, groups) = 1;
  WEFT_ARG(ExpandingArray<kAxes>, dilation) = 1;
};
using ConvTranspose1dFuncOptions = ConvTransposeFuncOptions<1>;
using ConvTranspose2dFuncOptions = ConvTransposeFuncOptions<2>;
using ConvTranspose3dFuncOptions = ConvTransposeFuncOptions<3>;

Tensor conv1d(const Tensor& input, const Tensor& weight, const Conv1dFuncOptions& options = {});
Tensor conv2d(const Tensor& input, const Tensor& weight, const Conv2dFuncOptions& options = {});
Tensor conv3d(const Tensor& input, const Tensor& weight, const Conv3dFuncOptions& options = {});
Tensor conv_transpose1d(const Tensor& input, const Tensor& weight, const ConvTranspose1dFuncOptions& options = {});
Tensor conv_transpose2d(const Tensor& input, const Tensor& weight, const ConvTranspose2dFuncOptions& options = {});
Tensor conv_transpose3d(const Tensor& input, const Tensor& weight, const ConvTranspose3dFuncOptions& options = {});

}  // namespace functional

namespace detail {

template <size_t kAxes>
class Conv : public Layer<ConvOptions<kAxes>> {
 public:
  Conv(int64_t in_channels, int64_t out_channels, ExpandingArray<kAxes> kernel_size)
      : Conv(ConvOptions<kAxes>(in_channels, out_channels, kernel_size)) {}
  explicit Conv(const ConvOptions<kAxes>& conv_options);

  void reset() override;
  /// Draws the weight and the bias afresh, uniformly within ±1/sqrt(fan in).
  void reset_parameters();
  Tensor forward(const Tensor& input) const;

  Tensor weight;  ///< [out_channels, in_channels / groups, kernel...]
  Tensor bias;    ///< [out_channels], or undefined
};

template <size_t kAxes>
class ConvTranspose : public Layer<ConvTransposeOptions<kAxes>> {
 public:
  ConvTranspose(int64_t in_channels, int64_t out_channels, ExpandingArray<kAxes> kernel_size)
      : ConvTranspose(ConvTransposeOptions<kAxes>(in_channels, out_channels, kernel_size)) {}
  explicit ConvTranspose(const ConvTransposeOptions<kAxes>& conv_options);

  void reset() override;
  void reset_parameters();
  /// `output_size`, or its end, picks one of the sizes that the stride allows, in place of `output_padding`.
  Tensor forward(const Tensor& input, const optional<IntArrayRef>& output_size = nullopt) const;

  Tensor weight;  ///< [in_channels, out_channels / groups, kernel...]
  Tensor bias;    ///< [out_channels], or undefined
};

}  // namespace detail

WEFT_LAYER_LIKE(Conv1d, detail::Conv<1>);
WEFT_LAYER_LIKE(Conv2d, detail::Conv<2>);
WEFT_LAYER_LIKE(Conv3d, detail::Conv<3>);
WEFT_LAYER_LIKE(ConvTranspose1d, detail::ConvTranspose<1>);
WEFT_LAYER_LIKE(ConvTranspose2d, detail::ConvTranspose<2>);
WEFT_LAYER_LIKE(ConvTranspose3d, detail::ConvTranspose<3>);

}  // namespace weft::nn
