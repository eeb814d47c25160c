// Numbers that an integer dtype cannot hold give the right result or an error, and never wrap.
#include <gmock/gmock.h>

#include "tests/support/cost.hpp"
#include "weft/core.hpp"

namespace weft {
namespace {

using support::elements;
using testing::ElementsAre;

TEST(IntegerLimits, PowUsesEveryBitOfItsExponent) {
  EXPECT_THAT(elements(tensor({2, 3}, kInt8).pow(128)), ElementsAre(0, 1));
  EXPECT_THROW(tensor({3}, kInt32).pow(int64_t{1} << 31), Error);
}

TEST(IntegerLimits, ALimitThatWouldWrapIsRefused) {
  EXPECT_THROW(tensor({1}, kInt8).clamp_min(200), Error);
  EXPECT_THROW(tensor({1}, kInt8).clamp_max(-200), Error);
  EXPECT_THROW(tensor({1}, kUInt8).clamp_max(-1), Error);
  EXPECT_THROW(hardtanh(tensor({1}, kInt8), 200, 300), Error);
  EXPECT_THROW(hardtanh(tensor({1}, kUInt8), -5, -1), Error);
  EXPECT_THAT(elements(hardtanh(tensor({-7, 7}, kInt8), -1000, 1)), ElementsAre(-7, 1));
  EXPECT_THAT(elements(tensor({1, 2}, kInt8).clamp(-200, 200)), ElementsAre(1, 2));
}

TEST(IntegerLimits, AbsurdCountsAreRefused) {
  EXPECT_THROW(one_hot(tensor({INT64_MAX})), Error);
  EXPECT_THROW(meshgrid(std::vector<Tensor>(40, ones({1})), "ij"), Error);
}

}  // namespace
}  // namespace weft
