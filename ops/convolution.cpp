// The convolution ops: checks the arguments, and converts NCHW to the layout of convolution_operators.hpp.
#include "weft/ops/convolution.hpp"

#include "ops/autocast.hpp"
#include "ops/convolution_operators.hpp"
#include "ops/images.hpp"
#include "runtime/tensor/memory_access.hpp"

namespace weft {
namespace {

using ops::Axis;
using runtime::PerAxis;
using runtime::Variable;

class ConvolutionOp {
 public:
  ConvolutionOp(const char* op, int axes, const Tensor& input, const Tensor& weight, IntArrayRef stride,
                IntArrayRef dilation, int64_t groups)
      : op_(op, axes, input), input_(input), weight_(weight) {
    WEFT_CHECK(weight.defined(), op, ": the weight is undefined");
    runtime::check_can_save(op, &input, &weight);
    WEFT_CHECK(weight.dim() == axes + 2, op, ": the weight must have ", axes + 2, " dims, but its shape is ",
               weight.sizes());
    WEFT_CHECK(groups > 0, op, ": groups must be at least 1, but it is ", groups);
    WEFT_CHECK(weight.size(0) % groups == 0, op, ": the first dim of a weight of shape ", weight.sizes(),
               " cannot be divided into ", groups, " groups");
    WEFT_CHECK(weight.numel() > 0, op, ": a weight of shape ", weight.sizes(), " has no elements");
    const PerAxis kernel = op_.setting("the kernel size", weight.sizes().slice(2), 1);
    const PerAxis strides = op_.setting("stride", stride, 1);
    const PerAxis dilations = op_.setting("dilation", dilation, 1);
    geometry_.groups = groups;
    geometry_.in_channels = weight.size(1);
    geometry_.out_channels = weight.size(0) / groups;
    const trace::Value stored = runtime::storage_value(*input.impl());
    geometry_.is_stored_channels_first = (!stored || is_ready(stored)) && !op_.has_channels_last(input);
    for (const int at : {0, 1})
      geometry_.axes[at].window = {.size = kernel[at], .stride = strides[at], .dilation = dilations[at]};
    filters_ =
        permute(reshape(read_parameter("weight", weight), {weight.size(0), weight.size(1), kernel[0], kernel[1]}),
                {2, 3, 1, 0});
  }

  Tensor convolve(IntArrayRef padding, const optional<Tensor>& bias) {
    const PerAxis before = op_.setting("padding", padding, 0);
    return convolve(before, before, bias);
  }

  // An odd amount of padding leaves the extra index at the end.
  Tensor convolve(NamedPadding padding, const optional<Tensor>& bias) {
    if (padding.name == "valid") return convolve({0, 0}, {0, 0}, bias);
    WEFT_CHECK(padding.name == "same", op_.name(), ": padding must be sizes, 'valid' or 'same', but it is '",
               padding.name, "'");
    PerAxis before{};
    PerAxis after{};
    for (const int at : {0, 1}) {
      const trace::Window& window = geometry_.axes[at].window;
      WEFT_CHECK(window.stride == 1, op_.name(), ": padding 'same' needs a stride of 1, but it is ", window.stride);
      before[at] = (window.span() - 1) / 2;
      after[at] = window.span() - 1 - before[at];
    }
    return convolve(before, after, bias);
  }

  Tensor transpose(IntArrayRef padding, IntArrayRef output_padding, const optional<Tensor>& bias) {
    check_channels(weight_.size(0));
    const PerAxis cut = op_.setting("padding", padding, 0);
    const PerAxis added = op_.setting("output_padding", output_padding, 0);
    PerAxis extents{};
    for (const int at : {0, 1}) {
      Axis& axis = geometry_.axes[at];
      WEFT_CHECK(added[at] < std::max(axis.window.stride, axis.window.dilation), op_.name(), ": output_padding ",
                 output_padding, " must be less than the stride or the dilation");
      const int64_t count = op_.extent(at);
      WEFT_CHECK(count > 0 && count <= trace::kMaxElements / axis.window.stride, op_.name(), ": an input of shape ",
                 input_.sizes(), " is empty or too large");
      extents[at] = axis.window.extent_of(count).constant() - (2 * cut[at]) + added[at];
      WEFT_CHECK(extents[at] > 0, op_.name(), ": padding ", padding, " leaves no output for an input of shape ",
                 input_.sizes());
      axis = Axis::covering(axis.window, cut[at], count, extents[at]);
    }
    trace::check_shape(op_.name(), runtime::ShapeRef{op_.images().shape()[0], weight_.size(1) * geometry_.groups,
                                                     extents[0], extents[1]});
    check_parts_of_transpose();
    return finish(ops::call<ops::TransposedConvolution>({channels_last(), filters_}, geometry_).front(), bias);
  }

 private:
  Variable read_parameter(const char* role, const Tensor& parameter) const {
    WEFT_CHECK(parameter.dtype() == input_.dtype(), op_.name(), ": the input is ", dtype_name(input_.dtype()),
               ", but the ", role, " is ", dtype_name(parameter.dtype()));
    runtime::check_same_device(op_.name(), input_, parameter);
    return runtime::with_computed_sizes(op_.name(), cast(runtime::read(parameter), op_.images().dtype()));
  }

  void check_channels(int64_t expected) const {
    WEFT_CHECK(op_.channels() == expected, op_.name(), ": a weight of shape ", weight_.sizes(), " in ",
               geometry_.groups, geometry_.groups == 1 ? " group" : " groups", " needs ", expected,
               " channels, but an input of shape ", input_.sizes(), " has ", op_.channels());
  }

  void check_parts_of_transpose() const {
    const auto& [down, across] = geometry_.axes;
    ops::check_part_count(op_.name(), std::max(down.window.size, across.window.size), "elements of its kernel");
    if (geometry_.groups > 1 || down.window.span() > down.window.stride || across.window.span() > across.window.stride)
      ops::check_part_count(op_.name(), down.window.stride * across.window.stride, "phases of its stride");
  }

  Variable channels_last() const { return permute(op_.images(), {0, 2, 3, 1}); }

  Tensor convolve(const PerAxis& before, const PerAxis& after, const optional<Tensor>& bias) {
    check_channels(weight_.size(1) * geometry_.groups);
    runtime::Shape patches{op_.images().shape()[0], std::max(op_.channels(), weight_.size(0))};
    for (const int at : {0, 1}) {
      Axis& axis = geometry_.axes[at];
      const int64_t extent = op_.extent(at);
      const int64_t padded = before[at] + extent + after[at];
      WEFT_CHECK(extent > 0 && padded >= axis.window.span(), op_.name(), ": the kernel spans ", axis.window.span(),
                 ", but an input of shape ", input_.sizes(), " has ", extent, " there, and with its padding ", padded);
      axis = Axis::covering(axis.window, before[at], axis.window.count_in(padded).constant(), extent);
      patches.push_back(padded);
      patches.push_back(axis.window.size);
    }
    trace::check_shape(op_.name(), patches);
    if (op_.images().grad_node) check_parts_of_transpose();
    return finish(ops::call<ops::Convolution>({channels_last(), filters_}, geometry_).front(), bias);
  }

  Tensor finish(Variable result, const optional<Tensor>& bias) const {
    if (bias && bias->defined()) {
      WEFT_CHECK(bias->dim() == 1 && result.shape().back() == bias->size(0), op_.name(), ": there are ",
                 result.shape().back(), " output channels, but the bias has shape ", bias->sizes());
      // As in PyTorch, a GPU rounds before the bias too, since cuDNN's result has its operands' dtype.
      if (input_.is_cuda()) result = cast(cast(result, input_.dtype()), result.dtype());
      result = result + read_parameter("bias", *bias);
    }
    return op_.finish(permute(result, {0, 3, 1, 2}), op_.has_channels_last(input_) || op_.has_channels_last(weight_));
  }

  runtime::ImageOp op_;
  const Tensor& input_;
  const Tensor& weight_;
  ops::ConvolutionGeometry geometry_;
  Variable filters_;
};

}  // namespace

Tensor conv1d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias, IntArrayRef stride,
              IntArrayRef padding, IntArrayRef dilation, int64_t groups) {
  WEFT_AUTOCAST(Tensor, "conv1d", conv1d, input, weight, bias, stride, padding, dilation, groups)
  return ConvolutionOp("conv1d", 1, input, weight, stride, dilation, groups).convolve(padding, bias);
}

Tensor conv1d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias, IntArrayRef stride,
              NamedPadding padding, IntArrayRef dilation, int64_t groups) {
  WEFT_AUTOCAST(Tensor, "conv1d", conv1d, input, weight, bias, stride, padding, dilation, groups)
  return ConvolutionOp("conv1d", 1, input, weight, stride, dilation, groups).convolve(padding, bias);
}

Tensor conv2d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias, IntArrayRef stride,
              IntArrayRef padding, IntArrayRef dilation, int64_t groups) {
  WEFT_AUTOCAST(Tensor, "conv2d", conv2d, input, weight, bias, stride, padding, dilation, groups)
  return ConvolutionOp("conv2d", 2, input, weight, stride, dilation, groups).convolve(padding, bias);
}

Tensor conv2d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias, IntArrayRef stride,
              NamedPadding padding, IntArrayRef dilation, int64_t groups) {
  WEFT_AUTOCAST(Tensor, "conv2d", conv2d, input, weight, bias, stride, padding, dilation, groups)
  return ConvolutionOp("conv2d", 2, input, weight, stride, dilation, groups).convolve(padding, bias);
}

Tensor conv_transpose1d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias, IntArrayRef stride,
                        IntArrayRef padding, IntArrayRef output_padding, int64_t groups, IntArrayRef dilation) {
  WEFT_AUTOCAST(Tensor, "conv_transpose1d", conv_transpose1d, input, weight, bias, stride, padding, output_padding,
                groups, dilation)
  return ConvolutionOp("conv_transpose1d", 1, input, weight, stride, dilation, groups)
      .transpose(padding, output_padding, bias);
}

Tensor conv_transpose2d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias, IntArrayRef stride,
                        IntArrayRef padding, IntArrayRef output_padding, int64_t groups, IntArrayRef dilation) {
  WEFT_AUTOCAST(Tensor, "conv_transpose2d", conv_transpose2d, input, weight, bias, stride, padding, output_padding,
                groups, dilation)
  return ConvolutionOp("conv_transpose2d", 2, input, weight, stride, dilation, groups)
      .transpose(padding, output_padding, bias);
}

}  // namespace weft
