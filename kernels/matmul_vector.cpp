#include "kernels/matmul_vector.hpp"

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "kernels/transpose_avx512.hpp"
#include "kernels/tuning.hpp"
#include "kernels/vectorised.hpp"

// These loops are memory-bound, so they use AVX2 everywhere. Only transpose_by_lines() gains from AVX-512.
#if defined(__x86_64__)
#define WEFT_VECTOR_CODE [[gnu::target("avx2")]]
#else
#define WEFT_VECTOR_CODE
#endif

namespace weft::kernels {
namespace {

template <class T>
using Vector = typename Vectors<T, 32 / sizeof(T)>::Vector;
template <class T>
using HalfVector = typename Vectors<T, 16 / sizeof(T)>::Vector;

template <class T>
constexpr int64_t kLanes = sizeof(Vector<T>) / sizeof(T);

template <class T>
WEFT_VECTOR_CODE inline Vector<T> load(const T* address) {
  Vector<T> vector;
  std::memcpy(&vector, address, sizeof vector);
  return vector;
}

template <class T>
WEFT_VECTOR_CODE inline void store(T* address, Vector<T> vector) {
  std::memcpy(address, &vector, sizeof vector);
}

// Joining halves as they are loaded spares a transpose its slowest shuffles, those that cross halves.
template <class T>
WEFT_VECTOR_CODE inline Vector<T> load_halves(const T* low_address, const T* high_address) {
  HalfVector<T> low;
  HalfVector<T> high;
  std::memcpy(&low, low_address, sizeof low);
  std::memcpy(&high, high_address, sizeof high);
  if constexpr (kLanes<T> == 8) {
    return __builtin_shufflevector(low, high, 0, 1, 2, 3, 4, 5, 6, 7);
  } else {
    return __builtin_shufflevector(low, high, 0, 1, 2, 3);
  }
}

// Turns eight lines of four elements into four lines of eight.
WEFT_VECTOR_CODE inline void transpose_block(const float* in, int64_t in_stride, float* out, int64_t out_stride) {
  const auto line0 = load_halves(in, in + 4 * in_stride);
  const auto line1 = load_halves(in + in_stride, in + 5 * in_stride);
  const auto line2 = load_halves(in + 2 * in_stride, in + 6 * in_stride);
  const auto line3 = load_halves(in + 3 * in_stride, in + 7 * in_stride);
  const auto low01 = __builtin_shufflevector(line0, line1, 0, 8, 1, 9, 4, 12, 5, 13);
  const auto high01 = __builtin_shufflevector(line0, line1, 2, 10, 3, 11, 6, 14, 7, 15);
  const auto low23 = __builtin_shufflevector(line2, line3, 0, 8, 1, 9, 4, 12, 5, 13);
  const auto high23 = __builtin_shufflevector(line2, line3, 2, 10, 3, 11, 6, 14, 7, 15);
  store(out, __builtin_shufflevector(low01, low23, 0, 1, 8, 9, 4, 5, 12, 13));
  store(out + out_stride, __builtin_shufflevector(low01, low23, 2, 3, 10, 11, 6, 7, 14, 15));
  store(out + 2 * out_stride, __builtin_shufflevector(high01, high23, 0, 1, 8, 9, 4, 5, 12, 13));
  store(out + 3 * out_stride, __builtin_shufflevector(high01, high23, 2, 3, 10, 11, 6, 7, 14, 15));
}

// Turns four lines of two elements into two lines of four.
WEFT_VECTOR_CODE inline void transpose_block(const double* in, int64_t in_stride, double* out, int64_t out_stride) {
  const auto line0 = load_halves(in, in + 2 * in_stride);
  const auto line1 = load_halves(in + in_stride, in + 3 * in_stride);
  store(out, __builtin_shufflevector(line0, line1, 0, 4, 2, 6));
  store(out + out_stride, __builtin_shufflevector(line0, line1, 1, 5, 3, 7));
}

// From column-major to row-major. A last block that would overrun steps back, and copies some elements twice.
template <int64_t kBlocks, class T>
WEFT_VECTOR_CODE void transpose(MatrixView<T> source, MatrixView<T> target, int64_t rows, int64_t columns) {
  constexpr int64_t kBlockRows = kLanes<T> / 2;
  constexpr int64_t kWidth = kBlocks * kLanes<T>;
  const int64_t band_rows = tuning::transposed_band_rows(target.row_stride * int64_t{sizeof(T)});
  for (int64_t band = 0; band < rows; band += band_rows) {
    const int64_t band_end = std::min(rows, band + band_rows);
    for (int64_t next_column = 0; next_column < columns; next_column += kWidth) {
      const int64_t column = std::min(next_column, columns - kWidth);
      const T* in = &source.at(0, column);
      T* out = target.data + column;
      for (int64_t next_row = band; next_row < band_end; next_row += kBlockRows) {
        const int64_t row = std::min(next_row, rows - kBlockRows);
#pragma GCC unroll 2
        for (int64_t lane = 0; lane < kWidth; lane += kLanes<T>) {
          transpose_block(in + lane * source.column_stride + row, source.column_stride,
                          out + row * target.row_stride + lane, target.row_stride);
        }
      }
    }
  }
}

template <class T>
WEFT_VECTOR_CODE void copy_rows(MatrixView<T> source, MatrixView<T> target, int64_t rows, int64_t columns) {
  const int64_t last = columns - kLanes<T>;
  for (int64_t row = 0; row < rows; ++row) {
    const T* in = &source.at(row, 0);
    T* out = &target.at(row, 0);
    for (int64_t column = 0; column < last; column += kLanes<T>) {
      store(out + column, load(in + column));
    }
    store(out + last, load(in + last));
  }
}

template <class T>
void copy_elements(MatrixView<T> source, MatrixView<T> target, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      target.at(row, column) = source.at(row, column);
    }
  }
}

}  // namespace

template <class T>
void copy_matrix(Isa isa, MatrixView<T> source, MatrixView<T> target, int64_t rows, int64_t columns) {
  if (target.column_stride != 1) {
    source = source.transposed();
    target = target.transposed();
    std::swap(rows, columns);
  }
  const bool stores_vectors = target.column_stride == 1 && columns >= kLanes<T> && isa != Isa::portable;
  if (stores_vectors && source.column_stride == 1) {
    copy_rows(source, target, rows, columns);
  } else if (stores_vectors && source.row_stride == 1 && rows >= kLanes<T> / 2) {
    if constexpr (std::is_same_v<T, float>) {
      if (isa == Isa::avx512 && transpose_by_lines(source, target, rows, columns)) return;
    }
    // Two blocks side by side fill a cache line. Half of one would be evicted first if the stride is a power of two.
    // A packed panel's lines are adjacent, so there it is better to read fewer lines of the source at a time.
    const bool fills_lines =
        target.row_stride > 2 * kLanes<T> && (columns % (2 * kLanes<T>) == 0 || columns >= 8 * kLanes<T>);
    (fills_lines ? transpose<2, T> : transpose<1, T>)(source, target, rows, columns);
  } else if (rows > columns) {
    copy_elements(source.transposed(), target.transposed(), columns, rows);
  } else {
    copy_elements(source, target, rows, columns);
  }
}

template void copy_matrix(Isa, MatrixView<float>, MatrixView<float>, int64_t, int64_t);
template void copy_matrix(Isa, MatrixView<double>, MatrixView<double>, int64_t, int64_t);

}  // namespace weft::kernels
