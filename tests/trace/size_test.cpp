// Symbolic sizes: their one form, and that every proof holds at every point.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <random>

#include "trace/builders.hpp"
#include "trace/symbol.hpp"

namespace weft::trace {
namespace {

Size symbol(int64_t index, const Size& bound = 100) { return graph_symbol(index, bound, upper_bound(bound) / 2); }

TEST(Size, NumbersStayNumbers) {
  EXPECT_EQ((Size(6) * 7 - 2).constant(), 40);
  EXPECT_EQ(floor_div(-7, 2), -4);
  EXPECT_EQ(floor_div(7, 0), 0);
  EXPECT_EQ(min(3, 4), 3);
  EXPECT_EQ(max(3, 4), 4);
  EXPECT_EQ(Size(-Size::kLargest).constant(), -Size::kLargest);
}

TEST(Size, OverflowThrows) {
  EXPECT_THROW(Size{INT64_MAX}, Error);
  EXPECT_THROW(Size(Size::kLargest) + 1, Error);
  EXPECT_THROW(Size(int64_t{1} << 40) * (int64_t{1} << 40), Error);
  const Size square = symbol(0, Size::kLargest) * symbol(0, Size::kLargest);
  EXPECT_THROW(value_at(square, std::array{int64_t{1} << 40}), Error);
  EXPECT_EQ(upper_bound(square), Size::kLargest);
}

TEST(Size, EqualPolynomialsAreEqualHoweverTheyWereMade) {
  const Size a = symbol(0);
  const Size b = symbol(1);
  EXPECT_EQ((a + b) * (a - b), (a * a) - (b * b));
  EXPECT_EQ(hash_value((a + b) * 2), hash_value(b + a + a + b));
  EXPECT_EQ(min(a, b), min(b, a));
  EXPECT_EQ(hash_value(min(a, b)), hash_value(min(b, a)));
  EXPECT_NE(floor_div(a, b), floor_div(b, a));
  EXPECT_NE(a, b);
  EXPECT_TRUE((a + 3 - a).is_constant());
}

TEST(Size, DividesExactlyOrNotAtAll) {
  const Size a = symbol(0);
  const Size b = symbol(1);
  EXPECT_EQ(exact_quotient((b - a) * 64, b - a), Size(64));
  EXPECT_EQ(exact_quotient((100 - a) * b * 6, b * 2), (100 - a) * 3);
  EXPECT_EQ(exact_quotient(0, a), Size(0));
  EXPECT_FALSE(exact_quotient(a + 1, a));
  EXPECT_FALSE(exact_quotient(a * 3, 2));
  EXPECT_FALSE(exact_quotient(a, 0));
  EXPECT_EQ(floor_div((a * 4) + 7, 2), (a * 2) + 3);
}

TEST(Size, ThePiecesOfASplitAreOrderedAndAddUp) {
  const Size dim = symbol(0);
  const Size second = symbol(1, dim);
  const Size first = symbol(2, second);
  const std::array lengths{first, second - first, dim - second};
  EXPECT_EQ(lengths[0] + lengths[1] + lengths[2], dim);
  for (const Size& length : lengths) {
    EXPECT_TRUE(is_at_most(0, length)) << length;
    EXPECT_TRUE(is_at_most(length, dim)) << length;
    EXPECT_EQ(upper_bound(length), 100);
  }
  EXPECT_FALSE(is_at_most(second, first));
  EXPECT_FALSE(is_below(first, second));
  EXPECT_EQ(min(first, dim), first);
}

TEST(Size, ClampedPositionsStayWithinTheirDim) {
  const Size dim = symbol(0);
  const Size start = min(3, dim);
  const Size end = max(dim - 2, 0);
  EXPECT_TRUE(is_at_most(start, dim));
  EXPECT_TRUE(is_at_most(end, dim));
  EXPECT_TRUE(is_at_most(0, dim - start));
  EXPECT_TRUE(is_at_most(floor_div(dim, 2), dim));
}

TEST(Size, Prints) {
  const Size a = symbol(0);
  const Size b = symbol(1);
  EXPECT_EQ(str(100 - a), "100 - s0");
  EXPECT_EQ(str((a * b * 4) - b + 2), "4*s0*s1 + 2 - s1");
  EXPECT_EQ(str(-min(a, b)), "-min(s0, s1)");
}

TEST(Size, APinnedSymbolEqualsItsValue) {
  const Size count = computed_size(scalar(kInt64, 7), 0, 30, 15);
  const Size doubled = max(count, 5) * 2;
  EXPECT_NE(doubled, 14);
  for_each_leaf(count, [](Symbol& leaf) { leaf.specialization = 7; });
  EXPECT_EQ(doubled, 14);
  EXPECT_TRUE(is_at_most(3, count));
  EXPECT_EQ(upper_bound(doubled), 14);
  EXPECT_TRUE(specialized(doubled).is_constant());
}

TEST(Size, ALongChainOfBoundsIsDroppedWithoutRecursion) {
  const int64_t before = live_nodes();
  Size last = 1000;
  for (int i = 0; i < 200'000; ++i) last = computed_size(scalar(kInt64, 0), 0, last, 1);
  EXPECT_EQ(upper_bound(last), 1000);
  last = 0;
  EXPECT_EQ(live_nodes(), before);
}

// A size, and what plain arithmetic gives at each point.
struct Sample {
  Size size;
  std::vector<int64_t> values;
};

using Point = std::array<int64_t, 3>;

Sample combined(const Sample& a, const Sample& b, uint64_t operation) {
  const std::array sizes{a.size + b.size,     a.size - b.size,     a.size * b.size,
                         min(a.size, b.size), max(a.size, b.size), floor_div(a.size, b.size)};
  Sample result{.size = sizes[operation], .values = {}};
  for (size_t i = 0; i < a.values.size(); ++i) {
    const int64_t x = a.values[i];
    const int64_t y = b.values[i];
    const auto quotient =
        y == 0 ? 0 : static_cast<int64_t>(std::floor(static_cast<double>(x) / static_cast<double>(y)));
    result.values.push_back(std::array{x + y, x - y, x * y, std::min(x, y), std::max(x, y), quotient}[operation]);
  }
  return result;
}

TEST(Size, RandomExpressionsKeepTheirValuesAndTheirProofsHold) {
  std::vector<Point> points;
  for (int64_t i = 0; i < 5 * 5 * 4; ++i) {
    if (i / 5 % 5 <= i % 5) points.push_back({i % 5, i / 5 % 5, i / 25});
  }
  const Size first = symbol(0, 4);
  std::vector<Sample> leaves;
  for (const Size& size : {first, symbol(1, first), symbol(2, 3), Size(-1), Size(0), Size(2), Size(3)}) {
    leaves.push_back({.size = size, .values = {}});
    for (const Point& point : points) leaves.back().values.push_back(value_at(size, point));
  }

  std::mt19937_64 random(1);
  int64_t proofs = 0;
  for (int round = 0; round < 2000; ++round) {
    std::vector<Sample> made = leaves;
    for (int step = 0; step < 4; ++step) {
      const size_t a = random() % made.size();
      const size_t b = random() % made.size();
      made.push_back(combined(made[a], made[b], random() % 6));
    }
    const Sample& last = made.back();
    const Sample& other = made[random() % (made.size() - 1)];
    const bool is_proved = is_at_most(last.size, other.size);
    proofs += is_proved ? 1 : 0;
    for (size_t i = 0; i < points.size(); ++i) {
      ASSERT_EQ(value_at(last.size, points[i]), last.values[i]) << last.size;
      ASSERT_LE(lower_bound(last.size), last.values[i]) << last.size;
      ASSERT_GE(upper_bound(last.size), last.values[i]) << last.size;
      ASSERT_TRUE(!is_proved || last.values[i] <= other.values[i]) << last.size << " <= " << other.size;
    }
  }
  EXPECT_GT(proofs, 400);
}

}  // namespace
}  // namespace weft::trace
