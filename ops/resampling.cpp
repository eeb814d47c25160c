// Resampling, one dim at a time. Each output is a weighted sum of a few inputs, which the host picks.
#include <cmath>
#include <numeric>

#include "autograd/vjp.hpp"
#include "ops/autocast.hpp"
#include "runtime/tensor/arguments.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/operators.hpp"
#include "weft/ops/pooling.hpp"
#include "weft/ops/resizing.hpp"

namespace weft::detail {
namespace {

template <class T>
Tensor list_beside(const Tensor& input, const std::vector<T>& list) {
  return from_bytes(std::as_bytes(std::span(list)), std::ssize(list), input.options().dtype(dtype_of<T>()));
}

Tensor nearest(const Tensor& input, const Resampling& axis, bool is_exact) {
  const int64_t repeats = axis.to / axis.from;
  // As in PyTorch, a size that stays or doubles takes no notice of a factor's fraction.
  const bool is_even = axis.step == 1 / static_cast<double>(repeats) || (repeats <= 2 && !is_exact);
  if (axis.to % axis.from == 0 && is_even) return input.repeat_interleave(repeats, axis.dim);
  std::vector<int64_t> positions(axis.to);
  for (int64_t i = 0; i < axis.to; ++i) {
    // In float32, so that a coordinate on a boundary rounds as it does in PyTorch.
    const float position = (static_cast<float>(i) + (is_exact ? 0.5F : 0)) * static_cast<float>(axis.step);
    positions[i] = std::min(static_cast<int64_t>(position), axis.from - 1);
  }
  return input.index_select(axis.dim, list_beside(input, positions));
}

// Keys's cubic kernel.
double cubic_weight(double distance, double a) {
  if (distance <= 1) return ((((a + 2) * distance) - (a + 3)) * distance * distance) + 1;
  return a * (distance - 1) * (distance - 2) * (distance - 2);
}

double source_coordinate(const Resampling& axis, int64_t output, bool align_corners) {
  const auto index = static_cast<double>(output);
  if (!align_corners) return ((index + 0.5) * axis.step) - 0.5;
  return axis.to == 1 ? 0 : index * static_cast<double>(axis.from - 1) / static_cast<double>(axis.to - 1);
}

Tensor filtered(const Tensor& input, const Resampling& axis, bool is_cubic, bool align_corners) {
  if (axis.to == axis.from && !is_cubic) return input.clone();
  std::vector<int64_t> lined_up(input.dim() - axis.dim, 1);
  lined_up.front() = axis.to;
  const int radius = is_cubic ? 2 : 1;
  Tensor sum;
  for (int offset = 1 - radius; offset <= radius; ++offset) {
    std::vector<int64_t> positions(axis.to);
    std::vector<double> weights(axis.to);
    for (int64_t i = 0; i < axis.to; ++i) {
      const double centre = source_coordinate(axis, i, align_corners);
      const double position = std::floor(centre) + offset;
      const double distance = std::abs(position - centre);
      positions[i] = std::clamp<int64_t>(static_cast<int64_t>(position), 0, axis.from - 1);
      weights[i] = is_cubic ? cubic_weight(distance, -0.75) : 1 - distance;
    }
    const Tensor term = input.index_select(axis.dim, list_beside(input, positions)) *
                        list_beside(input, weights).to(input.dtype()).view(lined_up);
    sum = sum.defined() ? sum + term : term;
  }
  return sum;
}

// As Pillow resizes: the filter is stretched by the step, cut at the edges, and scaled to a sum of 1.
Tensor smoothed(const Tensor& input, const Resampling& axis, bool is_cubic, bool align_corners) {
  if (axis.to == axis.from) return input.clone();
  const double step = align_corners ? source_coordinate(axis, 1, align_corners) : axis.step;
  const double stretch = std::max(step, 1.0);
  const double radius = is_cubic ? 2 : 1;
  const auto taps = std::min(static_cast<int64_t>(std::ceil(2 * radius * stretch)) + 1, axis.from);
  std::vector<int64_t> positions;
  std::vector<double> weights;
  for (int64_t i = 0; i < axis.to; ++i) {
    const double centre = step * (static_cast<double>(i) + 0.5);
    const int64_t first = std::clamp<int64_t>(std::llround(centre - (radius * stretch)), 0, axis.from - 1);
    for (int64_t position = first; position < first + taps; ++position) {
      const double distance = std::abs(static_cast<double>(position) + 0.5 - centre) / stretch;
      const bool counts = position < axis.from && distance < radius;
      positions.push_back(counts ? position : first);
      const double weight = is_cubic ? cubic_weight(distance, -0.5) : 1 - distance;
      weights.push_back(counts ? weight : 0);
    }
    const std::span own(weights.end() - taps, weights.end());
    const double total = std::reduce(own.begin(), own.end());
    for (double& weight : own) weight = total == 0 ? 0 : weight / total;
  }
  std::vector<int64_t> lined_up(input.dim() - axis.dim + 1, 1);
  lined_up[0] = axis.to;
  lined_up[1] = taps;
  return (input.index_select(axis.dim, list_beside(input, positions)).unflatten(axis.dim, {axis.to, taps}) *
          list_beside(input, weights).to(input.dtype()).view(lined_up))
      .sum(axis.dim + 1);
}

Tensor averaged(const Tensor& input, const Resampling& axis) {
  const Tensor lines = input.movedim(axis.dim, -1);
  const Tensor means = adaptive_avg_pool1d(lines.flatten(0, -2).unsqueeze(1), axis.to);
  std::vector<int64_t> shape = lines.sizes().vec();
  shape.back() = axis.to;
  return means.reshape(shape).movedim(-1, axis.dim);
}

}  // namespace

Tensor resample(const Tensor& input, ArrayRef<Resampling> axes, Filter filter, bool align_corners) {
  WEFT_AUTOCAST(Tensor, "interpolate", resample, input, axes, filter, align_corners)
  const bool only_picks = filter == Filter::nearest || filter == Filter::nearest_exact;
  const runtime::Variable source = runtime::read(input);
  const bool is_widened = input.is_floating_point() || (!only_picks && filter != Filter::area);
  Tensor result = runtime::wrap(is_widened ? cast(source, promoteTypes(input.dtype(), kFloat32)) : source);
  for (const Resampling& axis : axes) {
    if (only_picks) {
      result = nearest(result, axis, filter == Filter::nearest_exact);
    } else if (filter == Filter::area) {
      result = averaged(result, axis);
    } else {
      result = filter >= Filter::smooth_linear ? smoothed(result, axis, filter == Filter::smooth_cubic, align_corners)
                                               : filtered(result, axis, filter == Filter::cubic, align_corners);
      // As in PyTorch, bytes are rounded after each dim, with halves going up.
      if (input.dtype() == kUInt8) result = (result + 0.5).floor().clamp(0, UINT8_MAX);
    }
  }
  const runtime::Variable elements = cast(runtime::read(result), input.dtype());
  keep_saved_constants(elements, source);
  return runtime::TensorImpl::make(elements, runtime::suggested_order(input));
}

}  // namespace weft::detail
