#include "kernels/routines.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <vector>

#include "tests/support/random.hpp"

namespace weft::kernels {
namespace {

using Numbers = std::vector<int64_t>;

template <class T>
Strided array_of(std::vector<T>& elements, const Numbers& strides) {
  return {.data = reinterpret_cast<std::byte*>(elements.data()), .strides = strides};
}

template <class T>
void expect_stable_orders(ScalarType dtype, const std::function<T()>& draw) {
  for (const int64_t length : {0, 1, 2, 32, 33, 64, 100, 512, 5000}) {
    std::vector<T> keys(length);
    std::ranges::generate(keys, draw);
    const auto is_less = [&](int64_t a, int64_t b) {
      return keys[a] < keys[b] || (std::isnan(keys[b]) && !std::isnan(keys[a]));
    };
    for (const bool is_descending : {false, true}) {
      Numbers expected(length);
      std::iota(expected.begin(), expected.end(), 0);
      std::ranges::stable_sort(expected,
                               [&](int64_t a, int64_t b) { return is_descending ? is_less(b, a) : is_less(a, b); });
      for (const int32_t wanted : {0, 1, 2, 8, 64}) {
        Numbers order(length, -1);
        const int64_t count = wanted == 0 ? length : std::min<int64_t>(wanted, length);
        argsort(dtype, {length}, array_of(keys, {1}), array_of(order, {1}), is_descending, count);
        ASSERT_TRUE(std::equal(order.begin(), order.begin() + count, expected.begin())) << wanted << " of " << length;
      }
    }
  }
}

template <class T>
T awkward_float(support::Random& random) {
  using Limits = std::numeric_limits<T>;
  const T magnitude = random.one_of<T>({0, 1, 1 + Limits::epsilon(), Limits::denorm_min(), Limits::max(),
                                        Limits::infinity(), Limits::quiet_NaN(), static_cast<T>(random.uniform(0, 9))});
  return random.chance(0.5) ? magnitude : -magnitude;
}

TEST(Argsort, IsStableWhateverTheRangeOfTheKeys) {
  support::Random random(1);
  for (const int64_t most : Numbers{0, 1, 7, 3000, 1 << 30, int64_t{1} << 40})
    expect_stable_orders<int64_t>(kInt64, [&] { return random.between(-most / 2, most); });
  expect_stable_orders<int32_t>(kInt32, [&] { return static_cast<int32_t>(random.bits()); });
  expect_stable_orders<int64_t>(kInt64,
                                [&] { return random.one_of<int64_t>({INT64_MIN, INT64_MAX, random.between(-5, 5)}); });
  expect_stable_orders<float>(kFloat32, [&] { return awkward_float<float>(random); });
  expect_stable_orders<double>(kFloat64, [&] { return awkward_float<double>(random); });
}

TEST(ScatterAdd, RowsAreAddedInOrderOnAnyNumberOfThreads) {
  constexpr int64_t kTargetRows = 301;
  support::Random random(2);
  for (const int64_t width : {1, 7, 8, 67, 1000}) {
    const int64_t rows = 500'000 / width;
    std::vector<float> values(rows * width);
    std::ranges::generate(values, [&] { return static_cast<float>(random.uniform(-1, 1)); });
    Numbers indices(rows);
    std::ranges::generate(indices, [&] { return random.below(kTargetRows); });
    std::vector<float> expected(kTargetRows * width);
    for (int64_t i = 0; i < rows * width; ++i) expected[indices[i / width] * width + i % width] += values[i];

    for (const int threads : {1, 2, 3}) {
      std::vector<float> totals(expected.size());
      scatter({.shape = {rows, width},
               .arrays = {array_of(values, {width, 1}), array_of(indices, {1, 0}), array_of(totals, {0, 1})},
               .indexed_stride = width,
               .threads = threads});
      EXPECT_TRUE(totals == expected) << "width " << width << ", threads " << threads;
    }
  }
}

TEST(Cumsum, RowsAndColumnsAreSummedAlike) {
  constexpr int64_t kLength = 5;
  for (const int64_t lines : {1, 2, 3, 16, 35}) {
    for (const Numbers& strides : {Numbers{kLength, 1}, Numbers{1, lines}}) {
      std::vector<float> source(lines * kLength);
      std::iota(source.begin(), source.end(), 0.0F);
      std::vector<float> sums(source.size());
      scan(Combiner::add, kFloat32, {lines, kLength}, array_of(source, strides), array_of(sums, strides));
      for (int64_t line = 0; line < lines; ++line) {
        float total = 0;
        for (int64_t i = 0; i < kLength; ++i) {
          const int64_t at = line * strides[0] + i * strides[1];
          EXPECT_EQ(sums[at], total += source[at]);
        }
      }
    }
  }
}

}  // namespace
}  // namespace weft::kernels
