// Convolution. The input is [N, C, L], [N, C, H, W] or [N, C, D, H, W], with or without N. Each setting is one number,
// or one for each axis.
#pragma once

#include <string_view>

#include "weft/tensor.hpp"

namespace weft {

/// `weight` is [outputs, C / groups, kernel...].
Tensor conv1d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias = {}, IntArrayRef stride = 1,
              IntArrayRef padding = 0, IntArrayRef dilation = 1, int64_t groups = 1);
Tensor conv2d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias = {}, IntArrayRef stride = 1,
              IntArrayRef padding = 0, IntArrayRef dilation = 1, int64_t groups = 1);
Tensor conv3d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias = {}, IntArrayRef stride = 1,
              IntArrayRef padding = 0, IntArrayRef dilation = 1, int64_t groups = 1);

/// "valid" for none, or "same" to keep the size, which needs a stride of 1. It is no `string_view`, since `{0, 1}`
/// would convert to that.
struct NamedPadding {
  template <std::convertible_to<std::string_view> Text>
  NamedPadding(const Text& text) : name(text) {}

  std::string_view name;
};

Tensor conv1d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias, IntArrayRef stride,
              NamedPadding padding, IntArrayRef dilation = 1, int64_t groups = 1);
Tensor conv2d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias, IntArrayRef stride,
              NamedPadding padding, IntArrayRef dilation = 1, int64_t groups = 1);
Tensor conv3d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias, IntArrayRef stride,
              NamedPadding padding, IntArrayRef dilation = 1, int64_t groups = 1);

/// The gradient of a convolution with respect to its input. `weight` is [C, outputs / groups, kernel...].
Tensor conv_transpose1d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias = {},
                        IntArrayRef stride = 1, IntArrayRef padding = 0, IntArrayRef output_padding = 0,
                        int64_t groups = 1, IntArrayRef dilation = 1);
Tensor conv_transpose2d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias = {},
                        IntArrayRef stride = 1, IntArrayRef padding = 0, IntArrayRef output_padding = 0,
                        int64_t groups = 1, IntArrayRef dilation = 1);
Tensor conv_transpose3d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias = {},
                        IntArrayRef stride = 1, IntArrayRef padding = 0, IntArrayRef output_padding = 0,
                        int64_t groups = 1, IntArrayRef dilation = 1);

/// Any of the above, chosen by `transposed` and the weight's rank.
inline Tensor convolution(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias, IntArrayRef stride,
                          IntArrayRef padding, IntArrayRef dilation, bool transposed, IntArrayRef output_padding,
                          int64_t groups) {
  const int64_t axes = weight.dim() - 2;
  WEFT_CHECK(axes >= 1 && axes <= 3, "convolution: the weight must have 3, 4 or 5 dims, but its shape is ",
             weight.sizes());
  if (transposed) {
    return std::array{conv_transpose1d, conv_transpose2d, conv_transpose3d}[axes - 1](
        input, weight, bias, stride, padding, output_padding, groups, dilation);
  }
  if (axes == 1) return conv1d(input, weight, bias, stride, padding, dilation, groups);
  return axes == 2 ? conv2d(input, weight, bias, stride, padding, dilation, groups)
                   : conv3d(input, weight, bias, stride, padding, dilation, groups);
}

}  // namespace weft
