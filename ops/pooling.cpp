// Pooling, one axis at a time, as pointwise ops on pieces. So it fuses with its neighbours, and its gradient is cats.
#include "weft/ops/pooling.hpp"

#include <limits>

#include "autograd/sliding.hpp"
#include "autograd/vjp.hpp"
#include "ops/convolve.hpp"
#include "ops/images.hpp"

namespace weft {
namespace {

using runtime::argument;
using runtime::Axis;
using runtime::ImageOp;
using runtime::PerAxis;
using runtime::ScalarOp;
using runtime::Shape;
using runtime::Variable;

constexpr int kHeight = 2;

class PoolingOp : public ImageOp {
 public:
  PoolingOp(const char* op, int axes, const Tensor& input)
      : ImageOp(op, axes, input), has_channels_last_(is_batched() && has_channels_last(input)) {}

  Variable values() const { return piecewise_linear_input(images()); }
  Tensor result(const Variable& pooled) const { return finish(pooled, has_channels_last_); }

 private:
  bool has_channels_last_;
};

void check_not_empty(const PoolingOp& op, const Tensor& input) {
  WEFT_CHECK(op.channels() > 0 && op.extent(0) > 0 && op.extent(1) > 0, op.name(),
             ": only the batch may be empty, but the shape is ", input.sizes());
}

std::array<Axis, 2> axes_of(const PoolingOp& op, const Tensor& input, IntArrayRef kernel_size, IntArrayRef stride,
                            IntArrayRef padding, IntArrayRef dilation, bool ceil_mode) {
  const PerAxis taps = op.setting("kernel_size", kernel_size, 1);
  const PerAxis steps = stride.empty() ? taps : op.setting("stride", stride, 1);
  const PerAxis margins = op.setting("padding", padding, 0);
  const PerAxis dilations = op.setting("dilation", dilation, 1);
  check_not_empty(op, input);
  std::array<Axis, 2> axes;
  for (const int at : {0, 1}) {
    const trace::Sliding sliding{.taps = taps[at], .step = steps[at], .dilation = dilations[at]};
    WEFT_CHECK(margins[at] <= taps[at] / 2, op.name(), ": padding ", padding, " is more than half of kernel_size ",
               kernel_size);
    const int64_t room = op.extent(at) + (2 * margins[at]) - sliding.span() + (ceil_mode ? sliding.step - 1 : 0);
    WEFT_CHECK(room >= 0, op.name(), ": the kernel spans ", sliding.span(), ", which leaves no output for shape ",
               input.sizes());
    // No window begins in the padding at the end.
    const int64_t last = room / sliding.step;
    const int64_t count = ceil_mode && last * sliding.step >= op.extent(at) + margins[at] ? last : last + 1;
    axes[at] = {.sliding = sliding, .before = margins[at], .count = count, .extent = op.extent(at)};
  }
  return axes;
}

// Each run of `length` indices of `dim`, summed.
Variable sums_of_runs(const Variable& values, int dim, int64_t length) {
  Shape runs = trace::with_extent(values.shape(), dim, values.shape()[dim].constant() / length);
  runs.insert(runs.begin() + dim + 1, length);
  return reduce(ScalarOp::add, reshape(values, runs), trace::only_dim(dim + 1), false);
}

Tensor max_pool(const PoolingOp& op, const std::array<Axis, 2>& axes) {
  Variable values = op.values();
  const ScalarType dtype = values.dtype();
  const Variable lowest = isFloatingType(dtype) ? ad::constant(dtype, -std::numeric_limits<double>::infinity())
                                                : argument(dtype == kInt64 ? INT64_MIN : int64_t{INT32_MIN}, dtype);
  // Along each row first, so that a tie goes to the first in row-major order.
  for (const int at : {1, 0}) {
    const Axis& axis = axes[at];
    const std::vector<Variable> taps = taps_of(values, kHeight + at, axis.sliding, axis.before, axis.count, lowest);
    Variable best = taps.front();
    for (int64_t i = 1; i < std::ssize(taps); ++i) {
      Variable wins = (best < taps[i]) | is_nan(taps[i]);
      // The padding is -inf. It loses to anything, or a window of -inf would send its gradient there.
      const int64_t previous = ((i - 1) * axis.sliding.dilation) - axis.before;
      if (values.grad_node && previous < 0) {
        const Variable starts = Variable(trace::iota(kInt32, {axis.count})) * argument(axis.sliding.step, kInt32);
        wins = wins | runtime::along_dim(starts < argument(-previous, kInt32), kHeight + at, 4);
      }
      best = select(wins, taps[i], best);
    }
    values = best;
  }
  return op.result(values);
}

Variable window_sums(const Variable& values, int dim, const Axis& axis) {
  constexpr int64_t kMostTapsAdded = 4;
  const Variable zero = zero_like(values);
  const int64_t taps = axis.sliding.taps;
  if (taps > kMostTapsAdded && (axis.count == 1 || taps == axis.sliding.step))
    return sums_of_runs(framed(values, dim, axis.before, axis.count * taps, zero), dim, taps);
  Variable sum;
  for (const Variable& tap : taps_of(values, dim, axis.sliding, axis.before, axis.count, zero))
    sum = sum ? sum + tap : tap;
  return sum;
}

// How many taps of each window count, ready to broadcast along `dim`.
Variable window_sizes(const Axis& axis, int dim, bool count_include_pad, ScalarType dtype) {
  const int64_t low = count_include_pad ? 0 : axis.before;
  const int64_t high = axis.before + axis.extent + (count_include_pad ? axis.before : 0);
  if (low == 0 && axis.sliding.extent_of(axis.count) <= high) return argument(axis.sliding.taps, dtype);
  const auto number = [](int64_t value) { return argument(value, kInt64); };
  const Variable start = Variable(trace::iota(kInt64, {axis.count})) * number(axis.sliding.step);
  const Variable end = pointwise(ScalarOp::min, start + number(axis.sliding.taps), number(high));
  return runtime::along_dim(cast(end - pointwise(ScalarOp::max, start, number(low)), dtype), dim, 4);
}

Tensor avg_pool(const PoolingOp& op, const std::array<Axis, 2>& axes, bool count_include_pad,
                optional<int64_t> divisor_override) {
  WEFT_CHECK(divisor_override != 0, op.name(), ": divisor_override must not be 0");
  const Variable sums = window_sums(window_sums(op.values(), kHeight + 1, axes[1]), kHeight, axes[0]);
  if (divisor_override) return op.result(sums / argument(*divisor_override, sums.dtype()));
  return op.result(sums / (window_sizes(axes[0], kHeight, count_include_pad, sums.dtype()) *
                           window_sizes(axes[1], kHeight + 1, count_include_pad, sums.dtype())));
}

Variable adaptive_means(const char* op, const Variable& values, int dim, int64_t count) {
  const int64_t extent = values.shape()[dim].constant();
  const auto means_of_runs = [&](const Variable& part, int64_t length) {
    return length == 1 ? part : sums_of_runs(part, dim, length) / argument(length, part.dtype());
  };
  if (count == 0) return piece(values, {.dim = dim, .start = 0, .length = 0});
  if (extent % count == 0) return means_of_runs(values, extent / count);
  ad::check_part_count(op, count, "windows");
  std::vector<Variable> means;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t start = i * extent / count;
    const int64_t length = ((((i + 1) * extent) + count - 1) / count) - start;
    means.push_back(means_of_runs(piece(values, {.dim = dim, .start = start, .length = length}), length));
  }
  return cat(means, dim);
}

Tensor adaptive_avg_pool(const PoolingOp& op, const Tensor& input, IntArrayRef output_size) {
  runtime::check_floating(op.name(), input.dtype());
  const PerAxis counts = op.setting("output_size", output_size, 0);
  WEFT_CHECK(op.extent(0) > 0 && op.extent(1) > 0, op.name(), ": cannot pool an empty dim of shape ", input.sizes());
  if (counts == PerAxis{1, 1}) {
    const Variable sums =
        reduce(ScalarOp::add, op.images(), trace::only_dim(kHeight) | trace::only_dim(kHeight + 1), true);
    return op.result(sums / argument(op.extent(0) * op.extent(1), sums.dtype()));
  }
  const Variable rows = adaptive_means(op.name(), op.values(), kHeight + 1, counts[1]);
  return op.result(op.axes() == 2 ? adaptive_means(op.name(), rows, kHeight, counts[0]) : rows);
}

}  // namespace

Tensor max_pool1d(const Tensor& input, IntArrayRef kernel_size, IntArrayRef stride, IntArrayRef padding,
                  IntArrayRef dilation, bool ceil_mode) {
  const PoolingOp op("max_pool1d", 1, input);
  return max_pool(op, axes_of(op, input, kernel_size, stride, padding, dilation, ceil_mode));
}

Tensor max_pool2d(const Tensor& input, IntArrayRef kernel_size, IntArrayRef stride, IntArrayRef padding,
                  IntArrayRef dilation, bool ceil_mode) {
  const PoolingOp op("max_pool2d", 2, input);
  return max_pool(op, axes_of(op, input, kernel_size, stride, padding, dilation, ceil_mode));
}

Tensor avg_pool1d(const Tensor& input, IntArrayRef kernel_size, IntArrayRef stride, IntArrayRef padding, bool ceil_mode,
                  bool count_include_pad) {
  const PoolingOp op("avg_pool1d", 1, input);
  return avg_pool(op, axes_of(op, input, kernel_size, stride, padding, 1, ceil_mode), count_include_pad, nullopt);
}

Tensor avg_pool2d(const Tensor& input, IntArrayRef kernel_size, IntArrayRef stride, IntArrayRef padding, bool ceil_mode,
                  bool count_include_pad, optional<int64_t> divisor_override) {
  const PoolingOp op("avg_pool2d", 2, input);
  return avg_pool(op, axes_of(op, input, kernel_size, stride, padding, 1, ceil_mode), count_include_pad,
                  divisor_override);
}

Tensor adaptive_avg_pool1d(const Tensor& input, IntArrayRef output_size) {
  return adaptive_avg_pool(PoolingOp("adaptive_avg_pool1d", 1, input), input, output_size);
}

Tensor adaptive_avg_pool2d(const Tensor& input, IntArrayRef output_size) {
  return adaptive_avg_pool(PoolingOp("adaptive_avg_pool2d", 2, input), input, output_size);
}

}  // namespace weft
