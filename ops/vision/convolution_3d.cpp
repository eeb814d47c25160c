// 3-d convolution, as one 2-d convolution. The slices of a volume join the batch, and the kernel's depth joins the
// channels. So it has the 2-d kernels, for a copy of the input as deep as the kernel.
#include "ops/autocast.hpp"
#include "ops/composite.hpp"
#include "ops/images.hpp"
#include "ops/windows.hpp"
#include "weft/ops/convolution.hpp"

namespace weft {
namespace {

class VolumeConvolution {
 public:
  VolumeConvolution(const char* op, const Tensor& input, const Tensor& weight, const optional<Tensor>& bias,
                    IntArrayRef stride, IntArrayRef dilation, int64_t groups)
      : op_(op, 3, input),
        input_(input),
        weight_(weight),
        bias_(bias.value_or(Tensor())),
        groups_(groups),
        strides_(op_.settings("stride", stride, 1)),
        dilations_(op_.settings("dilation", dilation, 1)) {
    WEFT_CHECK(weight.defined() && weight.dim() == 5, op, ": the weight must have 5 dims");
    WEFT_CHECK(groups > 0 && weight.numel() > 0 && weight.size(0) % groups == 0, op, ": a weight of shape ",
               weight.sizes(), " cannot be divided into ", groups, " groups");
    for (const Tensor& parameter : {weight, bias_}) {
      WEFT_CHECK(!parameter.defined() || parameter.dtype() == input.dtype(), op, ": the input is ",
                 dtype_name(input.dtype()), ", but a parameter is ", dtype_name(parameter.dtype()));
    }
    ops::check_part_count(op, weight.size(2), "elements of its kernel");
  }

  Tensor convolve(IntArrayRef padding) const {
    const Ints margins = op_.settings("padding", padding, 0);
    return convolve(margins, margins, plane_of(margins));
  }

  Tensor convolve(NamedPadding padding) const {
    if (padding.name == "valid") return convolve(0);
    WEFT_CHECK(padding.name == "same" && std::ranges::max(strides_) == 1, op_.name(),
               ": padding must be sizes, 'valid', or 'same' with a stride of 1, but it is '", padding.name, "'");
    Ints before;
    Ints after;
    for (const int at : {0, 1, 2}) {
      before.push_back((window(at).span() - 1) / 2);
      after.push_back(window(at).span() / 2);
    }
    return convolve(before, after, padding);
  }

  // Each slice gives one for each offset in the kernel's depth, and those that land on one depth are summed.
  Tensor transpose(IntArrayRef padding, IntArrayRef output_padding) const {
    const int64_t outputs = weight_.size(1) * groups_;
    check_channels(weight_.size(0), outputs);
    const Ints cut = op_.settings("padding", padding, 0);
    const Ints added = op_.settings("output_padding", output_padding, 0);
    for (const int at : {0, 1, 2}) {
      WEFT_CHECK(added[at] < std::max(strides_[at], dilations_[at]), op_.name(), ": output_padding ", output_padding,
                 " must be less than the stride or the dilation");
      WEFT_CHECK(op_.extent(at) > 0 && window(at).extent_of(op_.extent(at)).constant() + added[at] > 2 * cut[at],
                 op_.name(), ": padding ", padding, " leaves no output for an input of shape ", input_.sizes());
    }
    const Shape& shape = op_.images().shape();
    const Variable slices =
        reshape(permute(op_.images(), {0, 2, 1, 3, 4}), {shape[0] * shape[2], shape[1], shape[3], shape[4]});
    const Variable planes =
        read(conv_transpose2d(wrap(slices), runtime::in_compute_dtype(weight_).flatten(1, 2), {}, plane_of(strides_),
                              plane_of(cut), plane_of(added), groups_, plane_of(dilations_)));
    const Variable by_offset =
        reshape(planes, {shape[0], shape[2], outputs, weight_.size(2), planes.shape()[2], planes.shape()[3]});
    const Variable summed = ops::col2im(permute(by_offset, {0, 2, 1, 3, 4, 5}), 2, window(0));
    Variable result = ops::pad(summed, 2, -cut[0], added[0] - cut[0], zero_like(summed));
    if (bias_.defined()) result = result + runtime::along_dim(cast(read(bias_), result.dtype()), 1, 5);
    return finish(result);
  }

 private:
  static IntArrayRef plane_of(const Ints& settings) { return IntArrayRef(settings).slice(1); }

  trace::Window window(int at) const {
    return {.size = weight_.size(2 + at), .stride = strides_[at], .dilation = dilations_[at]};
  }

  void check_channels(int64_t inputs, int64_t outputs) const {
    WEFT_CHECK(op_.channels() == inputs, op_.name(), ": a weight of shape ", weight_.sizes(), " needs ", inputs,
               " channels, but an input of shape ", input_.sizes(), " has ", op_.channels());
    WEFT_CHECK(!bias_.defined() || bias_.sizes() == IntArrayRef(outputs), op_.name(), ": there are ", outputs,
               " output channels, but the bias has shape ", bias_.sizes());
  }

  template <class PlanePadding>
  Tensor convolve(const Ints& before, const Ints& after, const PlanePadding& plane_padding) const {
    check_channels(weight_.size(1) * groups_, weight_.size(0));
    for (const int at : {0, 1, 2}) {
      WEFT_CHECK(op_.extent(at) > 0 && before[at] + op_.extent(at) + after[at] >= window(at).span(), op_.name(),
                 ": the kernel spans ", window(at).span(), ", which leaves no output for shape ", input_.sizes());
    }
    const Shape& shape = op_.images().shape();
    const int64_t depth = window(0).count_in(before[0] + op_.extent(0) + after[0]).constant();
    const ops::Axis axis = ops::Axis::covering(window(0), before[0], depth, op_.extent(0));
    const Variable slices = permute(op_.images(), {0, 2, 1, 3, 4});
    const Variable stacked = ops::interleaved(ops::shifted_views(slices, 1, axis, zero_like(slices)), 2);
    const Variable images = reshape(stacked, {shape[0] * depth, stacked.shape()[2], shape[3], shape[4]});
    const Variable planes = read(conv2d(wrap(cast(images, input_.dtype())), weight_.flatten(1, 2), bias_,
                                        plane_of(strides_), plane_padding, plane_of(dilations_), groups_));
    return finish(permute(reshape(planes, {shape[0], depth, weight_.size(0), planes.shape()[2], planes.shape()[3]}),
                          {0, 2, 1, 3, 4}));
  }

  Tensor finish(const Variable& result) const {
    return op_.finish(result, op_.has_channels_last(input_) || op_.has_channels_last(weight_));
  }

  runtime::ImageOp op_;
  const Tensor& input_;
  const Tensor& weight_;
  Tensor bias_;
  int64_t groups_;
  Ints strides_;
  Ints dilations_;
};

}  // namespace

Tensor conv3d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias, IntArrayRef stride,
              IntArrayRef padding, IntArrayRef dilation, int64_t groups) {
  WEFT_AUTOCAST(Tensor, "conv3d", conv3d, input, weight, bias, stride, padding, dilation, groups)
  return VolumeConvolution("conv3d", input, weight, bias, stride, dilation, groups).convolve(padding);
}

Tensor conv3d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias, IntArrayRef stride,
              NamedPadding padding, IntArrayRef dilation, int64_t groups) {
  WEFT_AUTOCAST(Tensor, "conv3d", conv3d, input, weight, bias, stride, padding, dilation, groups)
  return VolumeConvolution("conv3d", input, weight, bias, stride, dilation, groups).convolve(padding);
}

Tensor conv_transpose3d(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias, IntArrayRef stride,
                        IntArrayRef padding, IntArrayRef output_padding, int64_t groups, IntArrayRef dilation) {
  WEFT_AUTOCAST(Tensor, "conv_transpose3d", conv_transpose3d, input, weight, bias, stride, padding, output_padding,
                groups, dilation)
  return VolumeConvolution("conv_transpose3d", input, weight, bias, stride, dilation, groups)
      .transpose(padding, output_padding);
}

}  // namespace weft
