// The pools that return where each maximum lies, and their inverse.
#include "ops/autocast.hpp"
#include "ops/composite.hpp"
#include "ops/indexing.hpp"
#include "ops/pool_windows.hpp"
#include "weft/ops/pooling.hpp"

namespace weft {
namespace {

using ops::LongWindows;
using ops::PoolingOp;
using ops::WindowBounds;

constexpr int kFirstAxis = 2;

// [N, C, ...] with its axes as one dim.
Variable by_channel(const Variable& values) {
  const ShapeRef shape = values.shape();
  return reshape(values, {shape[0], shape[1], trace::numel(shape.slice(kFirstAxis))});
}

// Pools the last axis first, so that a tie goes to the first element in row-major order. The results are gathered from
// the input, which gives them their gradient. `windows_along(values, dim)` gives a WindowBounds and its LongWindows.
template <class WindowsAlong>
std::tuple<Tensor, Tensor> maxima_and_indices(const PoolingOp& op, const WindowsAlong& windows_along) {
  Variable maxima = op.images().detached();
  Variable indices;
  int64_t stride = 1;
  for (int dim = maxima.rank() - 1; dim >= (op.axes() == 1 ? kFirstAxis + 1 : kFirstAxis); --dim) {
    const int64_t extent = op.extent(dim - kFirstAxis);
    const auto [bounds, windows] = windows_along(maxima, dim);
    const LongWindows::Choice choice = windows.choose(dim);
    const Shape shape = trace::reduced_shape(choice.maxima.shape(), trace::only_dim(dim + 1), false);
    // A dilated window may hold nothing but padding. Its index is then any valid one.
    const Variable unbounded =
        bounds.starts + (cast(reshape(choice.offsets, shape), kInt64) * argument(bounds.step, kInt64));
    const Variable chosen = pointwise(ScalarOp::min, pointwise(ScalarOp::max, unbounded, zero_like(unbounded)),
                                      argument(extent - 1, kInt64));
    indices = indices ? gather(indices, dim, chosen) + (chosen * argument(stride, kInt64)) : chosen;
    maxima = reshape(choice.maxima, shape);
    stride *= extent;
  }
  const Variable model =
      reshape(gather(by_channel(piecewise_linear_input(op.images())), kFirstAxis, by_channel(indices)), maxima.shape());
  return {op.result(ad::with_gradient_of(maxima, model)), op.indices(indices)};
}

std::tuple<Tensor, Tensor> regular_maxima(const PoolingOp& op, ArrayRef<ops::Axis> axes) {
  return maxima_and_indices(op, [&](const Variable& values, int dim) {
    const ops::Axis& axis = axes[dim - kFirstAxis];
    return std::pair(ops::regular_bounds(values.rank(), dim, values.shape()[dim], axis),
                     LongWindows::of(values, dim, axis));
  });
}

std::tuple<Tensor, Tensor> adaptive_maxima(const PoolingOp& op, IntArrayRef output_size) {
  const Ints counts = op.output_sizes(output_size);
  WEFT_CHECK(std::ranges::min(counts) > 0, op.name(), ": output_size must be positive, but it is ", output_size);
  return maxima_and_indices(op, [&](const Variable& values, int dim) {
    const int64_t extent = op.extent(dim - kFirstAxis);
    const int64_t count = counts[dim - kFirstAxis];
    const WindowBounds bounds = ops::adaptive_bounds(values.rank(), dim, extent, count);
    const ops::Axis runs{.window = {.size = bounds.size, .stride = bounds.size}};
    return std::pair(
        bounds, extent % count == 0 ? LongWindows::of(values, dim, runs) : LongWindows::gathered(values, dim, bounds));
  });
}

// Graham's pseudo-random windows. Window i starts at floor(a * (i + u)) - floor(a * u), for a sample u and the mean
// step a, and the last one ends with the axis.
std::tuple<Tensor, Tensor> fractional_maxima(const PoolingOp& op, IntArrayRef kernel_size, IntArrayRef output_size,
                                             const Tensor& samples) {
  const Ints sizes = op.settings("kernel_size", kernel_size, 1);
  const Ints counts = op.settings("output_size", output_size, 1);
  const Shape planes{op.images().shape()[0], op.channels(), op.axes()};
  runtime::check_floating(op.name(), op.images().dtype());
  WEFT_CHECK(runtime::may_equal(shape_of(samples), planes), op.name(), ": random_samples must have shape ",
             ShapeRef(planes), ", but they have ", samples.sizes());
  const Variable draws = runtime::with_shape(op.name(), cast(read(samples).detached(), op.images().dtype()), planes);
  const auto [maxima, indices] = maxima_and_indices(op, [&](const Variable& values, int dim) {
    const int at = dim - kFirstAxis;
    const int64_t room = op.extent(at) - sizes[at];
    WEFT_CHECK(counts[at] - 1 <= room, op.name(), ": ", counts[at], " windows of ", sizes[at],
               " do not fit a dim of size ", op.extent(at));
    Shape by_plane(values.rank(), 1);
    std::copy_n(planes.begin(), kFirstAxis, by_plane.begin());
    // As in PyTorch, an image's first sample is for its width, and a volume's for its depth.
    const Variable u = reshape(piece(draws, {.dim = 2, .start = op.axes() == 2 ? 1 - at : at, .length = 1}), by_plane);
    const Variable window = runtime::along_dim(Variable(trace::iota(kInt64, {counts[at]})), dim, values.rank());
    const Variable step = argument(room, u.dtype()) / argument(std::max<int64_t>(counts[at] - 1, 1), u.dtype());
    const Variable starts = cast((cast(window, u.dtype()) + u) * step, kInt64) - cast(u * step, kInt64);
    WindowBounds bounds = ops::regular_bounds(values.rank(), dim, op.extent(at), {.window = {.size = sizes[at]}});
    bounds.starts = select(window == argument(counts[at] - 1, kInt64), argument(room, kInt64), starts);
    return std::pair(bounds, LongWindows::gathered(values, dim, bounds));
  });
  return {maxima.contiguous(), indices.contiguous()};
}

Tensor unpool(const PoolingOp& op, const Tensor& input, const Tensor& indices, IntArrayRef output_size) {
  WEFT_CHECK(indices.sizes() == input.sizes(), op.name(), ": the input has shape ", input.sizes(),
             ", but the indices have ", indices.sizes());
  runtime::check_same_device(op.name(), input, indices);
  Shape shape = trace::to_shape(op.settings("output_size", output_size, 1));
  shape.insert(shape.begin(), op.images().shape().begin(), op.images().shape().begin() + kFirstAxis);
  trace::check_shape(op.name(), shape);
  const Variable values = by_channel(op.images());
  const Variable zeros = by_channel(ad::zeros(values.dtype(), shape));
  const Variable positions =
      reshape(runtime::read_index(op.name(), indices, zeros.shape()[kFirstAxis]), values.shape());
  return op.result(reshape(runtime::written_at(zeros, kFirstAxis, positions, values), shape));
}

}  // namespace

std::tuple<Tensor, Tensor> max_pool1d_with_indices(const Tensor& input, IntArrayRef kernel_size, IntArrayRef stride,
                                                   IntArrayRef padding, IntArrayRef dilation, bool ceil_mode) {
  const PoolingOp op("max_pool1d_with_indices", 1, input);
  return regular_maxima(op, op.windows(kernel_size, stride, padding, dilation, ceil_mode));
}

std::tuple<Tensor, Tensor> max_pool2d_with_indices(const Tensor& input, IntArrayRef kernel_size, IntArrayRef stride,
                                                   IntArrayRef padding, IntArrayRef dilation, bool ceil_mode) {
  const PoolingOp op("max_pool2d_with_indices", 2, input);
  return regular_maxima(op, op.windows(kernel_size, stride, padding, dilation, ceil_mode));
}

std::tuple<Tensor, Tensor> max_pool3d_with_indices(const Tensor& input, IntArrayRef kernel_size, IntArrayRef stride,
                                                   IntArrayRef padding, IntArrayRef dilation, bool ceil_mode) {
  const PoolingOp op("max_pool3d_with_indices", 3, input);
  return regular_maxima(op, op.windows(kernel_size, stride, padding, dilation, ceil_mode));
}

std::tuple<Tensor, Tensor> adaptive_max_pool1d(const Tensor& input, IntArrayRef output_size) {
  return adaptive_maxima(PoolingOp("adaptive_max_pool1d", 1, input), output_size);
}

std::tuple<Tensor, Tensor> adaptive_max_pool2d(const Tensor& input, IntArrayRef output_size) {
  return adaptive_maxima(PoolingOp("adaptive_max_pool2d", 2, input), output_size);
}

std::tuple<Tensor, Tensor> adaptive_max_pool3d(const Tensor& input, IntArrayRef output_size) {
  WEFT_AUTOCAST(detail::TwoTensors, "adaptive_max_pool3d", adaptive_max_pool3d, input, output_size)
  return adaptive_maxima(PoolingOp("adaptive_max_pool3d", 3, input), output_size);
}

std::tuple<Tensor, Tensor> fractional_max_pool2d(const Tensor& input, IntArrayRef kernel_size, IntArrayRef output_size,
                                                 const Tensor& random_samples) {
  WEFT_AUTOCAST(detail::TwoTensors, "fractional_max_pool2d", fractional_max_pool2d, input, kernel_size, output_size,
                random_samples)
  return fractional_maxima(PoolingOp("fractional_max_pool2d", 2, input), kernel_size, output_size, random_samples);
}

std::tuple<Tensor, Tensor> fractional_max_pool3d(const Tensor& input, IntArrayRef kernel_size, IntArrayRef output_size,
                                                 const Tensor& random_samples) {
  WEFT_AUTOCAST(detail::TwoTensors, "fractional_max_pool3d", fractional_max_pool3d, input, kernel_size, output_size,
                random_samples)
  return fractional_maxima(PoolingOp("fractional_max_pool3d", 3, input), kernel_size, output_size, random_samples);
}

Tensor max_unpool2d(const Tensor& input, const Tensor& indices, IntArrayRef output_size) {
  WEFT_AUTOCAST(Tensor, "max_unpool2d", max_unpool2d, input, indices, output_size)
  return unpool(PoolingOp("max_unpool2d", 2, input), input, indices, output_size);
}

Tensor max_unpool3d(const Tensor& input, const Tensor& indices, IntArrayRef output_size, IntArrayRef stride,
                    IntArrayRef padding) {
  WEFT_AUTOCAST(Tensor, "max_unpool3d", max_unpool3d, input, indices, output_size, stride, padding)
  const PoolingOp op("max_unpool3d", 3, input);
  op.settings("stride", stride, 1);
  op.settings("padding", padding, 0);
  return unpool(op, input, indices, output_size).contiguous();
}

}  // namespace weft
