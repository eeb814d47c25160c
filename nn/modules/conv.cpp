#include "weft/nn/conv.hpp"

#include "nn/modules/draw_parameters.hpp"
#include "weft/nn/init.hpp"
#include "weft/nn/resize.hpp"
#include "weft/ops/convolution.hpp"
#include "weft/ops/creation.hpp"

namespace weft::nn {
namespace {

template <size_t kAxes>
Tensor convolve(const Tensor& input, const Tensor& weight, const functional::ConvFuncOptions<kAxes>& options) {
  const auto with_padding = [&](auto padding) {
    if constexpr (kAxes == 1) {
      return conv1d(input, weight, options.bias(), options.stride(), padding, options.dilation(), options.groups());
    } else if constexpr (kAxes == 3) {
      return conv3d(input, weight, options.bias(), options.stride(), padding, options.dilation(), options.groups());
    } else {
      return conv2d(input, weight, options.bias(), options.stride(), padding, options.dilation(), options.groups());
    }
  };
  if (const auto* sizes = std::get_if<ExpandingArray<kAxes>>(&options.padding()))
    return with_padding(IntArrayRef(*sizes));
  return with_padding(std::string_view(std::holds_alternative<enumtype::kSame>(options.padding()) ? "same" : "valid"));
}

template <size_t kAxes>
Tensor convolve_transposed(const Tensor& input, const Tensor& weight,
                           const functional::ConvTransposeFuncOptions<kAxes>& options) {
  const auto function = std::array{conv_transpose1d, conv_transpose2d, conv_transpose3d}[kAxes - 1];
  return function(input, weight, options.bias(), options.stride(), options.padding(), options.output_padding(),
                  options.groups(), options.dilation());
}

// The first dim has all of its channels, and the second those of one group.
template <class Options>
Tensor new_weight(const Options& options, int64_t first_channels, int64_t second_channels) {
  const int64_t groups = options.groups();
  WEFT_CHECK(first_channels > 0 && second_channels > 0 && groups > 0 && first_channels % groups == 0 &&
                 second_channels % groups == 0,
             "Conv: in_channels and out_channels must be positive multiples of groups, but the three are ",
             options.in_channels(), ", ", options.out_channels(), " and ", groups);
  WEFT_CHECK(std::ranges::min(*options.kernel_size()) > 0, "Conv: kernel_size must be positive, but it is ",
             options.kernel_size());
  std::vector<int64_t> shape{first_channels, second_channels / groups};
  shape.insert(shape.end(), options.kernel_size()->begin(), options.kernel_size()->end());
  return weft::empty(shape);
}

// The padding of a mode other than zeros, which is added before the convolution.
template <size_t kAxes>
functional::PadFuncOptions padding_of(const ConvOptions<kAxes>& options) {
  const auto* sizes = std::get_if<ExpandingArray<kAxes>>(&options.padding());
  const bool is_same = std::holds_alternative<enumtype::kSame>(options.padding());
  std::vector<int64_t> widths;
  for (size_t axis = kAxes; axis-- > 0;) {
    const int64_t same_padding = is_same ? options.dilation()->at(axis) * (options.kernel_size()->at(axis) - 1) : 0;
    const int64_t total = sizes != nullptr ? 2 * (*sizes)->at(axis) : same_padding;
    widths.push_back(total / 2);
    widths.push_back(total - (total / 2));
  }
  functional::PadFuncOptions padding(widths);
  if (std::holds_alternative<enumtype::kReflect>(options.padding_mode())) return padding.mode(kReflect);
  if (std::holds_alternative<enumtype::kCircular>(options.padding_mode())) return padding.mode(kCircular);
  return padding.mode(kReplicate);
}

template <size_t kAxes>
ExpandingArray<kAxes> output_padding_for(const ConvTransposeOptions<kAxes>& options, const Tensor& input,
                                         IntArrayRef output_size) {
  WEFT_CHECK(output_size.size() == kAxes || std::ssize(output_size) == input.dim(), "ConvTranspose: output_size ",
             output_size, " does not suit an input of shape ", input.sizes());
  ExpandingArray<kAxes> added = 0;
  for (size_t axis = 0; axis < kAxes; ++axis) {
    const auto from_end = static_cast<int64_t>(kAxes - axis);
    const int64_t stride = options.stride()->at(axis);
    const int64_t least = ((input.size(-from_end) - 1) * stride) - (2 * options.padding()->at(axis)) +
                          (options.dilation()->at(axis) * (options.kernel_size()->at(axis) - 1)) + 1;
    const int64_t wanted = output_size.at(output_size.size() - from_end);
    WEFT_CHECK(wanted >= least && wanted < least + stride, "ConvTranspose: an output size of ", wanted, " is not from ",
               least, " to ", least + stride - 1);
    added->at(axis) = wanted - least;
  }
  return added;
}

}  // namespace

namespace functional {

Tensor conv1d(const Tensor& input, const Tensor& weight, const Conv1dFuncOptions& options) {
  return convolve(input, weight, options);
}

Tensor conv2d(const Tensor& input, const Tensor& weight, const Conv2dFuncOptions& options) {
  return convolve(input, weight, options);
}

Tensor conv3d(const Tensor& input, const Tensor& weight, const Conv3dFuncOptions& options) {
  return convolve(input, weight, options);
}

Tensor conv_transpose1d(const Tensor& input, const Tensor& weight, const ConvTranspose1dFuncOptions& options) {
  return convolve_transposed(input, weight, options);
}

Tensor conv_transpose2d(const Tensor& input, const Tensor& weight, const ConvTranspose2dFuncOptions& options) {
  return convolve_transposed(input, weight, options);
}

Tensor conv_transpose3d(const Tensor& input, const Tensor& weight, const ConvTranspose3dFuncOptions& options) {
  return convolve_transposed(input, weight, options);
}

}  // namespace functional

namespace detail {

template <size_t kAxes>
Conv<kAxes>::Conv(const ConvOptions<kAxes>& conv_options) : Layer<ConvOptions<kAxes>>(conv_options) {
  WEFT_CHECK(
      !std::holds_alternative<enumtype::kSame>(conv_options.padding()) || std::ranges::max(*conv_options.stride()) == 1,
      "Conv: padding kSame needs a stride of 1, but it is ", conv_options.stride());
  Conv::reset();
}

template <size_t kAxes>
void Conv<kAxes>::reset() {
  const ConvOptions<kAxes>& conv_options = this->options;
  weight = this->register_parameter("weight",
                                    new_weight(conv_options, conv_options.out_channels(), conv_options.in_channels()));
  bias = this->register_parameter("bias", conv_options.bias() ? empty({conv_options.out_channels()}) : Tensor());
  reset_parameters();
}

template <size_t kAxes>
void Conv<kAxes>::reset_parameters() {
  draw_parameters({weight, bias}, std::get<0>(init::_calculate_fan_in_and_fan_out(weight)));
}

template <size_t kAxes>
Tensor Conv<kAxes>::forward(const Tensor& input) const {
  const auto scope = this->forward_scope();
  const ConvOptions<kAxes>& own = this->options;
  functional::ConvFuncOptions<kAxes> call;
  call.bias(bias).stride(own.stride()).dilation(own.dilation()).groups(own.groups());
  if (std::holds_alternative<enumtype::kZeros>(own.padding_mode()))
    return convolve(input, weight, call.padding(own.padding()));
  return convolve(functional::pad(input, padding_of(own)), weight, call);
}

template <size_t kAxes>
ConvTranspose<kAxes>::ConvTranspose(const ConvTransposeOptions<kAxes>& conv_options)
    : Layer<ConvTransposeOptions<kAxes>>(conv_options) {
  ConvTranspose::reset();
}

template <size_t kAxes>
void ConvTranspose<kAxes>::reset() {
  const ConvTransposeOptions<kAxes>& conv_options = this->options;
  weight = this->register_parameter("weight",
                                    new_weight(conv_options, conv_options.in_channels(), conv_options.out_channels()));
  bias = this->register_parameter("bias", conv_options.bias() ? empty({conv_options.out_channels()}) : Tensor());
  reset_parameters();
}

template <size_t kAxes>
void ConvTranspose<kAxes>::reset_parameters() {
  draw_parameters({weight, bias}, std::get<0>(init::_calculate_fan_in_and_fan_out(weight)));
}

template <size_t kAxes>
Tensor ConvTranspose<kAxes>::forward(const Tensor& input, const optional<IntArrayRef>& output_size) const {
  const auto scope = this->forward_scope();
  const ConvTransposeOptions<kAxes>& own = this->options;
  functional::ConvTransposeFuncOptions<kAxes> call;
  call.bias(bias).stride(own.stride()).padding(own.padding()).groups(own.groups()).dilation(own.dilation());
  call.output_padding(output_size ? output_padding_for(own, input, *output_size) : own.output_padding());
  return convolve_transposed(input, weight, call);
}

template class Conv<1>;
template class Conv<2>;
template class Conv<3>;
template class ConvTranspose<1>;
template class ConvTranspose<2>;
template class ConvTranspose<3>;

}  // namespace detail
}  // namespace weft::nn
