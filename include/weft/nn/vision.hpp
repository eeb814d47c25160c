// Patches, pixel shuffles and sampling grids, as functions and as modules.
#pragma once

#include "weft/nn/layer.hpp"

namespace weft::nn {

struct FoldOptions {
  FoldOptions(ExpandingArray<2> output_size, ExpandingArray<2> kernel_size)
      : output_size_(output_size), kernel_size_(kernel_size) {}

  WEFT_ARG(ExpandingArray<2>, output_size);
  WEFT_ARG(ExpandingArray<2>, kernel_size);
  WEFT_ARG(ExpandingArray<2>, dilation) = 1;
  WEFT_ARG(ExpandingArray<2>, padding) = 0;
  WEFT_ARG(ExpandingArray<2>, stride) = 1;
};

struct UnfoldOptions {
  UnfoldOptions(ExpandingArray<2> kernel_size) : kernel_size_(kernel_size) {}

  WEFT_ARG(ExpandingArray<2>, kernel_size);
  WEFT_ARG(ExpandingArray<2>, dilation) = 1;
  WEFT_ARG(ExpandingArray<2>, padding) = 0;
  WEFT_ARG(ExpandingArray<2>, stride) = 1;
};

struct PixelShuffleOptions {
  PixelShuffleOptions(int64_t upscale_factor) : upscale_factor_(upscale_factor) {}
  WEFT_ARG(int64_t, upscale_factor);
};

struct PixelUnshuffleOptions {
  PixelUnshuffleOptions(int64_t downscale_factor) : downscale_factor_(downscale_factor) {}
  WEFT_ARG(int64_t, downscale_factor);
};

std::string describe(const FoldOptions& options);
std::string describe(const UnfoldOptions& options);
std::string describe(const PixelShuffleOptions& options);
std::string describe(const PixelUnshuffleOptions& options);

namespace functional {

using FoldFuncOptions = FoldOptions;
using UnfoldFuncOptions = UnfoldOptions;
using PixelShuffleFuncOptions = PixelShuffleOptions;
using PixelUnshuffleFuncOptions = PixelUnshuffleOptions;

struct GridSampleFuncOptions {
  // Both are in the order of grid_sampler's numbers.
  using mode_t = std::variant<enumtype::kBilinear, enumtype::kNearest, enumtype::kBicubic>;
  using padding_mode_t = std::variant<enumtype::kZeros, enumtype::kBorder, enumtype::kReflection>;

  WEFT_ARG(mode_t, mode) = kBilinear;
  WEFT_ARG(padding_mode_t, padding_mode) = kZeros;
  WEFT_ARG(optional<bool>, align_corners);
};

/// `col2im` and `im2col`.
Tensor fold(const Tensor& input, const FoldFuncOptions& options);
Tensor unfold(const Tensor& input, const UnfoldFuncOptions& options);
Tensor pixel_shuffle(const Tensor& input, const PixelShuffleFuncOptions& options);
Tensor pixel_unshuffle(const Tensor& input, const PixelUnshuffleFuncOptions& options);
Tensor grid_sample(const Tensor& input, const Tensor& grid, const GridSampleFuncOptions& options = {});
Tensor affine_grid(const Tensor& theta, IntArrayRef size, bool align_corners = false);

}  // namespace functional

WEFT_LAYER(Fold, functional::fold);
WEFT_LAYER(Unfold, functional::unfold);
WEFT_LAYER(PixelShuffle, functional::pixel_shuffle);
WEFT_LAYER(PixelUnshuffle, functional::pixel_unshuffle);

}  // namespace weft::nn
