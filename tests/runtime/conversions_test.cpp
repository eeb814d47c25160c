// Numbers and lists, on their way into tensors and out.
#include <gmock/gmock.h>

#include <cmath>

#include "tests/support/elements.hpp"
#include "weft/core.hpp"

namespace weft {
namespace {

using support::elements;
using testing::ElementsAre;

TEST(Conversions, AListKeepsItsType) {
  EXPECT_EQ(tensor(std::vector<uint8_t>{200}).dtype(), kUInt8);
  EXPECT_EQ(tensor(std::vector<int8_t>{-1}).dtype(), kInt8);
  EXPECT_EQ(tensor({int16_t{1}, int16_t{2}}).dtype(), kInt16);
  EXPECT_EQ(tensor(std::vector<int>{}).dtype(), kInt64);
  EXPECT_EQ(tensor(std::vector<double>{}).dtype(), kFloat32);
  const std::array flags{false, false, true};
  EXPECT_THAT(ArrayRef<bool>(flags).vec(), ElementsAre(false, false, true));
  EXPECT_THAT(elements(tensor(ArrayRef<bool>(flags))), ElementsAre(0, 0, 1));
}

TEST(Conversions, ANumberThatDoesNotFitIsRefused) {
  EXPECT_THROW(tensor(int64_t{3'000'000'000}).item<int>(), Error);
  EXPECT_THROW(tensor(256).item<uint8_t>(), Error);
  EXPECT_THROW(tensor(std::nan("")).item<int64_t>(), Error);
  EXPECT_THROW(tensor(0x1p63).item<int64_t>(), Error);
  EXPECT_THROW(tensor(1e300, kFloat64).item<float>(), Error);
  EXPECT_EQ(tensor(INT32_MIN).item<int>(), INT32_MIN);
  EXPECT_EQ(tensor(-2.75).item<int>(), -2);
  EXPECT_TRUE(std::isinf(ones({}).div(0).item<float>()));
}

TEST(Conversions, AnUndefinedTensorIsEmptyAndNowhere) {
  EXPECT_EQ(Tensor().numel(), 0);
  EXPECT_FALSE(Tensor().is_cuda() || Tensor().is_cpu());
}

}  // namespace
}  // namespace weft
