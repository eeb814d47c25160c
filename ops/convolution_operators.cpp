#include "ops/convolution_operators.hpp"

#include <cmath>
#include <numeric>
#include <vector>

namespace weft::ops {
namespace {

using trace::only_dim;
using Geometry = ConvolutionGeometry;

constexpr int kChannels = 3;

// The first three dims as rows, and the rest as columns.
Variable as_matrix(const Variable& value) {
  const ShapeRef shape = value.shape();
  return reshape(value, {trace::numel(shape.slice(0, kChannels)), trace::numel(shape.slice(kChannels))});
}

// Explicit GEMM: the reshape materializes the im2col matrix. ops/kernels/ has the implicit GEMM, which does not.
Variable multiply_explicitly(const Variable& patches, bool is_transposed, const Variable& matrix) {
  return matmul(is_transposed ? transpose_matrices(as_matrix(patches)) : as_matrix(patches), matrix);
}

// Calls `each` on each group's channels of `a` and `b`, and joins the channels of the results.
template <class Each>
Variable by_group(const Variable& a, const Variable& b, int64_t groups, const Each& each) {
  if (groups == 1) return each(a, b);
  const auto group_of = [&](const Variable& value, int64_t group) {
    const int64_t width = value.shape()[kChannels].constant() / groups;
    return piece(value, {.dim = kChannels, .start = width * group, .length = width});
  };
  std::vector<Variable> results;
  results.reserve(groups);
  for (int64_t group = 0; group < groups; ++group) results.push_back(each(group_of(a, group), group_of(b, group)));
  return cat(results, kChannels);
}

// Groups with very few channels use a broadcast multiply and a sum instead of matmuls. This is the im2col view for
// that: [batch, down, across, kernel down, kernel across, group, input, 1], where the 1 broadcasts over the outputs.
Variable narrow_patches(const Variable& images, const Geometry& geometry) {
  const Variable patches = geometry.im2col(images);
  const Shape& shape = patches.shape();
  return reshape(patches, {shape[0], shape[1], shape[2], shape[3], shape[4], geometry.groups, geometry.in_channels, 1});
}

// ---- The transpose ----

// Polyphase (sub-pixel) decomposition. A phase is the set of image indices with the same remainder modulo the stride.
// Only some kernel offsets touch it: with stride 2 and 3 offsets, one phase gets offsets 0 and 2, and the other offset
// 1. So each phase is a stride-1 convolution with those offsets reversed, and no zeros are inserted between the
// outputs.
struct Phase {
  trace::Range offsets;
  Axis axis;
};

// How many more indices a phase has than there are windows.
int64_t phase_excess(const Axis& axis) {
  return floor_div(axis.extent_of(0) + axis.window.stride - 1, axis.window.stride).constant();
}

Phase phase_of(const Axis& axis, int dim, int64_t remainder) {
  const auto [size, stride, dilation] = axis.window;
  const int64_t common = std::gcd(stride, dilation);
  const int64_t period = stride / common;
  int64_t first = 0;
  int64_t distance = remainder + axis.before;
  for (; first < size && distance % stride != 0; ++first) distance -= dilation;
  const Window window{.size = (size - first + period - 1) / period, .stride = 1, .dilation = dilation / common};
  return {.offsets = {.dim = dim, .start = first, .length = window.size, .step = static_cast<int32_t>(-period)},
          .axis = {.window = window,
                   .before = window.span() - 1 - (distance / stride),
                   .after = phase_excess(axis) + (distance / stride)}};
}

Variable transposed_by_phases(const Variable& outputs, const Variable& filters, const Geometry& geometry) {
  const auto& [down, across] = geometry.axes;
  const Shape& shape = filters.shape();
  const int64_t channels = geometry.in_channels * geometry.groups;
  const Variable swapped =
      reshape(permute(reshape(filters, {shape[0], shape[1], shape[2], geometry.groups, geometry.out_channels}),
                      {0, 1, 4, 3, 2}),
              {shape[0], shape[1], geometry.out_channels, channels});

  const Variable zero = zero_like(outputs);
  const Shape& from = outputs.shape();
  const Shape phase_shape{from[0], from[1] + phase_excess(down), from[2] + phase_excess(across), channels};
  // The phases read slices of one padded array.
  std::array<int64_t, 2> before{};
  std::array<int64_t, 2> after{};
  Variable padded = outputs;
  for (const int at : {1, 0}) {
    for (int64_t remainder = 0; remainder < geometry.axes[at].window.stride; ++remainder) {
      const auto [offsets, axis] = phase_of(geometry.axes[at], at, remainder);
      if (offsets.length == 0) continue;
      before[at] = std::max(before[at], axis.before);
      after[at] = std::max(after[at], axis.after);
    }
    padded = pad(padded, at + 1, before[at], after[at], zero);
  }
  const auto cropped = [&](const Variable& source, int at, const Axis& axis) {
    return pad(source, at + 1, axis.before - before[at], axis.after - after[at], zero);
  };

  std::vector<Variable> rows;
  for (int64_t row = 0; row < down.window.stride; ++row) {
    const Phase vertical = phase_of(down, 0, row);
    std::vector<Variable> columns;
    for (int64_t column = 0; column < across.window.stride; ++column) {
      const Phase horizontal = phase_of(across, 1, column);
      const Geometry phase{.axes = {Axis{.window = vertical.axis.window}, Axis{.window = horizontal.axis.window}},
                           .groups = geometry.groups,
                           .in_channels = geometry.out_channels,
                           .out_channels = geometry.in_channels,
                           .is_stored_channels_first = geometry.is_stored_channels_first};
      const bool has_offsets = vertical.offsets.length != 0 && horizontal.offsets.length != 0;
      columns.push_back(has_offsets ? call<Convolution>({cropped(cropped(padded, 1, horizontal.axis), 0, vertical.axis),
                                                         piece(piece(swapped, vertical.offsets), horizontal.offsets)},
                                                        phase)
                                          .front()
                                    : expand(zero, phase_shape));
    }
    rows.push_back(interleaved(columns, 2));
  }
  Variable images = interleaved(rows, 1);
  for (int dim = 1; const Axis& axis : geometry.axes)
    images = pad(images, dim++, 0, axis.extent_of(-phase_excess(axis)).constant(), zero);
  return images;
}

// One matmul of the outputs with all the filters gives the patches, and col2im sums them where they overlap.
Variable transposed_by_col2im(const Variable& outputs, const Variable& filters, const Geometry& geometry) {
  const Shape& from = outputs.shape();
  const Shape& shape = filters.shape();
  const Variable patches = reshape(matmul(as_matrix(outputs), transpose_matrices(as_matrix(filters))),
                                   {from[0], from[1], from[2], shape[0], shape[1], shape[2]});
  Variable images = permute(patches, {0, 1, 3, 2, 4, 5});
  for (int dim = 1; const Axis& axis : geometry.axes) {
    images = pad(col2im(images, dim, axis.window), dim, -axis.before, -axis.after, zero_like(images));
    ++dim;
  }
  return images;
}

// col2im stores every patch, which is free only if the patches do not overlap. The polyphase form wastes work in two
// ways: on padding, which dominates when there are few outputs, and on unused vector lanes when there are few channels.
bool is_faster_by_col2im(const Geometry& geometry, ShapeRef outputs, const jit::Target& target) {
  const auto tile = static_cast<double>(target.convolution.channels_in_tile);
  const auto channels = static_cast<double>(geometry.in_channels);
  double waste = std::ceil(channels / tile) * tile / channels;
  bool overlap = false;
  for (int dim = 1; const Axis& axis : geometry.axes) {
    const auto count = static_cast<double>(positive_hint(outputs[dim++]));
    waste *= (count + static_cast<double>(phase_excess(axis))) / count;
    overlap = overlap || axis.window.span() > axis.window.stride;
  }
  return geometry.groups == 1 && (!overlap || waste > target.convolution.most_waste_in_phases);
}

template <class Op>
Variable call_if(bool is_needed, const Variable& a, const Variable& b, const Geometry& geometry) {
  return is_needed ? call<Op>({a, b}, geometry).front() : Variable();
}

}  // namespace

bool Geometry::is_pointwise() const {
  return std::ranges::all_of(axes, [](const Axis& axis) { return axis.window.size == 1 && axis.window.stride == 1; });
}

bool Geometry::has_narrow_groups(const jit::Target& target) const {
  return groups > 1 && in_channels * out_channels <= target.convolution.most_pairs_in_narrow_group;
}

Variable Geometry::padded(const Variable& images) const {
  const Variable zero = zero_like(images);
  return pad(pad(images, 2, axes[1].before, axes[1].after, zero), 1, axes[0].before, axes[0].after, zero);
}

Variable Geometry::im2col(const Variable& images) const {
  const Variable whole = padded(images);
  const Shape& shape = whole.shape();
  if (is_pointwise()) return reshape(whole, {shape[0], shape[1], shape[2], 1, 1, shape[kChannels]});
  return permute(Variable(unfold(unfold(whole.value, 1, axes[0].window), 3, axes[1].window)), {0, 1, 3, 2, 4, 5});
}

Variable Geometry::outputs_by(const Multiply& multiply, const Variable& images, const Variable& filters) const {
  return by_group(images, filters, groups, [&](const Variable& own_images, const Variable& own_filters) {
    const Variable patches = im2col(own_images);
    const Shape& shape = patches.shape();
    return reshape(multiply(patches, false, as_matrix(own_filters)), {shape[0], shape[1], shape[2], out_channels});
  });
}

Variable Geometry::filters_by(const Multiply& multiply, const Variable& images, const Variable& gradient) const {
  return by_group(images, gradient, groups, [&](const Variable& own_images, const Variable& own_gradient) {
    return reshape(multiply(im2col(own_images), true, as_matrix(own_gradient)),
                   trace::with_extent(filters_shape(), kChannels, out_channels));
  });
}

Attributes ConvolutionOperator::attributes() const {
  Attributes attributes = attributes_of(geometry_.axes);
  attributes.push_back({"groups", geometry_.groups});
  attributes.push_back({"group_channels", geometry_.in_channels, geometry_.out_channels});
  attributes.push_back({"stored_channels_first", geometry_.is_stored_channels_first});
  return attributes;
}

// ---- Convolution ----

ValueTypes Convolution::shape_rule(const ShapeRule& rule) const {
  rule.same(rule.shape(1), geometry().filters_shape());
  const Shape shape = windowed_shape(rule, rule.shape(0), 1, geometry().axes);
  return {{.dtype = rule.type(0).dtype, .shape = trace::with_extent(shape, kChannels, rule.shape(1)[kChannels])}};
}

Variables Convolution::decompose(const Call& call) const {
  const Geometry& own = geometry();
  if (!own.has_narrow_groups(call.target())) return {own.outputs_by(multiply_explicitly, call[0], call[1])};
  const Variable patches = narrow_patches(call[0], own);
  const Shape& shape = patches.shape();
  const Variable filters =
      permute(reshape(call[1], {shape[3], shape[4], own.in_channels, own.groups, own.out_channels}), {0, 1, 3, 2, 4});
  return {reshape(reduce(ScalarOp::add, patches * filters, only_dim(3) | only_dim(4) | only_dim(6), false),
                  {shape[0], shape[1], shape[2], own.groups * own.out_channels})};
}

ad::Gradients Convolution::vjp(const ad::VjpContext& context) const {
  return {call_if<TransposedConvolution>(context.is_needed[0], context.gradient, context.saved[1], geometry()),
          call_if<FilterGradient>(context.is_needed[1], context.saved[0], context.gradient, geometry())};
}

// ---- TransposedConvolution ----

ValueTypes TransposedConvolution::shape_rule(const ShapeRule& rule) const {
  const Geometry& own = geometry();
  const ShapeRef outputs = rule.shape(0);
  rule.same(rule.shape(1), own.filters_shape());
  return {{.dtype = rule.type(0).dtype,
           .shape = {outputs[0], own.axes[0].extent_of(outputs[1]), own.axes[1].extent_of(outputs[2]),
                     own.groups * own.in_channels}}};
}

Variables TransposedConvolution::decompose(const Call& call) const {
  const bool by_col2im = is_faster_by_col2im(geometry(), call[0].shape(), call.target());
  return {(by_col2im ? transposed_by_col2im : transposed_by_phases)(call[0], call[1], geometry())};
}

ad::Gradients TransposedConvolution::vjp(const ad::VjpContext& context) const {
  return {call_if<Convolution>(context.is_needed[0], context.gradient, context.saved[1], geometry()),
          call_if<FilterGradient>(context.is_needed[1], context.gradient, context.saved[0], geometry())};
}

// ---- FilterGradient ----

ValueTypes FilterGradient::shape_rule(const ShapeRule& rule) const {
  const Geometry& own = geometry();
  const ShapeRef outputs = rule.shape(1);
  rule.same(rule.shape(0), {outputs[0], own.axes[0].extent_of(outputs[1]), own.axes[1].extent_of(outputs[2]),
                            own.groups * own.in_channels});
  return {{.dtype = rule.type(0).dtype, .shape = own.filters_shape()}};
}

Variables FilterGradient::decompose(const Call& call) const {
  const Geometry& own = geometry();
  if (!own.has_narrow_groups(call.target())) return {own.filters_by(multiply_explicitly, call[0], call[1])};
  const Shape& shape = call[1].shape();
  const Variable terms = narrow_patches(call[0], own) *
                         reshape(call[1], {shape[0], shape[1], shape[2], 1, 1, own.groups, 1, own.out_channels});
  return {
      reshape(permute(reduce(ScalarOp::add, terms, trace::all_dims(3), false), {0, 1, 3, 2, 4}), own.filters_shape())};
}

ad::Gradients FilterGradient::vjp(const ad::VjpContext& context) const {
  return {call_if<TransposedConvolution>(context.is_needed[0], context.saved[1], context.gradient, geometry()),
          call_if<Convolution>(context.is_needed[1], context.saved[0], context.gradient, geometry())};
}

}  // namespace weft::ops
