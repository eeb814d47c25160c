#include <algorithm>
#include <array>

#include "kernels/lanes.hpp"
#include "kernels/matmul_few_rows.hpp"
#include "kernels/memory.hpp"
#include "kernels/tuning.hpp"

namespace weft::kernels {
namespace {

constexpr int kMostRows = 4;

template <class T, int kCount>
[[gnu::always_inline]] inline T sum_of_lanes(const typename Vectors<T, kCount>::Vector& vector) {
  if constexpr (kCount == 2) {
    return vector[0] + vector[1];
  } else {
    typename Vectors<T, kCount / 2>::Vector low;
    typename Vectors<T, kCount / 2>::Vector high;
    std::memcpy(&low, &vector, sizeof low);
    std::memcpy(&high, reinterpret_cast<const std::byte*>(&vector) + sizeof low, sizeof high);
    low += high;
    return sum_of_lanes<T, kCount / 2>(low);
  }
}

// kRows rows of a by kColumns columns of b, with a vector of partial sums for each result.
// NOLINTBEGIN(*-avoid-c-arrays): a template argument would lose the vector attribute.
template <class Lanes, int kRows, int kColumns, class T, class Stored>
struct DotTile {
  using Vector = typename Lanes::Vector;
  static constexpr int64_t kLine = kCacheLine / sizeof(Stored);

  // Adds the products from `step` on, but for the first `skipped` lanes.
  template <bool kSkips>
  [[gnu::always_inline]] void add(const FewRows<T, Stored>& dots, int64_t step, int64_t skipped = 0) {
    Vector lane{};
    for (int i = 0; kSkips && i < Lanes::kCount; ++i) lane[i] = static_cast<T>(i);
    const auto load = [&](const auto* from, Vector& to) {
      Lanes::load(from, to);
      if constexpr (kSkips) to = lane >= static_cast<T>(skipped) ? to : Vector{};
    };
    Vector columns[kColumns];
#pragma GCC unroll 8
    for (int column = 0; column < kColumns; ++column)
      load(dots.b.data + (column * dots.b.column_stride) + step, columns[column]);
#pragma GCC unroll 4
    for (int row = 0; row < kRows; ++row) {
      Vector own;
      load(dots.a.data + (row * dots.a.row_stride) + step, own);
#pragma GCC unroll 8
      for (int column = 0; column < kColumns; ++column) Lanes::add_product(own, columns[column], sums[row][column]);
    }
  }

  // It prefetches from `ahead` elements into each column, and moves on by `pace` for each cache line that it reads.
  [[gnu::always_inline]] void run(const FewRows<T, Stored>& dots, int64_t ahead, int64_t pace) {
    int64_t step = 0;
    for (; step + kLine <= dots.k; step += kLine, ahead += pace) {
#pragma GCC unroll 8
      for (int column = 0; column < kColumns; ++column)
        __builtin_prefetch(dots.b.data + (column * dots.b.column_stride) + ahead);
#pragma GCC unroll 2
      for (int64_t part = 0; part < kLine; part += Lanes::kCount) add<false>(dots, step + part);
    }
    for (; step + Lanes::kCount <= dots.k; step += Lanes::kCount) add<false>(dots, step);
    if (step < dots.k) add<true>(dots, dots.k - Lanes::kCount, step + Lanes::kCount - dots.k);
#pragma GCC unroll 4
    for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 8
      for (int column = 0; column < kColumns; ++column) {
        const Vector lanes = sums[row][column];
        const T sum = sum_of_lanes<T, Lanes::kCount>(lanes);
        dots.c.at(row, column) = dots.adds_to_c ? dots.c.at(row, column) + sum : sum;
      }
    }
  }

  Vector sums[kRows][kColumns]{};
};
// NOLINTEND(*-avoid-c-arrays)

// Every row of a, in groups of kRows, by a multiple of kColumns columns. Returns how many columns that is.
// A tile takes one column from each of kColumns ranges. Each range is then one long stream through memory, which the
// processor prefetches far better than neighbouring columns read side by side.
template <class Lanes, int kRows, int kColumns, class T, class Stored>
[[gnu::always_inline]] inline int64_t multiply_columns(const FewRows<T, Stored> all) {
  const int64_t range = all.n / kColumns;
  // Several groups share out the prefetching of the next column, so that memory is busy throughout.
  const int64_t groups = all.m / kRows;
  const int64_t ahead = all.b.column_stride == all.k && groups == 1
                            ? tuning::kDotsPrefetchBytes / int64_t{sizeof(Stored)}
                            : all.b.column_stride;
  const int64_t pace = ceil_div(kCacheLine / sizeof(Stored), groups);
  const int64_t ahead_per_row = all.k / all.m;
  FewRows<T, Stored> tile = all;
  tile.b.column_stride *= range;
  tile.c.column_stride *= range;
  for (int64_t column = 0; column < range; ++column) {
    for (int64_t row = 0; row < all.m; row += kRows) {
      tile.a.data = &all.a.at(row, 0);
      tile.b.data = &all.b.at(0, column);
      tile.c.data = &all.c.at(row, column);
      DotTile<Lanes, kRows, kColumns, T, Stored>().run(tile, ahead + (row * ahead_per_row), pace);
    }
  }
  return range * kColumns;
}

template <int kRows, class T, class Stored>
void multiply_rows(Isa isa, const FewRows<T, Stored>& dots) {
  with_lanes<T>(isa, [&]<class Lanes>(Lanes) {
    // The registers hold the sums, a vector of each column, and one of a row.
    constexpr int kColumns = std::min((Lanes::kRegisters - 1) / (kRows + 1), 4);
    const int64_t done = multiply_columns<Lanes, kRows, kColumns>(dots);
    if (done == dots.n) return;
    FewRows<T, Stored> rest = dots;
    rest.n -= done;
    rest.b = dots.b.from(0, done);
    rest.c = dots.c.from(0, done);
    multiply_columns<Lanes, kRows, 1>(rest);
  });
}

}  // namespace

bool suits_dots(int64_t m, int64_t k, int64_t lanes) { return m <= tuning::kMostDotRows && k >= ((2 * m) - 1) * lanes; }

template <class T, class Stored>
void multiply_by_dots(Isa isa, const FewRows<T, Stored>& dots) {
  // The rows that fill no group come second, so b is taken in blocks that are then still in the L2 cache.
  const int64_t grouped = dots.m - (dots.m % kMostRows);
  const bool reads_twice = grouped != 0 && grouped != dots.m;
  const int64_t width =
      reads_twice ? round_up(ceil_div(tuning::kDotsBlockBytes, dots.k * int64_t{sizeof(Stored)}), 12) : dots.n;
  for (int64_t column = 0; column < dots.n; column += width) {
    FewRows<T, Stored> part = dots;
    part.m = grouped;
    part.n = std::min(width, dots.n - column);
    part.b = dots.b.from(0, column);
    part.c = dots.c.from(0, column);
    if (grouped > 0) multiply_rows<kMostRows>(isa, part);
    if (grouped == dots.m) continue;
    part.m = dots.m - grouped;
    part.a = dots.a.from(grouped, 0);
    part.c = part.c.from(grouped, 0);
    constexpr std::array kByRows{multiply_rows<1, T, Stored>, multiply_rows<2, T, Stored>, multiply_rows<3, T, Stored>};
    kByRows[part.m - 1](isa, part);
  }
}

template void multiply_by_dots(Isa, const FewRows<float, float>&);
template void multiply_by_dots(Isa, const FewRows<float, BFloat16>&);
template void multiply_by_dots(Isa, const FewRows<float, Float16>&);
template void multiply_by_dots(Isa, const FewRows<float, int8_t>&);
template void multiply_by_dots(Isa, const FewRows<double, double>&);

}  // namespace weft::kernels
