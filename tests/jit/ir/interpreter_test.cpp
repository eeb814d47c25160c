// The interpreter is the other back ends' oracle, so it is checked here against values worked out beforehand.
#include "jit/ir/interpreter.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "tests/jit/ir/loop_writer.hpp"
#include "weft/error.hpp"

namespace weft::jit {
namespace {

using testing::ElementsAre;

constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

template <class Result>
Result result_of(LoopWriter& writer, int32_t value) {
  writer.store(value);
  Result result{};
  const PortArgument argument = port_on(&result, 0);
  interpret(writer.loop(), &argument, 1, 1);
  return result;
}

template <class T>
T apply(ScalarOp op, T a, T b = {}) {
  LoopWriter writer;
  const int32_t first = writer.constant(dtype_of<T>(), a);
  const int32_t second = trace::info(op).arity == 2 ? writer.constant(dtype_of<T>(), b) : -1;
  return result_of<T>(writer, writer.compute(op, first, second));
}

template <class To, class From>
To cast(From value, ScalarType to = dtype_of<To>(), ScalarOp op = ScalarOp::cast) {
  LoopWriter writer;
  return result_of<To>(writer, writer.cast(writer.constant(dtype_of<From>(), value), to, op));
}

TEST(Interpreter, WrapsIntegers) {
  EXPECT_EQ(apply<uint8_t>(ScalarOp::add, 200, 100), 44);
  EXPECT_EQ(apply<int8_t>(ScalarOp::abs, -128), -128);
  EXPECT_EQ(apply<int16_t>(ScalarOp::mul, 300, 300), 24464);
  EXPECT_EQ(apply<int64_t>(ScalarOp::neg, kLowest), kLowest);
  EXPECT_FALSE(apply(ScalarOp::bit_not, true));
}

TEST(Interpreter, DividesAnyIntegers) {
  EXPECT_EQ(apply(ScalarOp::div, -7, 2), -3);
  EXPECT_EQ(apply(ScalarOp::rem, -7, 2), -1);
  EXPECT_EQ(apply(ScalarOp::div, 7, 0), 0);
  EXPECT_EQ(apply(ScalarOp::rem, 7, 0), 0);
  EXPECT_EQ(apply<int64_t>(ScalarOp::div, kLowest, -1), kLowest);
  EXPECT_EQ(apply<int64_t>(ScalarOp::rem, kLowest, -1), 0);
}

TEST(Interpreter, PassesNanThroughMinAndMax) {
  for (const ScalarOp op : {ScalarOp::min, ScalarOp::max}) {
    EXPECT_TRUE(std::isnan(apply(op, kNan, 1.0F)));
    EXPECT_TRUE(std::isnan(apply(op, 1.0F, kNan)));
  }
}

TEST(Interpreter, ComputesFloatFunctions) {
  EXPECT_EQ(apply(ScalarOp::round, 2.5), 2);
  EXPECT_EQ(apply(ScalarOp::rem, -7.5, 2.0), -1.5);
  EXPECT_DOUBLE_EQ(apply(ScalarOp::sigmoid, std::log(3.0)), 0.75);
  EXPECT_EQ(apply(ScalarOp::sigmoid, -100.0F), std::exp(-100.0F));
}

TEST(Interpreter, Casts) {
  EXPECT_EQ(cast<uint8_t>(-1.9F), 255);
  EXPECT_EQ(cast<int64_t>(kNan), kLowest);
  EXPECT_TRUE(cast<bool>(256));
  EXPECT_EQ(cast<uint16_t>(1.5F, kFloat16), 0x3e00);
  EXPECT_EQ(cast<int32_t>(-2.0F, kInt32, ScalarOp::bitcast), static_cast<int32_t>(0xc0000000U));
}

TEST(Interpreter, RejectsAnOpOfTheWrongDtype) {
  EXPECT_THROW(apply(ScalarOp::exp, 1), Error);
  EXPECT_THROW(apply(ScalarOp::bit_not, 1.0F), Error);
}

TEST(Interpreter, FollowsStridesIndicesAndOffsets) {
  LoopWriter writer;
  const int32_t offset = writer.load(kInt64, kPerColumn);
  const int32_t picked = writer.gather(kInt32, offset, kPerRow);
  writer.store(writer.compute(ScalarOp::add, picked, writer.index(kInt32, kStrided)), kStrided);

  const std::array<int64_t, 3> offsets{2, 0, 1};
  const std::array table{1, 2, 3, 4, 5, 6};
  std::array<int32_t, 6> transposed{};
  const std::array arguments{port_on(offsets.data(), 0), port_on(table.data(), 3, 0),
                             PortArgument{.start = 100, .row_stride = 100, .column_stride = -10},
                             port_on(transposed.data(), 1, 2)};
  interpret(writer.loop(), arguments.data(), 2, 3);
  EXPECT_THAT(transposed, ElementsAre(103, 206, 91, 194, 82, 185));
}

TEST(Interpreter, ReducesRowsThatSpanSeveralStrips) {
  LoopWriter writer;
  const int32_t value = writer.load(kFloat32);
  writer.reduce(ScalarOp::add, value, kInt64);
  writer.accumulate(ScalarOp::min, value, kPerRow);
  writer.accumulate(ScalarOp::add, value, kScalar);
  writer.accumulate(ScalarOp::add, value, kPerColumn);

  constexpr int64_t kColumns = 301;
  std::vector<float> values(2 * kColumns);
  std::iota(values.begin(), values.end(), 1.0F);
  std::array<int64_t, 2> row_sums{-1, -1};
  std::array<float, 2> least{0.5F, 1000};
  float total = 7;
  std::vector<float> column_sums(kColumns, 1000);
  const std::array arguments{port_on(values.data(), kColumns), port_on(row_sums.data(), 1, 0),
                             port_on(least.data(), 1, 0), port_on(&total, 0, 0), port_on(column_sums.data(), 0)};
  interpret(writer.loop(), arguments.data(), 2, kColumns);
  EXPECT_THAT(row_sums, ElementsAre(301 * 151, 301 * 452));
  EXPECT_THAT(least, ElementsAre(0.5F, 302.0F));
  EXPECT_EQ(total, 7 + 301 * 603);
  EXPECT_EQ(column_sums.front(), 1000 + 1 + 302);
  EXPECT_EQ(column_sums.back(), 1000 + 301 + 602);
}

}  // namespace
}  // namespace weft::jit
