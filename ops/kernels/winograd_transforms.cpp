#include "ops/kernels/winograd_transforms.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "kernels/vectorised.hpp"

namespace weft::ops::winograd {
namespace {

constexpr int kLongestSide = 6;

struct Matrix {
  int rows = 0;
  int columns = 0;
  std::array<std::array<double, kLongestSide>, kLongestSide> at{};

  constexpr Matrix transposed() const {
    Matrix result{.rows = columns, .columns = rows};
    for (int row = 0; row < rows; ++row) {
      for (int column = 0; column < columns; ++column) result.at[column][row] = at[row][column];
    }
    return result;
  }
};

struct Matrices {
  Matrix pixels;   // Bᵀ.
  Matrix filters;  // G.
  Matrix outputs;  // Aᵀ.
};

// The Toom-Cook construction, from these interpolation points and infinity.
template <size_t kCount>
constexpr Matrices toom_cook(const std::array<double, kCount>& points) {
  constexpr int kSide = kCount + 1;
  constexpr int kTile = kSide - kFilterSide + 1;
  Matrices result{.pixels = {.rows = kSide, .columns = kSide},
                  .filters = {.rows = kSide, .columns = kFilterSide},
                  .outputs = {.rows = kTile, .columns = kSide}};
  for (size_t own = 0; own <= kCount; ++own) {
    // The coefficients of the product of (x - p) over the other finite points, and its value at this one.
    std::array<double, kLongestSide>& product = result.pixels.at[own];
    product[0] = 1;
    double value = 1;
    for (size_t other = 0; other < kCount; ++other) {
      if (other == own) continue;
      for (int power = kSide - 1; power > 0; --power)
        product[power] = product[power - 1] - (points[other] * product[power]);
      product[0] *= -points[other];
      if (own < kCount) value *= points[own] - points[other];
    }
    if (own == kCount) break;
    double power = 1;
    for (int exponent = 0; exponent < kLongestSide; ++exponent) {
      if (exponent < kFilterSide) result.filters.at[own][exponent] = power / value;
      if (exponent < kTile) result.outputs.at[exponent][own] = power;
      power *= points[own];
    }
  }
  result.filters.at[kCount][kFilterSide - 1] = result.outputs.at[kTile - 1][kCount] = 1;
  return result;
}

constexpr Matrices matrices_for(int tile) {
  // These points amplify rounding errors 4.7 times, against 10.8 for the usual ±1 and ±2. They have so few bits that Bᵀ
  // and Aᵀ are exact.
  if (tile == 4) return toom_cook(std::array{0.0, 21.0 / 32, -21.0 / 32, 49.0 / 32, -49.0 / 32});
  if (tile == 2) return toom_cook(std::array{0.0, 1.0, -1.0});
  const Matrix identity{.rows = 3, .columns = 3, .at = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}}};
  return {.pixels = identity, .filters = identity, .outputs = {.rows = 1, .columns = 3, .at = {{{1, 1, 1}}}}};
}

enum class Kind : uint8_t {
  pixels_to_points,
  filters_to_points,
  points_to_outputs,
  outputs_to_points,
  points_to_filters
};

constexpr Matrix matrix_for(int tile, Kind kind) {
  const Matrices all = matrices_for(tile);
  switch (kind) {
    case Kind::pixels_to_points: return all.pixels;
    case Kind::filters_to_points: return all.filters;
    case Kind::points_to_outputs: return all.outputs;
    case Kind::outputs_to_points: return all.outputs.transposed();
    default: return all.filters.transposed();
  }
}

// Y = M X Mᵀ, on one vector of channels. Every loop is unrolled, so zeros in M cost nothing.
template <int kTile, Kind kKind, int kLanes>
struct Sandwich {
  using Vector = typename kernels::Vectors<float, kLanes>::Vector;
  using Unaligned = typename kernels::Vectors<float, kLanes>::Unaligned;
  static constexpr Matrix kMatrix = matrix_for(kTile, kKind);
  static constexpr bool kLeavesPoints = kKind == Kind::points_to_outputs || kKind == Kind::points_to_filters;

  // The even columns come first, from the last. The rows for a point and its negative then share that part of the sum.
  [[gnu::always_inline]] static void multiply(const Vector* line, Vector* results) {
    constexpr std::array<int, kLongestSide> kOrder{4, 2, 0, 5, 3, 1};
#pragma GCC unroll 6
    for (int row = 0; row < kMatrix.rows; ++row) {
      bool is_first = true;
#pragma GCC unroll 6
      for (const int column : kOrder) {
        const auto factor = static_cast<float>(kMatrix.at[row][column]);
        if (column >= kMatrix.columns || factor == 0) continue;
        results[row] = is_first ? line[column] * factor : results[row] + (line[column] * factor);
        is_first = false;
      }
    }
  }

  [[gnu::always_inline]] static void add_magnitude(const Vector& value, Vector& sum) {
    using Bits = typename kernels::Vectors<uint32_t, kLanes>::Vector;
    sum += reinterpret_cast<Vector>(reinterpret_cast<Bits>(value) & (UINT32_MAX >> 1));
  }
  [[gnu::always_inline]] static void add_magnitude(const Vector& value, Magnitudes::Sum& stored) {
    Vector sum = *reinterpret_cast<Unaligned*>(stored.data());
    add_magnitude(value, sum);
    *reinterpret_cast<Unaligned*>(stored.data()) = sum;
  }

  // NOLINTBEGIN(*-avoid-c-arrays): a template argument would lose the vector attribute.
  using Half = Vector[kLongestSide][kLongestSide];  // M X.

  [[gnu::always_inline]] static void multiply_columns(const Grids& source, int64_t first, Half& half,
                                                      Vector& magnitude) {
    int64_t offset = first;
    Vector line[kLongestSide];
    Vector results[kLongestSide];
#pragma GCC unroll 6
    for (int column = 0; column < kMatrix.columns; ++column, offset += source.column_stride) {
      Vector sum{};
#pragma GCC unroll 6
      for (int row = 0; row < kMatrix.columns; ++row) {
        const float* const from = kKind == Kind::pixels_to_points
                                      ? source.pixels[(row * kMatrix.columns) + column] + source.first_channel + first
                                      : source.data + offset + (row * source.row_stride);
        line[row] = *reinterpret_cast<const Unaligned*>(from);
        add_magnitude(line[row], sum);
      }
      magnitude += sum;
      multiply(line, results);
#pragma GCC unroll 6
      for (int row = 0; row < kMatrix.rows; ++row) half[row][column] = results[row];
    }
  }

  [[gnu::always_inline]] static void multiply_rows(const Half& half, float* to, const Grids& target,
                                                   Magnitudes* magnitudes) {
    Vector results[kLongestSide];
#pragma GCC unroll 6
    for (int row = 0; row < kMatrix.rows; ++row, to += target.row_stride) {
      multiply(half[row], results);
#pragma GCC unroll 6
      for (int column = 0; column < kMatrix.rows; ++column) {
        *reinterpret_cast<Unaligned*>(to + (column * target.column_stride)) = results[column];
        if constexpr (kLeavesPoints) add_magnitude(results[column], magnitudes->results[row][column]);
      }
    }
  }
  // NOLINTEND(*-avoid-c-arrays)

  // Transforms the whole vectors from `channel` on, and moves `channel` past them.
  [[gnu::always_inline]] static void run(const Grids source, const Grids target, int64_t count, int64_t channels,
                                         Magnitudes* magnitudes, int64_t& channel) {
    const int64_t first = std::exchange(channel, channels - ((channels - channel) % kLanes));
    if (first == channel) return;
    Vector magnitude{};  // Of the source. The compiler drops it where it is not used.
    for (int64_t grid = 0; grid < count; ++grid) {
      for (int64_t lane = first; lane < channel; lane += kLanes) {
        Half half;
        multiply_columns(source, (grid * source.grid_stride) + lane, half, magnitude);
        multiply_rows(half, target.data + (grid * target.grid_stride) + lane, target, magnitudes);
      }
    }
    if constexpr (kKind == Kind::points_to_filters)
      add_magnitude(magnitude / float{kMatrix.columns * kMatrix.columns}, magnitudes->points);
  }
};

template <int kTile, Kind kKind>
void transform(kernels::Isa isa, const Grids& source, const Grids& target, int64_t count, int64_t channels,
               Magnitudes* magnitudes) {
  kernels::run_vectorised(isa, [&]<class Code>(Code) {
    constexpr int kLanes = Code::kVectorBytes / sizeof(float);
    int64_t channel = 0;
    Sandwich<kTile, kKind, kLanes>::run(source, target, count, channels, magnitudes, channel);
    if constexpr (kLanes > 8) Sandwich<kTile, kKind, 4>::run(source, target, count, channels, magnitudes, channel);
    Sandwich<kTile, kKind, 1>::run(source, target, count, channels, magnitudes, channel);
  });
}

template <int kTile>
constexpr Transforms kTransforms{.tile = kTile,
                                 .pixels_to_points = transform<kTile, Kind::pixels_to_points>,
                                 .filters_to_points = transform<kTile, Kind::filters_to_points>,
                                 .points_to_outputs = transform<kTile, Kind::points_to_outputs>,
                                 .outputs_to_points = transform<kTile, Kind::outputs_to_points>,
                                 .points_to_filters = transform<kTile, Kind::points_to_filters>};

}  // namespace

bool Magnitudes::are_accurate(int64_t rows, int64_t columns) const {
  // Every result's error is in proportion to the largest. Neighbours in ordinary images differ by far less than this.
  constexpr float kWidestRange = 16;
  const auto total = [](const Sum& sum) {
    using Quarter = kernels::Vectors<float, 4>::Unaligned;
    const auto* const quarters = reinterpret_cast<const Quarter*>(sum.data());
    const auto folded = (quarters[0] + quarters[1]) + (quarters[2] + quarters[3]);
    return (folded[0] + folded[1]) + (folded[2] + folded[3]);
  };
  float largest = total(points);
  float smallest = INFINITY;
  for (int row = 0; row < kLongestSide; ++row) {
    for (int column = 0; column < kLongestSide; ++column) {
      const float magnitude = total(results[row][column]);
      if (!std::isfinite(magnitude)) return false;
      largest = std::max(largest, magnitude);
      if (row < rows && column < columns) smallest = std::min(smallest, magnitude);
    }
  }
  return largest / kWidestRange <= smallest;
}

Transforms transforms_for(int64_t tile) {
  if (tile == 4) return kTransforms<4>;
  return tile == 2 ? kTransforms<2> : kTransforms<1>;
}

}  // namespace weft::ops::winograd
