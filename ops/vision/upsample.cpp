// The upsample_* ops, which are the modes of resample() by name.
#include <cmath>

#include "ops/native.hpp"
#include "weft/ops/resizing.hpp"

namespace weft {
namespace {

using detail::Filter;

void check_axes(const char* op, const Tensor& input, size_t axes, size_t given) {
  WEFT_CHECK(std::cmp_equal(input.dim(), axes + 2), op, ": the input must have ", axes + 2, " dims, but its shape is ",
             input.sizes());
  WEFT_CHECK(given == axes, op, ": needs ", axes, " sizes or factors, but got ", given);
}

Tensor upsample(const char* op, const Tensor& input, IntArrayRef sizes, ArrayRef<optional<double>> scales,
                Filter filter, bool align_corners) {
  check_axes(op, input, scales.size(), sizes.size());
  if (filter != Filter::nearest && (input.dtype() != kUInt8 || sizes.size() != 2))
    runtime::check_floating(op, input.dtype());
  std::vector<detail::Resampling> axes;
  for (int64_t axis = std::ssize(sizes) - 1; axis >= 0; --axis) {
    const int64_t from = input.size(2 + axis);
    const int64_t to = sizes[axis];
    WEFT_CHECK(from > 0 && to > 0 && to <= INT32_MAX, op, ": a dim of size ", from, " cannot become one of ", to);
    const double scale = scales[axis].value_or(0);
    axes.push_back({.dim = 2 + axis,
                    .from = from,
                    .to = to,
                    .step = scale > 0 ? 1 / scale : static_cast<double>(from) / static_cast<double>(to)});
  }
  return detail::resample(input, axes, filter, align_corners);
}

Tensor upsample_by_either(const char* op, size_t axes, const Tensor& input, OptionalIntArrayRef output_size,
                          OptionalArrayRef<double> factors, Filter filter, bool align_corners) {
  WEFT_CHECK(output_size.has_value() != factors.has_value(), op, ": give either output_size or scale_factors");
  std::vector<optional<double>> scales(axes);
  if (output_size) return upsample(op, input, *output_size, scales, filter, align_corners);
  check_axes(op, input, axes, factors.size());
  Ints sizes;
  for (int64_t axis = 0; axis < std::ssize(factors); ++axis) {
    const double size = std::floor(static_cast<double>(input.size(2 + axis)) * factors[axis]);
    WEFT_CHECK(size >= 1 && size <= INT32_MAX, op, ": a factor of ", factors[axis], " does not suit shape ",
               input.sizes());
    sizes.push_back(static_cast<int64_t>(size));
    scales[axis] = factors[axis];
  }
  return upsample(op, input, sizes, scales, filter, align_corners);
}

}  // namespace

Tensor native::upsample_nearest1d(const Tensor& input, IntArrayRef output_size, optional<double> scale) {
  return upsample("upsample_nearest1d", input, output_size, {scale}, Filter::nearest, false);
}

Tensor native::upsample_nearest1d(const Tensor& input, OptionalIntArrayRef output_size,
                                  OptionalArrayRef<double> scale_factors) {
  return upsample_by_either("upsample_nearest1d", 1, input, output_size, scale_factors, Filter::nearest, false);
}

Tensor native::upsample_nearest2d(const Tensor& input, IntArrayRef output_size, optional<double> scale_h,
                                  optional<double> scale_w) {
  return upsample("upsample_nearest2d", input, output_size, {scale_h, scale_w}, Filter::nearest, false);
}

Tensor native::upsample_nearest2d(const Tensor& input, OptionalIntArrayRef output_size,
                                  OptionalArrayRef<double> scale_factors) {
  return upsample_by_either("upsample_nearest2d", 2, input, output_size, scale_factors, Filter::nearest, false);
}

Tensor native::upsample_nearest3d(const Tensor& input, IntArrayRef output_size, optional<double> scale_d,
                                  optional<double> scale_h, optional<double> scale_w) {
  return upsample("upsample_nearest3d", input, output_size, {scale_d, scale_h, scale_w}, Filter::nearest, false);
}

Tensor native::upsample_nearest3d(const Tensor& input, OptionalIntArrayRef output_size,
                                  OptionalArrayRef<double> scale_factors) {
  return upsample_by_either("upsample_nearest3d", 3, input, output_size, scale_factors, Filter::nearest, false);
}

Tensor native::upsample_linear1d(const Tensor& input, IntArrayRef output_size, bool align_corners,
                                 optional<double> scale) {
  return upsample("upsample_linear1d", input, output_size, {scale}, Filter::linear, align_corners);
}

Tensor native::upsample_linear1d(const Tensor& input, OptionalIntArrayRef output_size, bool align_corners,
                                 OptionalArrayRef<double> scale_factors) {
  return upsample_by_either("upsample_linear1d", 1, input, output_size, scale_factors, Filter::linear, align_corners);
}

Tensor native::upsample_bilinear2d(const Tensor& input, IntArrayRef output_size, bool align_corners,
                                   optional<double> scale_h, optional<double> scale_w) {
  return upsample("upsample_bilinear2d", input, output_size, {scale_h, scale_w}, Filter::linear, align_corners);
}

Tensor native::upsample_bilinear2d(const Tensor& input, OptionalIntArrayRef output_size, bool align_corners,
                                   OptionalArrayRef<double> scale_factors) {
  return upsample_by_either("upsample_bilinear2d", 2, input, output_size, scale_factors, Filter::linear, align_corners);
}

Tensor native::upsample_trilinear3d(const Tensor& input, IntArrayRef output_size, bool align_corners,
                                    optional<double> scale_d, optional<double> scale_h, optional<double> scale_w) {
  return upsample("upsample_trilinear3d", input, output_size, {scale_d, scale_h, scale_w}, Filter::linear,
                  align_corners);
}

Tensor native::upsample_trilinear3d(const Tensor& input, OptionalIntArrayRef output_size, bool align_corners,
                                    OptionalArrayRef<double> scale_factors) {
  return upsample_by_either("upsample_trilinear3d", 3, input, output_size, scale_factors, Filter::linear,
                            align_corners);
}

Tensor native::upsample_bicubic2d(const Tensor& input, IntArrayRef output_size, bool align_corners,
                                  optional<double> scale_h, optional<double> scale_w) {
  return upsample("upsample_bicubic2d", input, output_size, {scale_h, scale_w}, Filter::cubic, align_corners);
}

Tensor native::upsample_bicubic2d(const Tensor& input, OptionalIntArrayRef output_size, bool align_corners,
                                  OptionalArrayRef<double> scale_factors) {
  return upsample_by_either("upsample_bicubic2d", 2, input, output_size, scale_factors, Filter::cubic, align_corners);
}

}  // namespace weft
