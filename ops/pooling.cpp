// Pooling decomposes, one axis at a time, into pointwise ops on shifted slices. So it fuses with its neighbours, and
// its gradient is made of cats rather than scatters.
#include "weft/ops/pooling.hpp"

#include <limits>

#include "autograd/vjp.hpp"
#include "ops/images.hpp"
#include "ops/windows.hpp"

namespace weft {
namespace {

using ops::Axes;
using ops::Axis;
using runtime::argument;
using runtime::ImageOp;
using runtime::PerAxis;
using runtime::ScalarOp;
using runtime::Shape;
using runtime::ShapeRef;
using runtime::Variable;

constexpr int kHeight = 2;
// A pool takes ops for each offset in its window, or for each adaptive window, only up to this many.
constexpr int64_t kMostParts = 24;

class PoolingOp : public ImageOp {
 public:
  PoolingOp(const char* op, int axes, const Tensor& input)
      : ImageOp(op, axes, input), has_channels_last_(is_batched() && has_channels_last(input)) {}

  Tensor result(const Variable& pooled) const { return finish(pooled, has_channels_last_); }

 private:
  bool has_channels_last_;
};

void check_not_empty(const PoolingOp& op, const Tensor& input) {
  WEFT_CHECK(op.channels() > 0 && op.extent(0) > 0 && op.extent(1) > 0, op.name(),
             ": only the batch may be empty, but the shape is ", input.sizes());
}

Axes axes_of(const PoolingOp& op, const Tensor& input, IntArrayRef kernel_size, IntArrayRef stride, IntArrayRef padding,
             IntArrayRef dilation, bool ceil_mode) {
  const PerAxis sizes = op.setting("kernel_size", kernel_size, 1);
  const PerAxis strides = stride.empty() ? sizes : op.setting("stride", stride, 1);
  const PerAxis margins = op.setting("padding", padding, 0);
  const PerAxis dilations = op.setting("dilation", dilation, 1);
  check_not_empty(op, input);
  Axes axes;
  for (const int at : {0, 1}) {
    const trace::Window window{.size = sizes[at], .stride = strides[at], .dilation = dilations[at]};
    WEFT_CHECK(margins[at] <= sizes[at] / 2, op.name(), ": padding ", padding, " is more than half of kernel_size ",
               kernel_size);
    const int64_t room = op.extent(at) + (2 * margins[at]) - window.span() + (ceil_mode ? window.stride - 1 : 0);
    WEFT_CHECK(room >= 0, op.name(), ": the kernel spans ", window.span(), ", which leaves no output for shape ",
               input.sizes());
    // No window begins in the padding at the end.
    const int64_t last = room / window.stride;
    const int64_t count = ceil_mode && last * window.stride >= op.extent(at) + margins[at] ? last : last + 1;
    axes[at] = Axis::covering(window, margins[at], count, op.extent(at));
  }
  return axes;
}

// `dim` becomes two: the run, and its `length` indices.
Variable in_runs(const Variable& values, int dim, int64_t length) {
  Shape runs = trace::with_extent(values.shape(), dim, floor_div(values.shape()[dim], length));
  runs.insert(runs.begin() + dim + 1, length);
  return reshape(values, runs);
}

Variable sums_of_runs(const Variable& values, int dim, int64_t length) {
  return reduce(ScalarOp::add, in_runs(values, dim, length), trace::only_dim(dim + 1), false);
}

// Long windows along a dim, which becomes two: the window, and the offset in it. Unlike shifted views, this takes the
// same few nodes for any size of window.
struct LongWindows {
  Variable elements;
  Variable is_inside;  // It broadcasts to them. Elsewhere they are arbitrary.

  // Window i has the indices from starts[i] on, `step` apart, that lie in the dim and before ends[i].
  static LongWindows gathered(const Variable& values, int dim, const Variable& starts, const Variable& ends,
                              int64_t size, int64_t step) {
    const trace::Size& count = starts.shape()[0];
    const Variable index =
        reshape(starts, {count, 1}) + (Variable(trace::iota(kInt64, {size})) * argument(step, kInt64));
    const Variable is_inside = (zero_like(index) <= index) & (index < reshape(ends, {trace::numel(ends.shape()), 1}));
    const auto split = [&](ShapeRef shape) {
      Shape result = trace::with_extent(shape, dim, count);
      result.insert(result.begin() + dim + 1, size);
      return result;
    };
    const Variable flat = runtime::along_dim(only_where(is_inside, index), dim, values.rank());
    return {
        .elements = reshape(gather(values, dim, expand(flat, trace::with_extent(values.shape(), dim, count * size))),
                            split(values.shape())),
        .is_inside = reshape(is_inside, split(Shape(values.rank(), 1)))};
  }

  static LongWindows of(const Variable& values, int dim, const Axis& axis) {
    const trace::Size count = axis.count_in(values.shape()[dim]);
    const auto [size, stride, dilation] = axis.window;
    if (dilation == 1 && (count == 1 || stride == size) && axis.before == 0 && axis.after <= 0)
      return {.elements = in_runs(ops::pad(values, dim, 0, axis.after, zero_like(values)), dim, size),
              .is_inside = Variable(trace::constant(kBool, 1))};
    const Variable starts =
        (Variable(trace::iota(kInt64, count)) * argument(stride, kInt64)) - argument(axis.before, kInt64);
    return gathered(values, dim, starts, runtime::size_argument(values.shape()[dim], kInt64), size, dilation);
  }

  Variable sums(int dim) const {
    return reduce(ScalarOp::add, only_where(is_inside, elements), trace::only_dim(dim + 1), false);
  }

  // As in PyTorch, the gradient goes to the last NaN, or else to the first of the largest.
  Variable maxima(int dim, const Variable& lowest) const {
    const trace::DimSet offsets = trace::only_dim(dim + 1);
    const Variable plain = select(is_inside, elements.detached(), lowest);
    const Variable best = reduce(ScalarOp::max, plain, offsets, true);
    const Variable offset =
        runtime::along_dim(Variable(trace::iota(kInt32, elements.shape()[dim + 1])), dim + 1, elements.rank());
    const Variable rank = select(is_nan(plain), -1 - offset,
                                 select(is_inside & (plain == best), offset, ad::constant(kInt32, INT32_MAX)));
    const Variable chosen = only_where(is_inside & (rank == reduce(ScalarOp::min, rank, offsets, true)), elements);
    const Variable model = reduce(ScalarOp::add, chosen, offsets, false);
    return ad::with_gradient_of(reshape(best, model.shape()), model);
  }
};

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
    const ScalarType dtype = values.dtype();
    const Variable lowest = isFloatingType(dtype) ? ad::constant(dtype, -std::numeric_limits<double>::infinity())
                                                  : argument(dtype == kInt64 ? INT64_MIN : int64_t{INT32_MIN}, dtype);
    // Along each row first, so that a tie goes to the first in row-major order.
    for (const int at : {1, 0}) {
      const Axis& axis = axes()[at];
      if (axis.window.size > kMostParts) {
        values = LongWindows::of(values, kHeight + at, axis).maxima(kHeight + at, lowest);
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

void check_window_sizes(const PoolingOp& op, const Axes& axes) {
  for (const Axis& axis : axes) ops::check_part_count(op.name(), axis.window.size, "elements of its window");
}

Tensor max_pool(const PoolingOp& op, const Axes& axes) {
  check_window_sizes(op, axes);
  return op.result(ops::call<MaxPool>({op.images()}, axes, op.images().grad_node != nullptr).front());
}

Tensor avg_pool(const PoolingOp& op, const Axes& axes, bool count_include_pad, optional<int64_t> divisor_override) {
  WEFT_CHECK(divisor_override != 0, op.name(), ": divisor_override must not be 0");
  const auto is_one_sum = [&](int at) {
    return axes[at].count_in(op.extent(at)) == 1 || axes[at].window.size == axes[at].window.stride;
  };
  if (!is_one_sum(0) || !is_one_sum(1)) check_window_sizes(op, axes);
  ops::Variables operands{op.images()};
  if (divisor_override) operands.push_back(argument(*divisor_override, op.images().dtype()));
  return op.result(ops::call<AveragePool>(operands, axes, count_include_pad).front());
}

Variable adaptive_means(const Variable& values, int dim, int64_t extent, int64_t count) {
  const auto means_of_runs = [&](const Variable& part, int64_t length) {
    return length == 1 ? part : sums_of_runs(part, dim, length) / argument(length, part.dtype());
  };
  if (count == 0) return piece(values, {.dim = dim, .start = 0, .length = 0});
  if (extent % count == 0) return means_of_runs(values, extent / count);
  if (count > kMostParts) {
    const Variable scaled = Variable(trace::iota(kInt64, {count})) * argument(extent, kInt64);
    const Variable starts = scaled / argument(count, kInt64);
    const Variable ends = (scaled + argument(extent + count - 1, kInt64)) / argument(count, kInt64);
    return LongWindows::gathered(values, dim, starts, ends, (extent / count) + 2, 1).sums(dim) /
           runtime::along_dim(cast(ends - starts, values.dtype()), dim, values.rank());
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
  PerAxis counts = op.setting("output_size", output_size, 0);
  if (op.axes() == 1) counts[0] = 1;
  WEFT_CHECK(op.extent(0) > 0 && op.extent(1) > 0, op.name(), ": cannot pool an empty dim of shape ", input.sizes());
  if (counts == PerAxis{1, 1}) {
    const Variable sums =
        reduce(ScalarOp::add, op.images(), trace::only_dim(kHeight) | trace::only_dim(kHeight + 1), true);
    return op.result(sums / argument(op.extent(0) * op.extent(1), sums.dtype()));
  }
  const PerAxis extents{op.extent(0), op.extent(1)};
  for (const int at : {0, 1}) {
    if (counts[at] > 0 && extents[at] % counts[at] != 0) ops::check_part_count(op.name(), counts[at], "windows");
  }
  return op.result(ops::call<AdaptiveAveragePool>({op.images()}, extents, counts).front());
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
