#include "ops/convolve.hpp"

#include <cmath>
#include <numeric>
#include <vector>

#include "autograd/vjp.hpp"

namespace weft::runtime {
namespace {

using ad::ScalarOp;
using ad::Variable;
using trace::only_dim;
using trace::Shape;
using trace::Size;

constexpr int kChannels = 3;
constexpr ad::Vjp kConvolutionRule = ad::formula_rule("ConvolutionBackward0");

// [batch, windows down, windows across, taps down, taps across, channels]: a view of the padded images.
Variable patches_of(Variable images, const Convolution& form) {
  bool are_pixels = true;
  for (const int at : {1, 0}) {
    const Axis& axis = form.axes[at];
    images = framed(images, at + 1, axis.before, axis.sliding.extent_of(axis.count), zero_like(images));
    are_pixels = are_pixels && axis.sliding.taps == 1 && images.shape()[at + 1] == axis.count;
  }
  const Shape& shape = images.shape();
  if (are_pixels) return reshape(images, {shape[0], shape[1], shape[2], 1, 1, shape[kChannels]});
  return permute(windows(windows(images, 1, form.axes[0].sliding), 3, form.axes[1].sliding), {0, 1, 3, 2, 4, 5});
}

// The first three dims as rows, and the rest as columns.
Variable as_matrix(const Variable& value) {
  const trace::ShapeRef shape = value.shape();
  return reshape(value, {trace::numel(shape.slice(0, kChannels)), trace::numel(shape.slice(kChannels))});
}

Size channels_in_group(const Variable& value, int64_t groups) { return value.shape()[kChannels].constant() / groups; }

// Calls `each` on each group's channels of `a` and `b`, and joins the channels of the results.
template <class Each>
Variable by_group(const Variable& a, const Variable& b, int64_t groups, const Each& each) {
  if (groups == 1) return each(a, b);
  const auto group_of = [&](const Variable& value, int64_t group) {
    const Size width = channels_in_group(value, groups);
    return piece(value, {.dim = kChannels, .start = width * group, .length = width});
  };
  std::vector<Variable> results;
  results.reserve(groups);
  for (int64_t group = 0; group < groups; ++group) results.push_back(each(group_of(a, group), group_of(b, group)));
  return cat(results, kChannels);
}

// Groups so narrow, as those of a depthwise convolution are, would leave a product's vectors empty. They are
// multiplied pointwise instead, over [batch, down, across, tap down, tap across, group, input, output].
class NarrowGroups {
 public:
  NarrowGroups(const Shape& filters, int64_t groups)
      : groups_(groups), inputs_(filters[2].constant()), outputs_(filters[kChannels].constant() / groups) {}

  bool are_narrow() const { return groups_ > 1 && inputs_ * outputs_ <= kMostPairs; }

  Variable outputs(const Variable& patches, const Variable& filters) const {
    const Shape& shape = patches.shape();
    const Variable apart = reshape(filters, {shape[3], shape[4], inputs_, groups_, outputs_});
    const Variable terms = spread(patches) * permute(apart, {0, 1, 3, 2, 4});
    return reshape(reduce(ScalarOp::add, terms, only_dim(3) | only_dim(4) | only_dim(6), false),
                   {shape[0], shape[1], shape[2], groups_ * outputs_});
  }

  Variable filters(const Variable& patches, const Variable& outputs) const {
    const Shape& shape = patches.shape();
    const Variable terms =
        spread(patches) * reshape(outputs, {shape[0], shape[1], shape[2], 1, 1, groups_, 1, outputs_});
    return reshape(permute(reduce(ScalarOp::add, terms, trace::all_dims(3), false), {0, 1, 3, 2, 4}),
                   {shape[3], shape[4], inputs_, groups_ * outputs_});
  }

 private:
  static constexpr int64_t kMostPairs = 4;

  Variable spread(const Variable& patches) const {
    const Shape& shape = patches.shape();
    return reshape(patches, {shape[0], shape[1], shape[2], shape[3], shape[4], groups_, inputs_, 1});
  }

  int64_t groups_;
  int64_t inputs_;
  int64_t outputs_;
};

Variable outputs_of(const Variable& images, const Variable& filters, const Convolution& form) {
  if (const NarrowGroups groups(filters.shape(), form.groups); groups.are_narrow())
    return groups.outputs(patches_of(images, form), filters);
  return by_group(images, filters, form.groups, [&](const Variable& own_images, const Variable& own_filters) {
    return reshape(matmul(as_matrix(patches_of(own_images, form)), as_matrix(own_filters)),
                   {images.shape()[0], form.axes[0].count, form.axes[1].count, own_filters.shape()[kChannels]});
  });
}

Variable filter_gradient(const Variable& images, const Variable& gradient, const Shape& shape,
                         const Convolution& form) {
  if (const NarrowGroups groups(shape, form.groups); groups.are_narrow())
    return groups.filters(patches_of(images, form), gradient);
  return by_group(images, gradient, form.groups, [&](const Variable& own_images, const Variable& own_gradient) {
    return reshape(matmul(transpose_matrices(as_matrix(patches_of(own_images, form))), as_matrix(own_gradient)),
                   trace::with_extent(shape, kChannels, own_gradient.shape()[kChannels]));
  });
}

// ---- The transpose ----

// The image's indices that leave one remainder, divided by the step, are met by every so many taps. So each such phase
// is a convolution of step 1, with those taps in reverse, and no zeros are put between the outputs.
struct Phase {
  trace::Range taps;
  Axis axis;
};

int64_t phase_count(const Axis& axis) { return axis.count == 1 ? 1 : axis.sliding.step; }
int64_t phase_length(const Axis& axis) { return (axis.extent + phase_count(axis) - 1) / phase_count(axis); }

Phase phase_of(const Axis& axis, int dim, int64_t remainder) {
  const int64_t step = phase_count(axis);
  const int64_t dilation = axis.sliding.dilation;
  const int64_t common = std::gcd(step, dilation);
  const int64_t period = step / common;
  const auto distance = [&](int64_t tap) { return remainder + axis.before - (tap * dilation); };
  int64_t first = 0;
  while (first < axis.sliding.taps && distance(first) % step != 0) ++first;
  const int64_t taps = (axis.sliding.taps - first + period - 1) / period;
  const trace::Sliding sliding{.taps = taps, .step = 1, .dilation = dilation / common};
  return {.taps = {.dim = dim, .start = first, .length = taps, .step = static_cast<int32_t>(-period)},
          .axis = {.sliding = sliding,
                   .before = sliding.span() - 1 - (distance(first) / step),
                   .count = phase_length(axis),
                   .extent = axis.count}};
}

Variable transposed_by_phases(const Variable& outputs, const Variable& filters, const Convolution& form) {
  const Shape& shape = filters.shape();
  const Size channels = shape[2] * form.groups;
  const Size group_outputs = channels_in_group(filters, form.groups);
  const Variable swapped =
      reshape(permute(reshape(filters, {shape[0], shape[1], shape[2], form.groups, group_outputs}), {0, 1, 4, 3, 2}),
              {shape[0], shape[1], group_outputs, channels});

  const int64_t phases = phase_count(form.axes[0]) * phase_count(form.axes[1]);
  ad::check_part_count("a transposed convolution", phases, "phases of its stride");
  const Variable zero = zero_like(outputs);
  std::vector<Variable> rows;
  for (int64_t row = 0; row < phase_count(form.axes[0]); ++row) {
    const Phase down = phase_of(form.axes[0], 0, row);
    std::vector<Variable> columns;
    for (int64_t column = 0; column < phase_count(form.axes[1]); ++column) {
      const Phase across = phase_of(form.axes[1], 1, column);
      const bool is_met = down.taps.length != 0 && across.taps.length != 0;
      columns.push_back(is_met ? convolve(outputs, piece(piece(swapped, down.taps), across.taps),
                                          {.axes = {down.axis, across.axis}, .groups = form.groups})
                               : expand(zero, {outputs.shape()[0], down.axis.count, across.axis.count, channels}));
    }
    rows.push_back(interleaved(columns, 2));
  }
  return framed(framed(interleaved(rows, 1), 1, 0, form.axes[0].extent, zero), 2, 0, form.axes[1].extent, zero);
}

// Each output times all the filters, and then the sum of the patches that overlap.
Variable transposed_by_folding(const Variable& outputs, const Variable& filters, const Convolution& form) {
  const Shape& from = outputs.shape();
  const Shape& shape = filters.shape();
  const Variable patches = reshape(matmul(as_matrix(outputs), transpose_matrices(as_matrix(filters))),
                                   {from[0], from[1], from[2], shape[0], shape[1], shape[2]});
  Variable images = permute(patches, {0, 1, 3, 2, 4, 5});
  for (const int at : {0, 1}) {
    const Axis& axis = form.axes[at];
    images = folded(images, at + 1, axis.sliding.step, axis.sliding.dilation);
    images = framed(images, at + 1, -axis.before, axis.extent, zero_like(images));
  }
  return images;
}

// Folding stores every patch, which costs nothing more where they do not overlap. Phases multiply by the padding, which
// is most of the work where there are few outputs. And with very few channels, their products' vectors are empty.
bool is_better_folded(const Convolution& form, int64_t channels) {
  constexpr double kMostWaste = 3;
  constexpr double kLanes = 16;
  double waste = std::ceil(static_cast<double>(channels) / kLanes) * kLanes / static_cast<double>(channels);
  bool overlap = false;
  for (const Axis& axis : form.axes) {
    waste *= static_cast<double>(phase_length(axis)) / static_cast<double>(axis.count);
    overlap = overlap || axis.sliding.span() > axis.sliding.step;
  }
  return form.groups == 1 && (!overlap || waste > kMostWaste);
}

}  // namespace

Variable convolve(const Variable& images, const Variable& filters, const Convolution& form) {
  const auto gradients = [form](const ad::VjpContext& at, std::bitset<3> is_needed) {
    ad::Gradients result;
    if (is_needed[0]) result[0] = convolve_transposed(at.gradient, at.saved[1], form);
    if (is_needed[1]) result[1] = filter_gradient(at.saved[0], at.gradient, at.saved[1].shape(), form);
    return result;
  };
  return with_formula(kConvolutionRule, outputs_of(images.detached(), filters.detached(), form), {images, filters},
                      gradients);
}

Variable convolve_transposed(const Variable& outputs, const Variable& filters, const Convolution& form) {
  const auto gradients = [form](const ad::VjpContext& at, std::bitset<3> is_needed) {
    ad::Gradients result;
    if (is_needed[0]) result[0] = convolve(at.gradient, at.saved[1], form);
    if (is_needed[1]) result[1] = filter_gradient(at.gradient, at.saved[0], at.saved[1].shape(), form);
    return result;
  };
  const auto transposed =
      is_better_folded(form, filters.shape()[2].constant()) ? transposed_by_folding : transposed_by_phases;
  return with_formula(kConvolutionRule, transposed(outputs.detached(), filters.detached(), form), {outputs, filters},
                      gradients);
}

}  // namespace weft::runtime
