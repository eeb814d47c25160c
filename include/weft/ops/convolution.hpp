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

}  // namespace weft
