// Layers that change a tensor's shape, and learn nothing: padding, interpolation and flattening.
#pragma once

#include "weft/nn/layer.hpp"
#include "weft/ops/resizing.hpp"

namespace weft::nn {
namespace functional {

struct PadFuncOptions {
  using mode_t = std::variant<enumtype::kConstant, enumtype::kReflect, enumtype::kReplicate, enumtype::kCircular>;

  PadFuncOptions(std::vector<int64_t> pad) : pad_(std::move(pad)) {}

  /// The widths before and after the last dim, then those of the dim before it, and so on. A negative one cuts.
  WEFT_ARG(std::vector<int64_t>, pad);
  WEFT_ARG(mode_t, mode) = kConstant;
  WEFT_ARG(double, value) = 0;
};

struct InterpolateFuncOptions {
  using mode_t = std::variant<enumtype::kNearest, enumtype::kLinear, enumtype::kBilinear, enumtype::kBicubic,
                              enumtype::kTrilinear, enumtype::kArea, enumtype::kNearestExact>;

  /// One of these two is given, with a number for each dim after the channels.
  WEFT_ARG(optional<std::vector<int64_t>>, size);
  WEFT_ARG(optional<std::vector<double>>, scale_factor);
  WEFT_ARG(mode_t, mode) = kNearest;
  /// Whether the first and last elements keep their places. It is for the linear and cubic modes.
  WEFT_ARG(optional<bool>, align_corners);
  /// Whether to sample by the ratio of the sizes, rather than by `scale_factor` itself.
  WEFT_ARG(optional<bool>, recompute_scale_factor);
  /// It must be false.
  WEFT_ARG(bool, antialias) = false;
};

Tensor pad(const Tensor& input, const PadFuncOptions& options);
/// Resamples the one, two or three last dims of [N, C, ...].
Tensor interpolate(const Tensor& input, const InterpolateFuncOptions& options = {});

std::string describe(const InterpolateFuncOptions& options);

}  // namespace functional

using UpsampleOptions = functional::InterpolateFuncOptions;

struct FlattenOptions {
  WEFT_ARG(int64_t, start_dim) = 1;
  WEFT_ARG(int64_t, end_dim) = -1;
};

struct UnflattenOptions {
  UnflattenOptions(int64_t dim, std::vector<int64_t> sizes) : dim_(dim), sizes_(std::move(sizes)) {}

  WEFT_ARG(int64_t, dim);
  WEFT_ARG(std::vector<int64_t>, sizes);
};

std::string describe(const FlattenOptions& options);
std::string describe(const UnflattenOptions& options);

namespace detail {

inline Tensor flattened(const Tensor& input, const FlattenOptions& options) {
  return input.flatten(options.start_dim(), options.end_dim());
}

inline Tensor unflattened(const Tensor& input, const UnflattenOptions& options) {
  return input.unflatten(options.dim(), options.sizes());
}

}  // namespace detail

WEFT_LAYER(Upsample, functional::interpolate);
WEFT_LAYER(Flatten, detail::flattened);
WEFT_LAYER(Unflatten, detail::unflattened);

}  // namespace weft::nn
