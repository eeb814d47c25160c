#include "kernels/transpose_avx512.hpp"

#include <algorithm>
#include <cstring>

#include "kernels/memory.hpp"
#include "kernels/tuning.hpp"

#if defined(__x86_64__)
#define WEFT_LINE_CODE [[gnu::target("avx512f,avx512dq,avx512vl")]]
#else
#define WEFT_LINE_CODE
#endif

namespace weft::kernels {
namespace {

using Line [[gnu::vector_size(kCacheLine)]] = float;
using HalfLine [[gnu::vector_size(kCacheLine / 2)]] = float;

constexpr int64_t kLineFloats = kCacheLine / sizeof(float);
constexpr int64_t kHalfLineFloats = kLineFloats / 2;

// Eight rows of two columns.
WEFT_LINE_CODE inline Line load_columns(const float* first, const float* second) {
  HalfLine low;
  HalfLine high;
  std::memcpy(&low, first, sizeof low);
  std::memcpy(&high, second, sizeof high);
  return __builtin_shufflevector(low, high, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
}

struct FourLines {
  Line line[4];  // NOLINT(*-avoid-c-arrays): a template argument would lose the vector attribute.
};

// Eight rows of eight columns. The quarters of line i hold four columns each of rows i, i + 4, i and i + 4.
WEFT_LINE_CODE inline FourLines load_square(const float* in, int64_t stride) {
  const Line a = load_columns(in, in + (4 * stride));
  const Line b = load_columns(in + stride, in + (5 * stride));
  const Line c = load_columns(in + (2 * stride), in + (6 * stride));
  const Line d = load_columns(in + (3 * stride), in + (7 * stride));
  const Line low_ab = __builtin_shufflevector(a, b, 0, 16, 1, 17, 4, 20, 5, 21, 8, 24, 9, 25, 12, 28, 13, 29);
  const Line low_cd = __builtin_shufflevector(c, d, 0, 16, 1, 17, 4, 20, 5, 21, 8, 24, 9, 25, 12, 28, 13, 29);
  const Line high_ab = __builtin_shufflevector(a, b, 2, 18, 3, 19, 6, 22, 7, 23, 10, 26, 11, 27, 14, 30, 15, 31);
  const Line high_cd = __builtin_shufflevector(c, d, 2, 18, 3, 19, 6, 22, 7, 23, 10, 26, 11, 27, 14, 30, 15, 31);
  return {{__builtin_shufflevector(low_ab, low_cd, 0, 1, 16, 17, 4, 5, 20, 21, 8, 9, 24, 25, 12, 13, 28, 29),
           __builtin_shufflevector(low_ab, low_cd, 2, 3, 18, 19, 6, 7, 22, 23, 10, 11, 26, 27, 14, 15, 30, 31),
           __builtin_shufflevector(high_ab, high_cd, 0, 1, 16, 17, 4, 5, 20, 21, 8, 9, 24, 25, 12, 13, 28, 29),
           __builtin_shufflevector(high_ab, high_cd, 2, 3, 18, 19, 6, 7, 22, 23, 10, 11, 26, 27, 14, 15, 30, 31)}};
}

// Eight rows of sixteen columns.
WEFT_LINE_CODE inline void transpose_squares(const float* in, int64_t in_stride, float* out, int64_t out_stride) {
  const FourLines left = load_square(in, in_stride);
  const FourLines right = load_square(in + (kHalfLineFloats * in_stride), in_stride);
#pragma GCC unroll 4
  for (int64_t row = 0; row < 4; ++row) {
    const Line a = left.line[row];
    const Line b = right.line[row];
    const Line upper = __builtin_shufflevector(a, b, 0, 1, 2, 3, 8, 9, 10, 11, 16, 17, 18, 19, 24, 25, 26, 27);
    const Line lower = __builtin_shufflevector(a, b, 4, 5, 6, 7, 12, 13, 14, 15, 20, 21, 22, 23, 28, 29, 30, 31);
    std::memcpy(out + (row * out_stride), &upper, sizeof upper);
    std::memcpy(out + ((row + 4) * out_stride), &lower, sizeof lower);
  }
}

// A last block that would overrun steps back, and copies some elements twice.
WEFT_LINE_CODE void transpose_lines(MatrixView<float> source, MatrixView<float> target, int64_t rows, int64_t columns) {
  const int64_t band_rows = tuning::transposed_band_rows(target.row_stride * int64_t{sizeof(float)});
  for (int64_t band = 0; band < rows; band += band_rows) {
    const int64_t band_end = std::min(rows, band + band_rows);
    for (int64_t next_column = 0; next_column < columns; next_column += kLineFloats) {
      const int64_t column = std::min(next_column, columns - kLineFloats);
      for (int64_t next_row = band; next_row < band_end; next_row += kHalfLineFloats) {
        const int64_t row = std::min(next_row, rows - kHalfLineFloats);
        transpose_squares(&source.at(0, column) + row, source.column_stride, &target.at(row, 0) + column,
                          target.row_stride);
      }
    }
  }
}

}  // namespace

bool transpose_by_lines(MatrixView<float> source, MatrixView<float> target, int64_t rows, int64_t columns) {
  const bool rows_begin_lines =
      reinterpret_cast<uintptr_t>(target.data) % kCacheLine == 0 && target.row_stride % kLineFloats == 0;
  if (!rows_begin_lines || rows < kHalfLineFloats || columns < kLineFloats) return false;
  transpose_lines(source, target, rows, columns);
  return true;
}

}  // namespace weft::kernels
