// The options of interpolate() and pad().
#include "weft/nn/resize.hpp"

#include <cmath>

namespace weft::nn::functional {
namespace {

using weft::detail::Filter;
using weft::detail::Resampling;

template <class... Choices>
bool is_one_of(const InterpolateFuncOptions::mode_t& mode) {
  return (std::holds_alternative<Choices>(mode) || ...);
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
  WEFT_CHECK((!options.antialias() || is_one_of<enumtype::kBilinear, enumtype::kBicubic>(mode)),
             "interpolate: antialias is for the bilinear and bicubic modes");
  if (is_one_of<enumtype::kNearest, enumtype::kNearestExact, enumtype::kArea>(mode)) {
    WEFT_CHECK(!options.align_corners(), "interpolate: align_corners is for the linear and cubic modes");
    return;
  }
  const bool suits = (axes == 1 && is_one_of<enumtype::kLinear>(mode)) ||
                     (axes == 2 && is_one_of<enumtype::kBilinear, enumtype::kBicubic>(mode)) ||
                     (axes == 3 && is_one_of<enumtype::kTrilinear>(mode));
  WEFT_CHECK(suits, "interpolate: this mode is not for an input of ", input.dim(), " dims");
  WEFT_CHECK(input.is_floating_point() || (axes == 2 && input.dtype() == kUInt8),
             "interpolate: this mode needs floats, or an image of uint8, but got ", dtype_name(input.dtype()));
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

Filter filter_of(const InterpolateFuncOptions& options) {
  const InterpolateFuncOptions::mode_t& mode = options.mode();
  if (options.antialias()) return is_one_of<enumtype::kBicubic>(mode) ? Filter::smooth_cubic : Filter::smooth_linear;
  if (is_one_of<enumtype::kNearest>(mode)) return Filter::nearest;
  if (is_one_of<enumtype::kNearestExact>(mode)) return Filter::nearest_exact;
  if (is_one_of<enumtype::kArea>(mode)) return Filter::area;
  return is_one_of<enumtype::kBicubic>(mode) ? Filter::cubic : Filter::linear;
}

}  // namespace

Tensor interpolate(const Tensor& input, const InterpolateFuncOptions& options) {
  check_options(input, options);
  std::vector<Resampling> axes;
  for (int64_t dim = input.dim() - 1; dim >= 2; --dim) axes.push_back(resampling_of(input, dim, options));
  return resample(input, axes, filter_of(options), options.align_corners().value_or(false));
}

Tensor pad(const Tensor& input, const PadFuncOptions& options) {
  const PadFuncOptions::mode_t& mode = options.mode();
  const char* name = "constant";
  if (std::holds_alternative<enumtype::kReflect>(mode)) name = "reflect";
  if (std::holds_alternative<enumtype::kReplicate>(mode)) name = "replicate";
  if (std::holds_alternative<enumtype::kCircular>(mode)) name = "circular";
  return weft::pad(input, options.pad(), name, options.value());
}

}  // namespace weft::nn::functional
