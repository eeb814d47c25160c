#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/lanes.hpp"
#include "kernels/matmul_few_rows.hpp"
#include "kernels/memory.hpp"
#include "kernels/tuning.hpp"

namespace weft::kernels {
namespace {

constexpr int kMostStripRows = 4;
constexpr int kMostAxpyVectors = 4;

// Sweeps along a few rows of b at a time, which the processor streams, and keeps the sums for a block of c in the L1
// cache. The last tile, across or down, steps back rather than overrun. It has sums of its own, so nothing is added
// twice.
// NOLINTBEGIN(*-avoid-c-arrays): a template argument would lose the vector attribute.
template <class Lanes, int kRows, class T, class Stored>
class Axpys {
 public:
  // NOLINTNEXTLINE(*-member-init): the sums are cleared for each block.
  explicit Axpys(const FewRows<T, Stored>& all) : all_(all), strips_(ceil_div(all.m, kRows)) {}

  // Each block of k is summed apart, to keep the rounding error small.
  [[gnu::always_inline]] void run() {
    const int64_t block_columns = even_block(all_.n, std::ssize(tiles_) / strips_ * kWidth, kWidth);
    for (int64_t column = 0; column < all_.n; column += block_columns) {
      const int64_t end = std::min(column + block_columns, all_.n);
      for (int64_t first = 0; first < all_.k; first += tuning::kMaxDepth) {
        std::memset(tiles_.data(), 0, ceil_div(end - column, kWidth) * strips_ * sizeof(Tile));
        // A sweep takes one row from each of several ranges, so that each range is one long stream through memory.
        const int64_t depth = std::min(tuning::kMaxDepth, all_.k - first);
        const int64_t range = depth / tuning::kStreams;
        for (int64_t step = 0; step < range; ++step) sweep(column, end, first + step, range, tuning::kStreams);
        if (const int64_t rest = depth % tuning::kStreams; rest > 0) sweep(column, end, first + depth - rest, 1, rest);
        write_c(column, end, all_.adds_to_c || first > 0);
      }
    }
  }

 private:
  using Vector = typename Lanes::Vector;
  static constexpr int kVectors = kRows <= 2 ? kMostAxpyVectors : kMostAxpyVectors / 2;
  static constexpr int64_t kWidth = kVectors * Lanes::kCount;
  static constexpr int64_t kLine = kCacheLine / sizeof(Stored);

  struct Tile {
    Vector sums[kRows][kVectors];
  };

  int64_t row_of(int64_t strip) const { return std::min(strip * kRows, all_.m - kRows); }

  // Adds the products of `steps` steps of k, which are `spacing` apart.
  [[gnu::always_inline]] void sweep(int64_t first_column, int64_t end, int64_t first_step, int64_t spacing,
                                    int64_t steps) {
    // A copy, since the rows of a may share sets of the L1 cache with each other and with those of b.
    T factors[tuning::kMostAxpyRows * tuning::kStreams];
    for (int64_t row = 0; row < all_.m; ++row) {
      for (int64_t step = 0; step < steps; ++step)
        factors[(row * tuning::kStreams) + step] = all_.a.at(row, first_step + (step * spacing));
    }
    const int64_t stride = all_.b.row_stride * spacing;
    const int64_t ahead = std::min<int64_t>(tuning::kAxpyPrefetchBytes / sizeof(Stored), end - first_column);
    Tile* tile = tiles_.data();
    for (int64_t column = first_column; column < end; column += kWidth) {
      const Stored* const b = all_.b.data + (first_step * all_.b.row_stride) + std::min(column, all_.n - kWidth);
      const Stored* const next = b + ahead + (column + ahead < end ? 0 : all_.b.row_stride - (end - first_column));
      for (int64_t at = -column & (kLine - 1); at < kWidth; at += kLine) {
#pragma GCC unroll 8
        for (int64_t step = 0; step < tuning::kStreams; ++step) __builtin_prefetch(next + (step * stride) + at);
      }
      for (int64_t strip = 0; strip < strips_; ++strip)
        add(factors + (row_of(strip) * tuning::kStreams), b, stride, steps, *tile++);
    }
  }

  [[gnu::always_inline]] static void add(const T* a, const Stored* b, int64_t b_stride, int64_t steps, Tile& tile) {
    Vector sums[kRows * kVectors];
#pragma GCC unroll 8
    for (int i = 0; i < kRows * kVectors; ++i) sums[i] = tile.sums[i / kVectors][i % kVectors];
#pragma GCC unroll 8
    for (int64_t step = 0; step < steps; ++step, b += b_stride) {
      Vector line[kVectors];
#pragma GCC unroll 4
      for (int vector = 0; vector < kVectors; ++vector) Lanes::load(b + (vector * Lanes::kCount), line[vector]);
#pragma GCC unroll 4
      for (int row = 0; row < kRows; ++row) {
        Vector factor;
        Lanes::broadcast(a[(row * tuning::kStreams) + step], factor);
#pragma GCC unroll 4
        for (int vector = 0; vector < kVectors; ++vector)
          Lanes::add_product(factor, line[vector], sums[(row * kVectors) + vector]);
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < kRows * kVectors; ++i) tile.sums[i / kVectors][i % kVectors] = sums[i];
  }

  [[gnu::always_inline]] void write_c(int64_t first_column, int64_t end, bool adds) const {
    const Tile* tile = tiles_.data();
    for (int64_t column = first_column; column < end; column += kWidth) {
      const int64_t width = std::min(kWidth, all_.n - column);
      for (int64_t strip = 0; strip < strips_; ++strip, ++tile) {
        for (int64_t row = strip * kRows; row < row_of(strip) + kRows; ++row) {
          const T* const sums = reinterpret_cast<const T*>(tile->sums[row - row_of(strip)]) + (kWidth - width);
          write_row(sums, all_.c.from(row, column), width, adds);
        }
      }
    }
  }

  [[gnu::always_inline]] static void write_row(const T* sums, MatrixView<T> c, int64_t width, bool adds) {
    int64_t column = 0;
    for (; c.column_stride == 1 && column + Lanes::kCount <= width; column += Lanes::kCount) {
      Vector sum;
      Vector old{};
      Lanes::load(sums + column, sum);
      if (adds) Lanes::load(c.data + column, old);
      sum += old;
      std::memcpy(c.data + column, &sum, sizeof sum);
    }
    for (; column < width; ++column) c.at(0, column) = adds ? c.at(0, column) + sums[column] : sums[column];
  }

  const FewRows<T, Stored> all_;
  const int64_t strips_;
  alignas(kCacheLine) std::array<Tile, tuning::kAxpySumBytes / sizeof(Tile)> tiles_;
};
// NOLINTEND(*-avoid-c-arrays)

template <int kRows, class T, class Stored>
void multiply_strips(Isa isa, const FewRows<T, Stored>& rows) {
  with_lanes<T>(isa, [&]<class Lanes>(Lanes) { Axpys<Lanes, kRows, T, Stored>(rows).run(); });
}

}  // namespace

bool suits_axpys(int64_t m, int64_t n, int64_t lanes) {
  return m <= tuning::kMostAxpyRows && n >= kMostAxpyVectors * lanes;
}

template <class T, class Stored>
void multiply_by_axpys(Isa isa, const FewRows<T, Stored>& rows) {
  constexpr std::array kByRows{multiply_strips<1, T, Stored>, multiply_strips<2, T, Stored>,
                               multiply_strips<3, T, Stored>, multiply_strips<kMostStripRows, T, Stored>};
  kByRows[even_block(rows.m, kMostStripRows, 1) - 1](isa, rows);
}

template void multiply_by_axpys(Isa, const FewRows<float, float>&);
template void multiply_by_axpys(Isa, const FewRows<float, BFloat16>&);
template void multiply_by_axpys(Isa, const FewRows<float, Float16>&);
template void multiply_by_axpys(Isa, const FewRows<float, int8_t>&);
template void multiply_by_axpys(Isa, const FewRows<double, double>&);

}  // namespace weft::kernels
