// Interpolation, one dim at a time. Each output is a weighted sum of a few inputs, which the host picks.
#include <cmath>

#include "weft/core.hpp"
#include "weft/nn/resize.hpp"

namespace weft::nn::functional {
namespace {

template <class... Choices>
bool is_one_of(const InterpolateFuncOptions::mode_t& mode) {
  return (std::holds_alternative<Choices>(mode) || ...);
}

// One dim's change of size.
struct Resampling {
  int64_t dim = 0;
  int64_t from = 0;
  int64_t to = 0;
  double step = 1;  // In the input, from one output to the next.
};

template <class T>
Tensor beside(const Tensor& input, const std::vector<T>& list) {
  return from_bytes(std::as_bytes(std::span(list)), std::ssize(list), input.options().dtype(dtype_of<T>()));
}

Tensor nearest(const Tensor& input, const Resampling& axis, bool is_exact) {
  const int64_t repeats = axis.to / axis.from;
  // As in PyTorch, a size that stays or doubles takes no notice of a factor's fraction.
  const bool is_even = axis.step == 1 / static_cast<double>(repeats) || (repeats <= 2 && !is_exact);
  if (axis.to % axis.from == 0 && is_even) return input.repeat_interleave(repeats, axis.dim);
  std::vector<int64_t> places(axis.to);
  for (int64_t i = 0; i < axis.to; ++i) {
    // In float32, so that a place on a boundary goes the way that it does in PyTorch.
    const float place = (static_cast<float>(i) + (is_exact ? 0.5F : 0)) * static_cast<float>(axis.step);
    places[i] = std::min(static_cast<int64_t>(place), axis.from - 1);
  }
  return input.index_select(axis.dim, beside(input, places));
}

// Keys's cubic kernel, with a = -0.75.
double cubic_weight(double distance) {
  constexpr double kA = -0.75;
  if (distance <= 1) return ((((kA + 2) * distance) - (kA + 3)) * distance * distance) + 1;
  return kA * (distance - 1) * (distance - 2) * (distance - 2);
}

double source_place(const Resampling& axis, int64_t output, bool align_corners) {
  const auto index = static_cast<double>(output);
  if (!align_corners) return ((index + 0.5) * axis.step) - 0.5;
  return axis.to == 1 ? 0 : index * static_cast<double>(axis.from - 1) / static_cast<double>(axis.to - 1);
}

Tensor weighted(const Tensor& input, const Resampling& axis, bool is_cubic, bool align_corners) {
  if (axis.to == axis.from && !is_cubic) return input.clone();
  std::vector<int64_t> lined_up(input.dim() - axis.dim, 1);
  lined_up.front() = axis.to;
  const int reach = is_cubic ? 2 : 1;
  Tensor sum;
  for (int tap = 1 - reach; tap <= reach; ++tap) {
    std::vector<int64_t> places(axis.to);
    std::vector<double> weights(axis.to);
    for (int64_t i = 0; i < axis.to; ++i) {
      const double centre = source_place(axis, i, align_corners);
      const double place = std::floor(centre) + tap;
      const double distance = std::abs(place - centre);
      places[i] = std::clamp<int64_t>(static_cast<int64_t>(place), 0, axis.from - 1);
      weights[i] = is_cubic ? cubic_weight(distance) : 1 - distance;
    }
    const Tensor term =
        input.index_select(axis.dim, beside(input, places)) * beside(input, weights).to(input.dtype()).view(lined_up);
    sum = sum.defined() ? sum + term : term;
  }
  return sum;
}

Tensor averaged(const Tensor& input, const Resampling& axis) {
  const Tensor lines = input.movedim(axis.dim, -1);
  const Tensor means = adaptive_avg_pool1d(lines.flatten(0, -2).unsqueeze(1), axis.to);
  std::vector<int64_t> shape = lines.sizes().vec();
  shape.back() = axis.to;
  return means.reshape(shape).movedim(-1, axis.dim).contiguous();
}

void check_options(const Tensor& input, const InterpolateFuncOptions& options) {
  const int64_t axes = input.dim() - 2;
  const auto& mode = options.mode();
  WEFT_CHECK(axes >= 1 && axes <= 3, "interpolate: the input must have 3, 4 or 5 dims, but its shape is ",
             input.sizes());
  WEFT_CHECK(options.size().has_value() != options.scale_factor().has_value(),
             "interpolate: give either size or scale_factor");
  const size_t given = options.size() ? options.size()->size() : options.scale_factor()->size();
  WEFT_CHECK(std::cmp_equal(given, axes), "interpolate: shape ", input.sizes(), " needs ", axes,
             " sizes or factors, but got ", given);
  WEFT_CHECK(!options.antialias(), "interpolate: antialias is not supported");
  if (is_one_of<enumtype::kNearest, enumtype::kNearestExact, enumtype::kArea>(mode)) {
    WEFT_CHECK(!options.align_corners(), "interpolate: align_corners is for the linear and cubic modes");
    return;
  }
  const bool suits = (axes == 1 && is_one_of<enumtype::kLinear>(mode)) ||
                     (axes == 2 && is_one_of<enumtype::kBilinear, enumtype::kBicubic>(mode)) ||
                     (axes == 3 && is_one_of<enumtype::kTrilinear>(mode));
  WEFT_CHECK(suits, "interpolate: this mode is not for an input of ", input.dim(), " dims");
  WEFT_CHECK(input.is_floating_point(), "interpolate: this mode needs a floating dtype, but got ",
             dtype_name(input.dtype()));
}

Resampling resampling_of(const Tensor& input, int64_t dim, const InterpolateFuncOptions& options) {
  const auto from = static_cast<double>(input.size(dim));
  const double factor = options.scale_factor() ? options.scale_factor()->at(dim - 2) : 0;
  const double to = options.size() ? static_cast<double>(options.size()->at(dim - 2)) : std::floor(from * factor);
  WEFT_CHECK(from > 0 && to >= 1 && to <= INT32_MAX, "interpolate: a dim of size ", from, " cannot become one of ", to);
  const bool keeps_factor = options.scale_factor() && options.recompute_scale_factor() != true;
  return {.dim = dim,
          .from = input.size(dim),
          .to = static_cast<int64_t>(to),
          .step = keeps_factor ? 1 / factor : from / to};
}

}  // namespace

Tensor interpolate(const Tensor& input, const InterpolateFuncOptions& options) {
  check_options(input, options);
  const auto& mode = options.mode();
  Tensor result = input.is_floating_point() ? input.to(promoteTypes(input.dtype(), kFloat32)) : input;
  for (int64_t dim = input.dim() - 1; dim >= 2; --dim) {
    const Resampling axis = resampling_of(input, dim, options);
    if (is_one_of<enumtype::kArea>(mode)) {
      result = averaged(result, axis);
    } else if (is_one_of<enumtype::kNearest, enumtype::kNearestExact>(mode)) {
      result = nearest(result, axis, is_one_of<enumtype::kNearestExact>(mode));
    } else {
      result = weighted(result, axis, is_one_of<enumtype::kBicubic>(mode), options.align_corners().value_or(false));
    }
  }
  return result.to(input.dtype());
}

}  // namespace weft::nn::functional
