// Pooling decomposes, one axis at a time, into pointwise ops on shifted slices. So it fuses with its neighbours, and
// its gradient is made of cats rather than scatters.
#include "weft/ops/pooling.hpp"

#include <limits>

#include "autograd/vjp.hpp"
#include "ops/autocast.hpp"
#include "ops/gathered_max_pool.hpp"
#include "ops/pool_windows.hpp"

namespace weft {
namespace {

using ops::Axes;
using ops::Axis;
using ops::LongWindows;
using ops::PoolingOp;
using ops::sums_of_runs;
using runtime::argument;
using runtime::PerAxis;
using runtime::ScalarOp;
using runtime::Shape;
using runtime::ShapeRef;
using runtime::Variable;

constexpr int kHeight = 2;
// A pool takes ops for each offset in its window, or for each adaptive window, only up to this many.
constexpr int64_t kMostParts = 24;

// Its first operand is [N, C, H, W].
class Pool : public ops::Operator {
 public:
  explicit Pool(const Axes& axes) : axes_(axes) {}

  trace::Cost cost() const override { return trace::Cost::cheap; }
  ops::ValueTypes shape_rule(const ops::ShapeRule& rule) const override {
    return {{.dtype = rule.type(0).dtype, .shape = windowed_shape(rule, rule.shape(0), kHeight, axes_)}};
  }

 protected:
  const Axes& axes() const { return axes_; }

 private:
  Axes axes_;
};

// (images, the result's gradient) to the images' gradient.
class GatheredMaxPoolBackward final : public Pool {
 public:
  using Pool::Pool;

  std::string name() const override { return "max_pool_backward"; }
  ops::Attributes attributes() const override { return attributes_of(axes()); }

  ops::ValueTypes shape_rule(const ops::ShapeRule& rule) const override {
    const ShapeRef pooled = rule.shape(1);
    rule.same(rule.shape(0), {pooled[0], pooled[1], axes()[0].extent_of(pooled[2]), axes()[1].extent_of(pooled[3])});
    return {rule.type(0)};
  }

  ops::Variables decompose(const ops::Call& call) const override {
    return {gathered_max_pool_gradient(call[0], call[1], axes())};
  }
};

class GatheredMaxPool final : public Pool {
 public:
  using Pool::Pool;

  std::string name() const override { return "max_pool"; }
  ops::Attributes attributes() const override { return attributes_of(axes()); }

  ops::Variables decompose(const ops::Call& call) const override { return {gathered_max_pool(call[0], axes())}; }

  ad::Gradients vjp(const ad::VjpContext& context) const override {
    return {ops::call<GatheredMaxPoolBackward>({context.saved[0].detached(), context.gradient}, axes()).front()};
  }
};

class MaxPool final : public Pool {
 public:
  MaxPool(const Axes& axes, bool has_gradient) : Pool(axes), has_gradient_(has_gradient) {}

  std::string name() const override { return "max_pool"; }

  ops::Attributes attributes() const override {
    ops::Attributes attributes = attributes_of(axes());
    attributes.push_back({"has_gradient", has_gradient_});
    return attributes;
  }

  ops::Variables decompose(const ops::Call& call) const override {
    Variable values = piecewise_linear_input(call[0]);
    const Variable lowest = runtime::identity_of(ScalarOp::max, values.dtype());
    // Along each row first, so that a tie goes to the first in row-major order.
    for (const int at : {1, 0}) {
      const Axis& axis = axes()[at];
      if (axis.window.size > kMostParts) {
        values = LongWindows::of(values, kHeight + at, axis).maxima(kHeight + at);
        continue;
      }
      const std::vector<Variable> views = shifted_views(values, kHeight + at, axis, lowest);
      Variable best = views.front();
      for (int64_t i = 1; i < std::ssize(views); ++i) {
        Variable wins = (best < views[i]) | is_nan(views[i]);
        // The -inf padding must lose even a tie. Otherwise a window that is all -inf would send its gradient to the
        // padding.
        const int64_t previous = ((i - 1) * axis.window.dilation) - axis.before;
        if (has_gradient_ && previous < 0) {
          const Variable starts =
              Variable(trace::iota(kInt32, {best.shape()[kHeight + at]})) * argument(axis.window.stride, kInt32);
          wins = wins | runtime::along_dim(starts < argument(-previous, kInt32), kHeight + at, 4);
        }
        best = select(wins, views[i], best);
      }
      values = best;
    }
    return {values};
  }

 private:
  bool has_gradient_;
};

// The optional second operand is divisor_override. Without it, each window is divided by its number of elements.
class AveragePool final : public Pool {
 public:
  AveragePool(const Axes& axes, bool counts_padding) : Pool(axes), counts_padding_(counts_padding) {}

  std::string name() const override { return "avg_pool"; }

  ops::Attributes attributes() const override {
    ops::Attributes attributes = attributes_of(axes());
    attributes.push_back({"count_include_pad", counts_padding_});
    return attributes;
  }

  ops::Variables decompose(const ops::Call& call) const override {
    const Variable sums = window_sums(window_sums(piecewise_linear_input(call[0]), 1, call.target()), 0, call.target());
    return {sums / (call.operands.size() > 1 ? call[1] : window_sizes(call[0], 0) * window_sizes(call[0], 1))};
  }

 private:
  Variable window_sums(const Variable& values, int at, const jit::Target& target) const {
    const Axis& axis = axes()[at];
    const int dim = kHeight + at;
    const Variable zero = zero_like(values);
    const int64_t size = axis.window.size;
    if (size > target.most_pooled_views && (axis.count_in(values.shape()[dim]) == 1 || size == axis.window.stride))
      return sums_of_runs(ops::pad(values, dim, axis.before, axis.after, zero), dim, size);
    if (size > kMostParts) return LongWindows::of(values, dim, axis).sums(dim);
    Variable sum;
    for (const Variable& view : shifted_views(values, dim, axis, zero)) sum = sum ? sum + view : view;
    return sum;
  }

  // The divisor for each window along one axis, shaped to broadcast.
  Variable window_sizes(const Variable& images, int at) const {
    const Axis& axis = axes()[at];
    const trace::Size& extent = images.shape()[kHeight + at];
    const int64_t low = counts_padding_ ? 0 : axis.before;
    const int64_t counted_after = counts_padding_ ? axis.before : 0;
    if (low == 0 && axis.after <= counted_after) return argument(axis.window.size, images.dtype());
    const auto number = [](const trace::Size& value) { return runtime::size_argument(value, kInt64); };
    const Variable start = Variable(trace::iota(kInt64, {axis.count_in(extent)})) * number(axis.window.stride);
    const Variable end =
        pointwise(ScalarOp::min, start + number(axis.window.size), number(axis.before + extent + counted_after));
    return runtime::along_dim(cast(end - pointwise(ScalarOp::max, start, number(low)), images.dtype()), kHeight + at,
                              4);
  }

  bool counts_padding_;
};

// Pools two axes at a time. A volume's slices are pooled as further channels, and then its depth as the height of
// images whose rows are whole slices. `pool` takes images, and the position of their height among the op's axes.
template <class PoolImages>
Variable pool_by_planes(const Variable& values, const PoolImages& pool) {
  if (values.rank() == 4) return pool(values, 0);
  const Shape& shape = values.shape();
  const Variable slices = pool(reshape(values, {shape[0], shape[1] * shape[2], shape[3], shape[4]}), 1);
  const trace::Size& height = slices.shape()[2];
  const trace::Size& width = slices.shape()[3];
  const Variable columns = pool(reshape(slices, {shape[0], shape[1], shape[2], height * width}), -1);
  return reshape(columns, {shape[0], shape[1], columns.shape()[2], height, width});
}

// The two of `settings` for a call of pool_by_planes(). The rows of whole slices take `unchanged`.
template <class Setting>
std::array<Setting, 2> plane_of(ArrayRef<Setting> settings, int first, const Setting& unchanged) {
  return first < 0 ? std::array{settings[0], unchanged} : std::array{settings[first], settings[first + 1]};
}

Tensor max_pool(const PoolingOp& op, ArrayRef<Axis> axes) {
  for (const Axis& axis : axes) ops::check_part_count(op.name(), axis.window.size, "elements of its window");
  return op.result(pool_by_planes(op.images(), [&](const Variable& images, int first) {
    const Axes plane = plane_of(axes, first, Axis());
    if (images.value.node().device > trace::kHost && suits_gathered_max_pool(plane))
      return ops::call<GatheredMaxPool>({images}, plane).front();
    return ops::call<MaxPool>({images}, plane, images.grad_node != nullptr).front();
  }));
}

Tensor avg_pool(const PoolingOp& op, ArrayRef<Axis> axes, bool count_include_pad, optional<int64_t> divisor_override) {
  WEFT_CHECK(divisor_override != 0, op.name(), ": divisor_override must not be 0");
  for (int at = 0; const Axis& axis : axes) {
    const bool is_one_sum = axis.count_in(op.extent(at++)) == 1 || axis.window.size == axis.window.stride;
    if (!is_one_sum) ops::check_part_count(op.name(), axis.window.size, "elements of its window");
  }
  return op.result(pool_by_planes(op.images(), [&](const Variable& images, int first) {
    ops::Variables operands{images};
    if (divisor_override) operands.push_back(argument(first > 0 ? 1 : *divisor_override, images.dtype()));
    return ops::call<AveragePool>(operands, plane_of(axes, first, Axis()), count_include_pad).front();
  }));
}

Variable adaptive_means(const Variable& values, int dim, int64_t extent, int64_t count) {
  const auto means_of_runs = [&](const Variable& part, int64_t length) {
    return length == 1 ? part : sums_of_runs(part, dim, length) / argument(length, part.dtype());
  };
  if (count == 0) return piece(values, {.dim = dim, .start = 0, .length = 0});
  if (extent % count == 0) return means_of_runs(values, extent / count);
  if (count > kMostParts) {
    const ops::WindowBounds bounds = ops::adaptive_bounds(values.rank(), dim, extent, count);
    return LongWindows::gathered(values, dim, bounds).sums(dim) / cast(bounds.ends - bounds.starts, values.dtype());
  }
  std::vector<Variable> means;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t start = i * extent / count;
    const int64_t length = ((((i + 1) * extent) + count - 1) / count) - start;
    means.push_back(means_of_runs(piece(values, {.dim = dim, .start = start, .length = length}), length));
  }
  return cat(means, dim);
}

// Its operand is [N, C, H, W].
class AdaptiveAveragePool final : public ops::Operator {
 public:
  AdaptiveAveragePool(const PerAxis& extents, const PerAxis& counts) : extents_(extents), counts_(counts) {}

  std::string name() const override { return "adaptive_avg_pool"; }
  trace::Cost cost() const override { return trace::Cost::cheap; }

  ops::Attributes attributes() const override {
    return {{"input_size", extents_[0], extents_[1]}, {"output_size", counts_[0], counts_[1]}};
  }

  ops::ValueTypes shape_rule(const ops::ShapeRule& rule) const override {
    trace::ValueType type = rule.type(0);
    for (const int at : {0, 1}) {
      rule.equal(type.shape[kHeight + at], extents_[at]);
      type.shape[kHeight + at] = counts_[at];
    }
    return {type};
  }

  // The height goes first, since its sums are of whole rows, and leave less for the width's.
  ops::Variables decompose(const ops::Call& call) const override {
    Variable values = piecewise_linear_input(call[0]);
    for (const int at : {0, 1}) values = adaptive_means(values, kHeight + at, extents_[at], counts_[at]);
    return {values};
  }

 private:
  PerAxis extents_;
  PerAxis counts_;
};

Tensor adaptive_avg_pool(const PoolingOp& op, const Tensor& input, IntArrayRef output_size) {
  runtime::check_floating(op.name(), input.dtype());
  const trace::Ints counts = op.output_sizes(output_size);
  const int axes = op.images().rank() - kHeight;
  if (std::ranges::count(counts, 1) == axes) {
    const Variable sums =
        reduce(ScalarOp::add, op.images(), trace::all_dims(kHeight + axes) & ~trace::all_dims(kHeight), true);
    return op.result(sums /
                     runtime::size_argument(trace::numel(ShapeRef(op.images().shape()).slice(kHeight)), sums.dtype()));
  }
  for (int at = 0; at < axes; ++at) {
    if (counts[at] > 0 && op.extent(at) % counts[at] != 0) ops::check_part_count(op.name(), counts[at], "windows");
  }
  return op.result(pool_by_planes(op.images(), [&](const Variable& images, int first) {
    const PerAxis extents{images.shape()[kHeight].constant(), images.shape()[kHeight + 1].constant()};
    return ops::call<AdaptiveAveragePool>({images}, extents, plane_of<int64_t>(counts, first, extents[1])).front();
  }));
}

}  // namespace

Tensor max_pool1d(const Tensor& input, IntArrayRef kernel_size, IntArrayRef stride, IntArrayRef padding,
                  IntArrayRef dilation, bool ceil_mode) {
  const PoolingOp op("max_pool1d", 1, input);
  return max_pool(op, op.windows(kernel_size, stride, padding, dilation, ceil_mode));
}

Tensor max_pool2d(const Tensor& input, IntArrayRef kernel_size, IntArrayRef stride, IntArrayRef padding,
                  IntArrayRef dilation, bool ceil_mode) {
  const PoolingOp op("max_pool2d", 2, input);
  return max_pool(op, op.windows(kernel_size, stride, padding, dilation, ceil_mode));
}

Tensor max_pool3d(const Tensor& input, IntArrayRef kernel_size, IntArrayRef stride, IntArrayRef padding,
                  IntArrayRef dilation, bool ceil_mode) {
  WEFT_AUTOCAST(Tensor, "max_pool3d", max_pool3d, input, kernel_size, stride, padding, dilation, ceil_mode)
  const PoolingOp op("max_pool3d", 3, input);
  return max_pool(op, op.windows(kernel_size, stride, padding, dilation, ceil_mode));
}

Tensor avg_pool1d(const Tensor& input, IntArrayRef kernel_size, IntArrayRef stride, IntArrayRef padding, bool ceil_mode,
                  bool count_include_pad) {
  const PoolingOp op("avg_pool1d", 1, input);
  return avg_pool(op, op.windows(kernel_size, stride, padding, 1, ceil_mode), count_include_pad, nullopt);
}

Tensor avg_pool2d(const Tensor& input, IntArrayRef kernel_size, IntArrayRef stride, IntArrayRef padding, bool ceil_mode,
                  bool count_include_pad, optional<int64_t> divisor_override) {
  const PoolingOp op("avg_pool2d", 2, input);
  return avg_pool(op, op.windows(kernel_size, stride, padding, 1, ceil_mode), count_include_pad, divisor_override);
}

Tensor avg_pool3d(const Tensor& input, IntArrayRef kernel_size, IntArrayRef stride, IntArrayRef padding, bool ceil_mode,
                  bool count_include_pad, optional<int64_t> divisor_override) {
  WEFT_AUTOCAST(Tensor, "avg_pool3d", avg_pool3d, input, kernel_size, stride, padding, ceil_mode, count_include_pad,
                divisor_override)
  const PoolingOp op("avg_pool3d", 3, input);
  return avg_pool(op, op.windows(kernel_size, stride, padding, 1, ceil_mode), count_include_pad, divisor_override)
      .contiguous();
}

Tensor adaptive_avg_pool1d(const Tensor& input, IntArrayRef output_size) {
  return adaptive_avg_pool(PoolingOp("adaptive_avg_pool1d", 1, input), input, output_size);
}

Tensor adaptive_avg_pool2d(const Tensor& input, IntArrayRef output_size) {
  return adaptive_avg_pool(PoolingOp("adaptive_avg_pool2d", 2, input), input, output_size);
}

Tensor adaptive_avg_pool3d(const Tensor& input, IntArrayRef output_size) {
  WEFT_AUTOCAST(Tensor, "adaptive_avg_pool3d", adaptive_avg_pool3d, input, output_size)
  return adaptive_avg_pool(PoolingOp("adaptive_avg_pool3d", 3, input), input, output_size).contiguous();
}

}  // namespace weft
