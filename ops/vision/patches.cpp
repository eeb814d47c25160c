// Ops that move elements between the channels and the pixels of images.
#include "ops/composite.hpp"
#include "ops/images.hpp"
#include "ops/windows.hpp"

namespace weft {
namespace {

// The patches that a kernel makes of images with these extents.
ops::Axes patch_axes(const runtime::ImageOp& op, const runtime::PerAxis& extents, IntArrayRef kernel_size,
                     IntArrayRef dilation, IntArrayRef padding, IntArrayRef stride) {
  const runtime::PerAxis sizes = op.setting("kernel_size", kernel_size, 1);
  const runtime::PerAxis dilations = op.setting("dilation", dilation, 1);
  const runtime::PerAxis margins = op.setting("padding", padding, 0);
  const runtime::PerAxis strides = op.setting("stride", stride, 1);
  ops::check_part_count(op.name(), std::max(sizes[0], sizes[1]), "elements of its kernel");
  ops::Axes axes;
  for (const int at : {0, 1}) {
    const trace::Window window{.size = sizes[at], .stride = strides[at], .dilation = dilations[at]};
    const int64_t padded = extents[at] + (2 * margins[at]);
    WEFT_CHECK(extents[at] > 0 && padded >= window.span(), op.name(), ": the kernel spans ", window.span(),
               ", which leaves no patch in an image of ", IntArrayRef(extents));
    axes[at] = ops::Axis::covering(window, margins[at], window.count_in(padded).constant(), extents[at]);
  }
  return axes;
}

// Splits the last three dims into `parts`, puts those in `order`, and merges them into `sizes`.
Tensor regrouped(const Tensor& input, ShapeRef parts, IntArrayRef order, ShapeRef sizes) {
  const ShapeRef lead = shape_of(input).slice(0, input.dim() - 3);
  Shape split{trace::numel(lead)};
  split.insert(split.end(), parts.begin(), parts.end());
  Shape shape = trace::to_shape(lead);
  shape.insert(shape.end(), sizes.begin(), sizes.end());
  const Variable elements = runtime::with_computed_sizes("pixel_shuffle", read(input), trace::rank(lead));
  return runtime::TensorImpl::make(reshape(permute(reshape(elements, split), order), shape),
                                   runtime::suggested_order(input));
}

void check_shuffle(const char* op, const Tensor& input, int64_t factor) {
  WEFT_CHECK(input.dim() >= 3 && factor > 0 && factor <= INT32_MAX, op,
             ": needs 3 dims or more and a positive factor, but got shape ", input.sizes(), " and ", factor);
}

}  // namespace

Tensor native::pixel_shuffle(const Tensor& input, int64_t factor) {
  check_shuffle("pixel_shuffle", input, factor);
  const int64_t channels = input.size(-3) / (factor * factor);
  WEFT_CHECK(channels * factor * factor == input.size(-3), "pixel_shuffle: the ", input.size(-3),
             " channels are not a multiple of ", factor * factor);
  const int64_t height = input.size(-2);
  const int64_t width = input.size(-1);
  return regrouped(input, {channels, factor, factor, height, width}, {0, 1, 4, 2, 5, 3},
                   {channels, height * factor, width * factor});
}

Tensor native::pixel_unshuffle(const Tensor& input, int64_t factor) {
  check_shuffle("pixel_unshuffle", input, factor);
  WEFT_CHECK(input.size(-2) % factor == 0 && input.size(-1) % factor == 0, "pixel_unshuffle: the sides of shape ",
             input.sizes(), " are not multiples of ", factor);
  const int64_t channels = input.size(-3);
  const int64_t height = input.size(-2) / factor;
  const int64_t width = input.size(-1) / factor;
  return regrouped(input, {channels, height, factor, width, factor}, {0, 1, 3, 5, 2, 4},
                   {channels * factor * factor, height, width});
}

Tensor native::channel_shuffle(const Tensor& input, int64_t groups) {
  WEFT_CHECK(input.dim() > 2 && groups > 0 && input.size(1) % groups == 0, "channel_shuffle: shape ", input.sizes(),
             " cannot be divided into ", groups, " groups of channels");
  const Tensor shuffled = input.unflatten(1, {groups, input.size(1) / groups}).transpose(1, 2).flatten(1, 2);
  return shuffled.clone(input.suggest_memory_format());
}

Tensor native::im2col(const Tensor& input, IntArrayRef kernel_size, IntArrayRef dilation, IntArrayRef padding,
                      IntArrayRef stride) {
  const runtime::ImageOp op("im2col", 2, input);
  const ops::Axes axes = patch_axes(op, {op.extent(0), op.extent(1)}, kernel_size, dilation, padding, stride);
  Variable patches = op.images();
  for (const int at : {0, 1})
    patches = ops::interleaved(ops::shifted_views(patches, 2 + at, axes[at], zero_like(patches)), 1);
  const Shape& shape = patches.shape();
  const Tensor result = wrap(cast(reshape(patches, {shape[0], shape[1], shape[2] * shape[3]}), input.dtype()));
  return op.is_batched() ? result : result.squeeze(0);
}

Tensor native::col2im(const Tensor& input, IntArrayRef output_size, IntArrayRef kernel_size, IntArrayRef dilation,
                      IntArrayRef padding, IntArrayRef stride) {
  WEFT_CHECK(input.dim() == 2 || input.dim() == 3, "col2im: the input must have 2 or 3 dims, but its shape is ",
             input.sizes());
  const runtime::ImageOp op("col2im", 2, input.unsqueeze(-1));
  const runtime::PerAxis extents = op.setting("output_size", output_size, 1);
  const auto [down, across] = patch_axes(op, extents, kernel_size, dilation, padding, stride);
  const int64_t offsets = down.window.size * across.window.size;
  const Size rows = down.count_in(extents[0]);
  const Size columns = across.count_in(extents[1]);
  WEFT_CHECK(op.channels() % offsets == 0 && rows * columns == op.extent(0), "col2im: there are ", rows * columns,
             " patches, of ", offsets, " elements for each channel, but the shape is ", input.sizes());
  const Variable split = reshape(op.images(), {op.images().shape()[0], op.channels() / offsets, down.window.size,
                                               across.window.size, rows, columns});
  const auto summed = [](const Variable& windows, int dim, const ops::Axis& axis) {
    return ops::pad(ops::col2im(windows, dim, axis.window), dim, -axis.before, -axis.after, zero_like(windows));
  };
  return op.finish(summed(summed(permute(split, {0, 1, 4, 2, 5, 3}), 4, across), 2, down), /*channels_last=*/false);
}

}  // namespace weft
