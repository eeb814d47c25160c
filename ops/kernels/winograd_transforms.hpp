// The transforms of Winograd's minimal filtering algorithm F(m×m, 3×3), as in Lavin and Gray, "Fast Algorithms for
// Convolutional Neural Networks". A tile of m×m outputs is
//   Aᵀ [ (G g Gᵀ) ⊙ (Bᵀ d B) ] A
// for a filter g and the (m+2)×(m+2) pixels d. That takes (m+2)² products in place of 9m². The elementwise product is
// summed over the input channels, so it is one matmul for each of the (m+2)² points.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/isa.hpp"

namespace weft::ops::winograd {

constexpr int64_t kFilterSide = 3;
constexpr int kMostPoints = 36;
constexpr int64_t kFilterElements = kFilterSide * kFilterSide;

// Some small square grids, with a run of adjacent channels at each position. Strides are in elements.
struct Grids {
  float* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 0;
  int64_t grid_stride = 0;
  // The source of pixels_to_points is one grid, which has these instead: where each of its pixels is, in row-major
  // order. Those in the padding can then all be one run of zeros.
  const float* const* pixels = nullptr;
  int64_t first_channel = 0;
};

// Sums of absolute values over channels. They show whether a result is so much smaller than what it was computed with
// that it has lost its accuracy.
struct Magnitudes {
  static constexpr int kLongestSide = 4;
  using Sum = std::array<float, 16>;  // In parts, one for each lane of a vector.

  // Whether the results in the first rows and columns can be trusted. They cannot if any result is not finite.
  bool are_accurate(int64_t rows, int64_t columns) const;

  std::array<std::array<Sum, kLongestSide>, kLongestSide> results;
  Sum points;  // Their mean. Only for filters, since an outlier shows in a tile's outputs but may cancel in a sum.
};

// Transforms each channel of `count` grids. One that leaves the points adds to `magnitudes`, which the others ignore.
using Transform = void (*)(kernels::Isa isa, const Grids& source, const Grids& target, int64_t count, int64_t channels,
                           Magnitudes* magnitudes);

struct Transforms {
  int64_t tile = 0;  // m.
  Transform pixels_to_points = nullptr;
  Transform filters_to_points = nullptr;
  Transform points_to_outputs = nullptr;
  // The transposes of the last two, for the filters' gradient.
  Transform outputs_to_points = nullptr;
  Transform points_to_filters = nullptr;

  int64_t side() const { return tile + kFilterSide - 1; }
  int64_t points() const { return side() * side(); }
};

// `tile` is 1, 2 or 4. With 1, the points are the filter's own nine elements, and this is the direct method.
Transforms transforms_for(int64_t tile);

}  // namespace weft::ops::winograd
