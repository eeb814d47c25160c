#include "kernels/matmul_windows.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "kernels/isa.hpp"
#include "kernels/memory.hpp"

namespace weft::kernels {
namespace {

constexpr int64_t kCacheLine = 64;
// Windows as rows: a block should stay in the L1 cache, but must have rows enough to repay reading all of b.
constexpr int64_t kBlockBytes = int64_t{24} << 10;
constexpr int64_t kSmallBBytes = int64_t{128} << 10;
constexpr int64_t kRowGrain = 24, kRowsForLargeB = 96, kMostWindows = 384;
// Taps as rows: the windows are the inner dim, so each block gives one term of a sum.
constexpr int64_t kWindowsInTerm = 256, kMostTapsInTerm = 192;
// Runs are listed this many at a time.
constexpr int64_t kListedRuns = 64;

// The block of windows that is in scratch, and the rest of what scratch holds. All are in elements.
struct Blocking {
  Blocking(const Product& product, int64_t element_bytes, bool taps_are_rows) {
    if (taps_are_rows) {
      windows = std::min(product.k, kWindowsInTerm);
      taps = std::min(product.m, kMostTapsInTerm);
    } else {
      const bool is_b_small = product.k * product.n * element_bytes <= kSmallBBytes;
      const int64_t in_cache = kBlockBytes / (product.k * element_bytes) / kRowGrain * kRowGrain;
      windows = std::min(product.m, std::clamp(in_cache, is_b_small ? kRowGrain : kRowsForLargeB, kMostWindows));
      taps = product.k;
    }
    // An odd number of cache lines, so that the windows fall in different sets.
    const int64_t line = kCacheLine / element_bytes;
    window_stride = (ceil_div(taps, line) | 1) * line;
    term_elements = taps_are_rows ? round_up(taps * product.n, line) : 0;
  }

  int64_t own_elements() const { return (windows * window_stride) + term_elements; }

  int64_t windows = 0;
  int64_t taps = 0;
  int64_t window_stride = 0;
  int64_t term_elements = 0;
};

// One run of `bytes` from each of `places`.
struct Runs {
  const std::byte* source;
  const int64_t* places;
  int64_t count;
  int64_t element_bytes;
  int64_t bytes;
  std::byte* target;
  int64_t target_stride;
};

// In moves of `kChunk` bytes, the last of which overlaps the one before. A call of memcpy costs more than most runs do.
template <int64_t kChunk>
[[gnu::always_inline]] inline void copy_in_chunks(Runs runs) {
  using Chunk [[gnu::vector_size(kChunk)]] = char;
  const auto move = [](std::byte* to, const std::byte* from) __attribute__((always_inline)) {
    Chunk chunk;
    std::memcpy(&chunk, from, kChunk);
    std::memcpy(to, &chunk, kChunk);
  };
  const int64_t last = runs.bytes - kChunk;
  for (int64_t i = 0; i < runs.count; ++i, runs.target += runs.target_stride) {
    const std::byte* const run = runs.source + (runs.places[i] * runs.element_bytes);
    move(runs.target, run);
    for (int64_t done = kChunk; done < last; done += kChunk) move(runs.target + done, run + done);
    move(runs.target + last, run + last);
  }
}

#if defined(__x86_64__)
[[gnu::target("avx2")]] void copy_with_avx2(const Runs& runs) { copy_in_chunks<32>(runs); }
[[gnu::target("avx512f")]] void copy_with_avx512(const Runs& runs) { copy_in_chunks<64>(runs); }
#endif

void copy_runs(const Runs& runs) {
#if defined(__x86_64__)
  static const Isa isa = host_isa();
  if (runs.bytes >= 64 && isa == Isa::avx512) return copy_with_avx512(runs);
  if (runs.bytes >= 32 && isa >= Isa::avx2) return copy_with_avx2(runs);
#endif
  if (runs.bytes >= 16) return copy_in_chunks<16>(runs);
  return runs.bytes >= 8 ? copy_in_chunks<8>(runs) : copy_in_chunks<4>(runs);
}

template <class T>
class WindowMultiplier {
 public:
  WindowMultiplier(const Multiplier& multiplier, const Product& product, const WindowedMatrix& a, std::byte* scratch)
      : multiplier_(multiplier),
        product_(product),
        a_(a),
        blocking_(product, kSize, a.taps_are_rows),
        block_(scratch),
        term_(scratch + (blocking_.windows * blocking_.window_stride * kSize)),
        spare_(scratch + (blocking_.own_elements() * kSize)) {}

  void multiply_rows_of_windows(int64_t first_window) const {
    Product part = product_;
    part.a = {.data = block_, .row_stride = blocking_.window_stride, .column_stride = 1};
    for (int64_t row = 0; row < product_.m; row += blocking_.windows) {
      part.m = std::min(blocking_.windows, product_.m - row);
      part.c.data = product_.c.data + (row * product_.c.row_stride * kSize);
      gather(first_window + row, part.m, 0, product_.k);
      multiplier_.multiply(part, spare_);
    }
  }

  void multiply_rows_of_taps(int64_t first_tap) const {
    const int64_t taps = ceil_div(product_.m, ceil_div(product_.m, blocking_.taps));
    Product part = product_;
    part.a = {.data = block_, .row_stride = 1, .column_stride = blocking_.window_stride};
    part.c = {.data = term_, .row_stride = product_.n, .column_stride = 1};
    for (int64_t window = 0; window < product_.k; window += blocking_.windows) {
      part.k = std::min(blocking_.windows, product_.k - window);
      part.b.data = product_.b.data + (window * product_.b.row_stride * kSize);
      for (int64_t row = 0; row < product_.m; row += taps) {
        part.m = std::min(taps, product_.m - row);
        gather(window, part.k, first_tap + row, part.m);
        multiplier_.multiply(part, spare_);
        add_term(row, part.m, window == 0);
      }
    }
  }

 private:
  static constexpr int64_t kSize = sizeof(T);

  void gather(int64_t first_window, int64_t windows, int64_t first_tap, int64_t taps) const {
    std::array<int64_t, std::max(kMostWindows, kWindowsInTerm)> window_places;
    a_.windows.list_places(first_window, windows, false, window_places.data());

    const int64_t length = a_.taps.run_length();
    const int64_t end_tap = first_tap + taps;
    const int64_t end_run = ceil_div(end_tap, length);
    std::array<int64_t, kListedRuns> run_places;
    for (int64_t first_run = first_tap / length; first_run < end_run; first_run += kListedRuns) {
      const int64_t runs = std::min(kListedRuns, end_run - first_run);
      a_.taps.list_places(first_run, runs, true, run_places.data());
      for (int64_t i = 0; i < runs; ++i) {
        const int64_t start = (first_run + i) * length;
        const int64_t from = std::max(start, first_tap);
        const int64_t to = std::min(start + length, end_tap);
        copy_runs({.source = product_.a.data + ((run_places[i] + from - start) * kSize),
                   .places = window_places.data(),
                   .count = windows,
                   .element_bytes = kSize,
                   .bytes = (to - from) * kSize,
                   .target = block_ + ((from - first_tap) * kSize),
                   .target_stride = blocking_.window_stride * kSize});
      }
    }
  }

  void add_term(int64_t first_row, int64_t rows, bool is_first) const {
    constexpr int64_t kLanes = 8;
    const Matrix& c = product_.c;
    for (int64_t row = 0; row < rows; ++row) {
      const T* __restrict const term = reinterpret_cast<const T*>(term_) + (row * product_.n);
      T* __restrict const sum = reinterpret_cast<T*>(c.data) + ((first_row + row) * c.row_stride);
      int64_t column = 0;
      // A fixed count is what the compiler needs to use vectors.
      for (; !is_first && c.column_stride == 1 && column + kLanes <= product_.n; column += kLanes) {
        for (int64_t lane = 0; lane < kLanes; ++lane) sum[column + lane] += term[column + lane];
      }
      for (; column < product_.n; ++column) {
        T& element = sum[column * c.column_stride];
        element = is_first ? term[column] : element + term[column];
      }
    }
  }

  const Multiplier& multiplier_;
  const Product& product_;
  const WindowedMatrix& a_;
  Blocking blocking_;
  std::byte* block_;
  std::byte* term_;
  std::byte* spare_;
};

template <class T>
void multiply_as(const Multiplier& multiplier, const Product& product, const WindowedMatrix& a, int64_t first_row,
                 std::byte* scratch) {
  const WindowMultiplier<T> typed(multiplier, product, a, scratch);
  if (a.taps_are_rows) {
    typed.multiply_rows_of_taps(first_row);
  } else {
    typed.multiply_rows_of_windows(first_row);
  }
}

}  // namespace

Walk::Walk(IntArrayRef extents, IntArrayRef strides) {
  for (size_t dim = extents.size(); dim-- > 0;) {
    if (extents[dim] == 1) continue;
    Dim& outermost = dims_[rank_ - 1];
    if (outermost.extent == 1) {
      outermost = {.extent = extents[dim], .stride = strides[dim]};
    } else if (strides[dim] == outermost.extent * outermost.stride) {
      outermost.extent *= extents[dim];
    } else {
      dims_.at(rank_++) = {.extent = extents[dim], .stride = strides[dim]};
    }
  }
}

void Walk::list_places(int64_t first, int64_t count, bool by_runs, int64_t* places) const {
  const size_t innermost = by_runs && dims_[0].stride == 1 ? 1 : 0;
  std::array<int64_t, kMostDims> index{};
  int64_t place = 0;
  for (size_t dim = innermost; dim < rank_; ++dim) {
    index[dim] = first % dims_[dim].extent;
    first /= dims_[dim].extent;
    place += index[dim] * dims_[dim].stride;
  }
  const Dim& inner = dims_.at(innermost);
  while (count > 0) {
    const int64_t steps = std::min(count, inner.extent - index[innermost]);
    for (int64_t step = 0; step < steps; ++step) *places++ = place + (step * inner.stride);
    count -= steps;
    place -= std::exchange(index[innermost], 0) * inner.stride;
    for (size_t dim = innermost + 1; dim < rank_; ++dim) {
      place += dims_[dim].stride;
      if (++index[dim] < dims_[dim].extent) break;
      place -= dims_[dim].extent * dims_[dim].stride;
      index[dim] = 0;
    }
  }
}

int64_t window_scratch_bytes(const Multiplier& multiplier, int64_t element_bytes, const Product& product,
                             bool taps_are_rows) {
  const Blocking blocking(product, element_bytes, taps_are_rows);
  Product part = product;
  part.m = taps_are_rows ? blocking.taps : blocking.windows;
  part.a = {.row_stride = blocking.window_stride, .column_stride = 1};
  if (taps_are_rows) {
    part.k = blocking.windows;
    std::swap(part.a.row_stride, part.a.column_stride);
    part.c = {.row_stride = product.n, .column_stride = 1};
  }
  return (blocking.own_elements() * element_bytes) + multiplier.scratch_bytes(part);
}

void multiply_windows(const Multiplier& multiplier, int64_t element_bytes, const Product& product,
                      const WindowedMatrix& a, int64_t first_row, std::byte* scratch) {
  if (element_bytes == sizeof(float)) {
    multiply_as<float>(multiplier, product, a, first_row, scratch);
  } else {
    multiply_as<double>(multiplier, product, a, first_row, scratch);
  }
}

}  // namespace weft::kernels
