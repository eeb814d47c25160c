// Part of the list of ops: see schema.hpp. Included by itself, it declares the ops.
#ifndef WEFT_OP
#include "weft/ops/operators.hpp"
#else
// clang-format off

// ---- Rearranging and resampling images ----

/// From [..., C × factor², H, W] to [..., C, H × factor, W × factor], and back.
WEFT_OP(Tensor, pixel_shuffle, (function), (const Tensor&, input), (int64_t, factor))
WEFT_OP(Tensor, pixel_unshuffle, (function), (const Tensor&, input), (int64_t, factor))
WEFT_OP(Tensor, channel_shuffle, (function), (const Tensor&, input), (int64_t, groups))
/// The patches of [N, C, H, W], as [N, C × kernel elements, patches]. `col2im` sums them back into images.
WEFT_OP(Tensor, im2col, (function, out), (const Tensor&, input), (IntArrayRef, kernel_size), (IntArrayRef, dilation),
        (IntArrayRef, padding), (IntArrayRef, stride))
WEFT_OP(Tensor, col2im, (function, out), (const Tensor&, input), (IntArrayRef, output_size), (IntArrayRef, kernel_size),
        (IntArrayRef, dilation), (IntArrayRef, padding), (IntArrayRef, stride))
/// Samples images or volumes at the points of `grid`, whose last dim is (x, y) or (x, y, z), each from -1 to 1. The
/// interpolation is 0 for linear, 1 for nearest or 2 for cubic. The padding is 0 for zeros, 1 for the border or 2 for
/// reflection.
WEFT_OP(Tensor, grid_sampler, (function), (const Tensor&, input), (const Tensor&, grid), (int64_t, interpolation_mode),
        (int64_t, padding_mode), (bool, align_corners))
/// The grid for results of shape `size`, under the affine maps of [N, 2, 3] or [N, 3, 4].
WEFT_OP(Tensor, affine_grid_generator, (function), (const Tensor&, theta), (IntArrayRef, size), (bool, align_corners))

/// These are the modes of `nn::functional::interpolate`. A scale sets where the samples lie, in place of the ratio of
/// the sizes. In the second form of each, either the size or the factors are given.
WEFT_OP(Tensor, upsample_nearest1d, (function, out), (const Tensor&, input), (IntArrayRef, output_size),
        (optional<double>, scale, nullopt))
WEFT_OP(Tensor, upsample_nearest1d, (function, out), (const Tensor&, input), (OptionalIntArrayRef, output_size),
        (OptionalArrayRef<double>, scale_factors))
WEFT_OP(Tensor, upsample_nearest2d, (function, out), (const Tensor&, input), (IntArrayRef, output_size),
        (optional<double>, scale_h, nullopt), (optional<double>, scale_w, nullopt))
WEFT_OP(Tensor, upsample_nearest2d, (function, out), (const Tensor&, input), (OptionalIntArrayRef, output_size),
        (OptionalArrayRef<double>, scale_factors))
WEFT_OP(Tensor, upsample_nearest3d, (function, out), (const Tensor&, input), (IntArrayRef, output_size),
        (optional<double>, scale_d, nullopt), (optional<double>, scale_h, nullopt),
        (optional<double>, scale_w, nullopt))
WEFT_OP(Tensor, upsample_nearest3d, (function, out), (const Tensor&, input), (OptionalIntArrayRef, output_size),
        (OptionalArrayRef<double>, scale_factors))
WEFT_OP(Tensor, upsample_linear1d, (function, out), (const Tensor&, input), (IntArrayRef, output_size),
        (bool, align_corners), (optional<double>, scale, nullopt))
WEFT_OP(Tensor, upsample_linear1d, (function, out), (const Tensor&, input), (OptionalIntArrayRef, output_size),
        (bool, align_corners), (OptionalArrayRef<double>, scale_factors))
WEFT_OP(Tensor, upsample_bilinear2d, (function, out), (const Tensor&, input), (IntArrayRef, output_size),
        (bool, align_corners), (optional<double>, scale_h, nullopt), (optional<double>, scale_w, nullopt))
WEFT_OP(Tensor, upsample_bilinear2d, (function, out), (const Tensor&, input), (OptionalIntArrayRef, output_size),
        (bool, align_corners), (OptionalArrayRef<double>, scale_factors))
WEFT_OP(Tensor, upsample_trilinear3d, (function, out), (const Tensor&, input), (IntArrayRef, output_size),
        (bool, align_corners), (optional<double>, scale_d, nullopt), (optional<double>, scale_h, nullopt),
        (optional<double>, scale_w, nullopt))
WEFT_OP(Tensor, upsample_trilinear3d, (function, out), (const Tensor&, input), (OptionalIntArrayRef, output_size),
        (bool, align_corners), (OptionalArrayRef<double>, scale_factors))
WEFT_OP(Tensor, upsample_bicubic2d, (function, out), (const Tensor&, input), (IntArrayRef, output_size),
        (bool, align_corners), (optional<double>, scale_h, nullopt), (optional<double>, scale_w, nullopt))
WEFT_OP(Tensor, upsample_bicubic2d, (function, out), (const Tensor&, input), (OptionalIntArrayRef, output_size),
        (bool, align_corners), (OptionalArrayRef<double>, scale_factors))
// clang-format on
#endif
