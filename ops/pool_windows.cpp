#include "ops/pool_windows.hpp"

#include <limits>

namespace weft::ops {
namespace {

using runtime::along_dim;
using runtime::argument;

// `dim` becomes two: the run, and its `length` indices.
Variable in_runs(const Variable& values, int dim, int64_t length) {
  Shape runs = trace::with_extent(values.shape(), dim, floor_div(values.shape()[dim], length));
  runs.insert(runs.begin() + dim + 1, length);
  return reshape(values, runs);
}

Variable offsets_in(const Variable& windows, int dim) {
  return along_dim(Variable(trace::iota(kInt32, windows.shape()[dim + 1])), dim + 1, windows.rank());
}

}  // namespace

trace::SmallVector<Axis, 3> PoolingOp::windows(IntArrayRef kernel_size, IntArrayRef stride, IntArrayRef padding,
                                               IntArrayRef dilation, bool ceil_mode) const {
  const trace::Ints sizes = settings("kernel_size", kernel_size, 1);
  const trace::Ints strides = stride.empty() ? sizes : settings("stride", stride, 1);
  const trace::Ints margins = settings("padding", padding, 0);
  const trace::Ints dilations = settings("dilation", dilation, 1);
  WEFT_CHECK(trace::numel(ShapeRef(images().shape()).slice(1)) != 0, name(),
             ": only the batch may be empty, but the shape is ", input_.sizes());
  trace::SmallVector<Axis, 3> all;
  for (int at = 0; at < std::ssize(sizes); ++at) {
    const Window window{.size = sizes[at], .stride = strides[at], .dilation = dilations[at]};
    WEFT_CHECK(margins[at] <= sizes[at] / 2, name(), ": padding ", padding, " is more than half of kernel_size ",
               kernel_size);
    const int64_t room = extent(at) + (2 * margins[at]) - window.span() + (ceil_mode ? window.stride - 1 : 0);
    WEFT_CHECK(room >= 0, name(), ": the kernel spans ", window.span(), ", which leaves no output for shape ",
               input_.sizes());
    // No window begins in the padding at the end.
    const int64_t last = room / window.stride;
    const int64_t count = ceil_mode && last * window.stride >= extent(at) + margins[at] ? last : last + 1;
    all.push_back(Axis::covering(window, margins[at], count, extent(at)));
  }
  return all;
}

trace::Ints PoolingOp::output_sizes(IntArrayRef output_size) const {
  trace::Ints counts = settings("output_size", output_size, 0);
  if (axes() == 1) counts[0] = 1;
  WEFT_CHECK(trace::numel(ShapeRef(images().shape()).slice(2)) != 0, name(), ": cannot pool an empty dim of shape ",
             input_.sizes());
  return counts;
}

Variable sums_of_runs(const Variable& values, int dim, int64_t length) {
  return reduce(ScalarOp::add, in_runs(values, dim, length), trace::only_dim(dim + 1), false);
}

WindowBounds regular_bounds(int rank, int dim, const Size& extent, const Axis& axis) {
  const Variable windows = along_dim(Variable(trace::iota(kInt64, axis.count_in(extent))), dim, rank);
  return {.starts = (windows * argument(axis.window.stride, kInt64)) - argument(axis.before, kInt64),
          .ends = along_dim(runtime::size_argument(extent, kInt64), dim, rank),
          .size = axis.window.size,
          .step = axis.window.dilation};
}

WindowBounds adaptive_bounds(int rank, int dim, int64_t extent, int64_t count) {
  const Variable scaled = along_dim(Variable(trace::iota(kInt64, {count})), dim, rank) * argument(extent, kInt64);
  return {.starts = scaled / argument(count, kInt64),
          .ends = (scaled + argument(extent + count - 1, kInt64)) / argument(count, kInt64),
          .size = (extent / count) + (extent % count == 0 ? 0 : 2)};
}

LongWindows LongWindows::gathered(const Variable& values, int dim, const WindowBounds& bounds) {
  const Size& count = bounds.starts.shape()[dim];
  const Variable offsets = along_dim(Variable(trace::iota(kInt64, {bounds.size})), dim + 1, values.rank() + 1);
  const auto by_window = [&](const Variable& bound) {
    Shape shape = bound.shape();
    shape.insert(shape.begin() + dim + 1, 1);
    return reshape(bound, shape);
  };
  const Variable index = by_window(bounds.starts) + (offsets * argument(bounds.step, kInt64));
  const Variable is_inside = (zero_like(index) <= index) & (index < by_window(bounds.ends));
  const Variable flat =
      reshape(only_where(is_inside, index), trace::with_extent(bounds.starts.shape(), dim, count * bounds.size));
  Shape shape = trace::with_extent(values.shape(), dim, count);
  shape.insert(shape.begin() + dim + 1, bounds.size);
  const Variable elements =
      gather(values, dim, expand(flat, trace::with_extent(values.shape(), dim, count * bounds.size)));
  return {.elements = reshape(elements, shape), .is_inside = is_inside};
}

LongWindows LongWindows::of(const Variable& values, int dim, const Axis& axis) {
  const auto [size, stride, dilation] = axis.window;
  const bool abut = axis.count_in(values.shape()[dim]) == 1 || stride == size;
  if (dilation == 1 && abut && axis.before == 0 && axis.after <= 0)
    return {.elements = in_runs(pad(values, dim, 0, axis.after, zero_like(values)), dim, size),
            .is_inside = Variable(trace::constant(kBool, 1))};
  return gathered(values, dim, regular_bounds(values.rank(), dim, values.shape()[dim], axis));
}

LongWindows::Choice LongWindows::choose(int dim) const {
  const trace::DimSet within = trace::only_dim(dim + 1);
  const Variable plain = select(is_inside, elements.detached(), runtime::identity_of(ScalarOp::max, elements.dtype()));
  const Variable best = reduce(ScalarOp::max, plain, within, true);
  const Variable offsets = offsets_in(elements, dim);
  // Each NaN ranks below zero, and a later one lower.
  const Variable ranks = select(is_nan(plain), -1 - offsets,
                                select(is_inside & (plain == best), offsets, ad::constant(kInt32, INT32_MAX)));
  const Variable first = reduce(ScalarOp::min, ranks, within, true);
  return {.maxima = best, .offsets = select(first < zero_like(first), -1 - first, first)};
}

Variable LongWindows::sums(int dim) const {
  return reduce(ScalarOp::add, only_where(is_inside, elements), trace::only_dim(dim + 1), false);
}

Variable LongWindows::maxima(int dim) const {
  const Choice choice = choose(dim);
  const Variable chosen = only_where(offsets_in(elements, dim) == choice.offsets, elements);
  const Variable model = reduce(ScalarOp::add, chosen, trace::only_dim(dim + 1), false);
  return ad::with_gradient_of(reshape(choice.maxima, model.shape()), model);
}

}  // namespace weft::ops
