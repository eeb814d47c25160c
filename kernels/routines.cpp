#include "kernels/routines.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <limits>
#include <numeric>

#include "kernels/element.hpp"
#include "kernels/memory.hpp"
#include "kernels/sorter.hpp"
#include "kernels/threads.hpp"
#include "kernels/tuning.hpp"
#include "kernels/vectorised.hpp"

namespace weft::kernels {
namespace {

template <class T>
auto widened(T value) {
  return static_cast<std::conditional_t<kIsShortFloat<T>, float, T>>(value);
}

// Integers wrap, which is defined only for unsigned types.
template <class Operation>
constexpr auto kWrapping = []<class T>(T a, T b) {
  using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, decltype(widened(a))>;
  return static_cast<T>(Operation()(static_cast<Wide>(a), static_cast<Wide>(b)));
};

template <class IsBetter>
constexpr auto kExtreme = []<class T>(T old, T value) {
  return IsBetter()(widened(value), widened(old)) || std::isnan(widened(value)) ? value : old;
};

// Calls `visit` with the function of any combiner but `replace`.
template <class Visit>
void visit_combiner(Combiner combiner, const Visit& visit) {
  switch (combiner) {
    case Combiner::mul: return visit(kWrapping<std::multiplies<>>);
    case Combiner::min: return visit(kExtreme<std::less<>>);
    case Combiner::max: return visit(kExtreme<std::greater<>>);
    default: return visit(kWrapping<std::plus<>>);
  }
}

// Combines whole blocks from `done` on, and returns where they end. The compiler vectorises a block, since its length
// is fixed.
template <int64_t kBytes, class T, class Combine>
int64_t combine_blocks(T* __restrict totals, const T* __restrict values, int64_t done, int64_t length,
                       const Combine& combine) {
  constexpr int64_t kBlock = std::max<int64_t>(kBytes / sizeof(T), 1);
  for (; done + kBlock <= length; done += kBlock) {
#pragma GCC unroll 8
    for (int64_t i = 0; i < kBlock; ++i) totals[done + i] = combine(totals[done + i], values[done + i]);
  }
  return done;
}

template <class T, class Combine>
void combine_rows(T* totals, const T* values, int64_t length, const Combine& combine) {
  int64_t done = combine_blocks<32>(totals, values, 0, length, combine);
  done = combine_blocks<16>(totals, values, done, length, combine);
  combine_blocks<1>(totals, values, done, length, combine);
}

// For a scatter of whole rows, as in an embedding's gradient. Each thread owns some of the target's rows, reads every
// index, and skips the rows of others. That needs no atomics, and sums in the same order as one thread would.
template <class T, class Combine>
void scatter_rows(const Scatter& arguments, const Combine& combine) {
  const auto* const values = reinterpret_cast<const T*>(arguments.arrays[0].data);
  const auto* const indices = reinterpret_cast<const int64_t*>(arguments.arrays[1].data);
  auto* const target = reinterpret_cast<T*>(arguments.arrays[2].data);
  const int64_t width = arguments.shape.back();
  const int64_t row_bytes = width * int64_t{sizeof(T)};
  const IntArrayRef rows = arguments.shape.slice(0, arguments.shape.size() - 1);
  std::array<Strided, 3> by_row = arguments.arrays;
  for (Strided& array : by_row) array.strides = array.strides.slice(0, rows.size());
  const auto scatter_if = [&](const auto& is_owned) {
    const auto scatter_line = [&](const auto& offsets, int64_t count) {
      const auto index_of = [first = indices + offsets[1], step = by_row[1].inner_stride()](int64_t row) {
        return first[row * step];
      };
      const auto target_of = [index_of, first = target + offsets[2], step = by_row[2].inner_stride(),
                              stride = arguments.indexed_stride](int64_t row) {
        return first + (row * step) + (index_of(row) * stride);
      };
      const int64_t value_step = by_row[0].inner_stride();
      for (int64_t row = 0; row < count; ++row) {
        const int64_t later = row + tuning::kScatteredRowsAhead;
        if (later < count && is_owned(index_of(later))) prefetch_start(target_of(later), row_bytes);
        if (is_owned(index_of(row)))
          combine_rows(target_of(row), values + offsets[0] + (row * value_step), width, combine);
      }
    };
    for_each_line(rows, by_row, [&](const auto& offsets, int64_t count) {
      // Code for each instruction set would be wasted on the other dtypes.
      if constexpr (std::is_same_v<T, float>)
        return run_vectorised(arguments.isa, [&] { scatter_line(offsets, count); });
      scatter_line(offsets, count);
    });
  };

  const int64_t bytes =
      std::reduce(arguments.shape.begin(), arguments.shape.end(), int64_t{sizeof(T)}, std::multiplies());
  const auto threads =
      static_cast<int>(std::min<int64_t>(arguments.threads, bytes / tuning::kLeastScatteredBytesPerThread));
  if (threads < 2 || row_bytes < 2 * kCacheLine) return scatter_if([](int64_t /*index*/) { return true; });
  const auto shift = std::bit_width(tuning::kOwnedBytes / row_bytes / 2);
  parallel_for(threads, threads, [&](int64_t task, int /*worker*/) {
    scatter_if([&](int64_t index) { return (index >> shift) % threads == task; });
  });
}

void save_targets(const Scatter& arguments) {
  const int64_t size = elementSize(arguments.dtype);
  const Strided& index = arguments.arrays[1];
  const Strided& target = arguments.arrays[2];
  const bool has_whole_rows = index.inner_stride() == 0 && target.inner_stride() == 1;
  for_each_line(arguments.shape, arguments.arrays, [&](const auto& offsets, int64_t length) {
    const int64_t* const at = reinterpret_cast<const int64_t*>(index.data) + offsets[1];
    const int64_t run = has_whole_rows ? length : 1;
    for (int64_t i = 0; i < length; i += run) {
      const int64_t offset = (i * target.inner_stride()) + (at[i * index.inner_stride()] * arguments.indexed_stride);
      arguments.journal->save(target.data + ((offsets[2] + offset) * size), run * size);
    }
  });
}

template <class T, class Combine>
void scatter_by(const Scatter& arguments, const Combine& combine) {
  if (arguments.journal != nullptr) save_targets(arguments);
  const Strided& values = arguments.arrays[0];
  const Strided& index = arguments.arrays[1];
  const Strided& target = arguments.arrays[2];
  const int64_t value_step = values.inner_stride();
  const int64_t index_step = index.inner_stride();
  const int64_t target_step = target.inner_stride();
  if (index_step == 0 && value_step == 1 && target_step == 1) return scatter_rows<T>(arguments, combine);

  const int64_t indexed_stride = arguments.indexed_stride;
  for_each_line(arguments.shape, arguments.arrays, [&](const auto& offsets, int64_t length) {
    const T* const from = reinterpret_cast<const T*>(values.data) + offsets[0];
    const int64_t* const at = reinterpret_cast<const int64_t*>(index.data) + offsets[1];
    T* const to = reinterpret_cast<T*>(target.data) + offsets[2];
    for (int64_t i = 0; i < length; ++i) {
      T& total = to[(i * target_step) + (at[i * index_step] * indexed_stride)];
      total = combine(total, from[i * value_step]);
    }
  });
}

// A signed integer that orders as the element does. All NaNs are equal, and so are the two zeros.
template <class T>
int64_t sort_key(T element) {
  if constexpr (std::is_integral_v<T>) {
    return element;
  } else {
    using Bits = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
    // No branch, since signs are as good as random.
    const Bits sign = std::bit_cast<Bits>(element) >> std::numeric_limits<Bits>::digits;
    const Bits magnitude = std::bit_cast<Bits>(element) & std::numeric_limits<Bits>::max();
    const bool is_nan = magnitude > std::bit_cast<Bits>(std::numeric_limits<T>::infinity());
    return is_nan ? std::numeric_limits<Bits>::max() : (magnitude ^ sign) - sign;
  }
}

template <class T>
void argsort_lines(IntArrayRef shape, const Strided& source, const Strided& target, bool is_descending, size_t wanted,
                   Isa isa) {
  const int64_t source_step = source.inner_stride();
  std::vector<int64_t> keys(shape.back());
  Sorter sorter(isa, /*has_narrow_keys=*/sizeof(T) <= sizeof(int32_t));
  for_each_line(shape, std::array{source, target}, [&](const auto& offsets, int64_t length) {
    const T* const from = reinterpret_cast<const T*>(source.data) + offsets[0];
    run_vectorised(isa, [from, length, source_step, to = keys.data(), flip = is_descending ? ~int64_t{0} : 0] {
      for (int64_t i = 0; i < length; ++i) to[i] = sort_key(from[i * source_step]) ^ flip;
    });
    int64_t* const order = reinterpret_cast<int64_t*>(target.data) + offsets[1];
    sorter.find_order(keys, wanted, order, target.inner_stride());
  });
}

// Lines of one length, evenly spaced.
template <class T>
struct Lines {
  T* first = nullptr;
  int64_t spacing = 0;
  int64_t step = 0;
};

// Scans kGroup lines at a time, from `line` on, and returns the first line left over. A group's lines are
// independent, so they overlap, and lines that are adjacent columns share cache lines.
template <int64_t kGroup, class T, class Combine>
int64_t scan_in_groups(Lines<const T> source, Lines<T> target, int64_t length, int64_t line, int64_t lines,
                       const Combine& combine) {
  using Total = std::conditional_t<std::is_integral_v<T>, int64_t, double>;
  for (; line + kGroup <= lines; line += kGroup) {
    std::array<Total, kGroup> totals{};
    for (int64_t member = 0; member < kGroup; ++member)
      totals[member] = target.first[(line + member) * target.spacing] = source.first[(line + member) * source.spacing];
    for (int64_t i = 1; i < length; ++i) {
      const T* const from = source.first + (line * source.spacing) + (i * source.step);
      T* const to = target.first + (line * target.spacing) + (i * target.step);
#pragma GCC unroll 16
      for (int64_t member = 0; member < kGroup; ++member) {
        totals[member] = combine(totals[member], static_cast<Total>(from[member * source.spacing]));
        to[member * target.spacing] = static_cast<T>(totals[member]);
      }
    }
  }
  return line;
}

template <class T, class Combine>
void scan_lines(IntArrayRef shape, const Strided& source, const Strided& target, const Combine& combine) {
  const int64_t length = shape.back();
  if (length == 0) return;
  const IntArrayRef outer = shape.slice(0, shape.size() - 1);
  const auto spacing_of = [&](const Strided& array) { return outer.empty() ? 0 : array.strides[outer.size() - 1]; };
  for_each_line(outer, std::array{source, target}, [&](const auto& offsets, int64_t lines) {
    const Lines<const T> from{reinterpret_cast<const T*>(source.data) + offsets[0], spacing_of(source),
                              source.inner_stride()};
    const Lines<T> to{reinterpret_cast<T*>(target.data) + offsets[1], spacing_of(target), target.inner_stride()};
    int64_t line = to.spacing == 1 ? scan_in_groups<kCacheLine / sizeof(T)>(from, to, length, 0, lines, combine) : 0;
    line = scan_in_groups<2>(from, to, length, line, lines, combine);
    scan_in_groups<1>(from, to, length, line, lines, combine);
  });
}

}  // namespace

void scatter(const Scatter& arguments) {
  visit_kernel_dtype(arguments.dtype, [&]<class T>(T) {
    if (arguments.combiner == Combiner::replace)
      return scatter_by<T>(arguments, [](T /*old*/, T value) { return value; });
    visit_combiner(arguments.combiner, [&](const auto& combine) { scatter_by<T>(arguments, combine); });
  });
}

void combine_arrays(Combiner combiner, ScalarType dtype, int64_t length, const std::byte* arrays, int64_t count,
                    std::byte* totals, int threads) {
  visit_kernel_dtype(dtype, [&]<class T>(T) {
    const int64_t share =
        round_up(ceil_div(tuning::kLeastScatteredBytesPerThread, std::max<int64_t>(count, 1)), kCacheLine) /
        int64_t{sizeof(T)};
    const int64_t tasks = ceil_div(length, share);
    parallel_for(tasks, static_cast<int>(std::min<int64_t>(threads, tasks)), [&](int64_t task, int /*worker*/) {
      const int64_t first = task * share;
      visit_combiner(combiner, [&](const auto& combine) {
        for (int64_t array = 0; array < count; ++array) {
          combine_rows(reinterpret_cast<T*>(totals) + first,
                       reinterpret_cast<const T*>(arrays) + (array * length) + first, std::min(share, length - first),
                       combine);
        }
      });
    });
  });
}

void argsort(ScalarType dtype, IntArrayRef shape, const Strided& source, const Strided& target, bool is_descending,
             int64_t wanted, Isa isa) {
  visit_compute_dtype(dtype, [&]<class T>(T) { argsort_lines<T>(shape, source, target, is_descending, wanted, isa); });
}

void scan(Combiner combiner, ScalarType dtype, IntArrayRef shape, const Strided& source, const Strided& target) {
  visit_compute_dtype(dtype, [&]<class T>(T) {
    visit_combiner(combiner, [&](const auto& combine) { scan_lines<T>(shape, source, target, combine); });
  });
}

}  // namespace weft::kernels
