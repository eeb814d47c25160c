// uint16, uint32 and uint64, which kernels hold as signed integers.
#include <gmock/gmock.h>

#include "weft/core.hpp"

namespace weft {
namespace {

using testing::ElementsAre;

template <class T>
Tensor holding(std::vector<T> numbers) {
  return from_bytes(std::as_bytes(std::span(numbers)), std::ssize(numbers), dtype_of<T>());
}

template <class T>
std::vector<T> converted_to(const Tensor& source) {
  std::vector<T> numbers(source.numel());
  source.to(dtype_of<T>()).copy_to(std::as_writable_bytes(std::span(numbers)));
  return numbers;
}

class Unsigned : public testing::TestWithParam<Mode> {
  ModeGuard mode_{GetParam()};
};

INSTANTIATE_TEST_SUITE_P(, Unsigned, testing::Values(Mode::fused, Mode::eager, Mode::reference));

TEST_P(Unsigned, TheHighBitIsNoSign) {
  EXPECT_THAT(converted_to<int64_t>(holding<uint16_t>({65535, 7}).flip(0)), ElementsAre(7, 65535));
  EXPECT_THAT(converted_to<float>(holding<uint32_t>({UINT32_MAX})), ElementsAre(0x1p32));
  EXPECT_THAT(converted_to<double>(holding<uint64_t>({UINT64_MAX - 2047, 3})), ElementsAre(0x1p64 - 2048, 3));
  EXPECT_THAT(converted_to<uint64_t>(holding<uint16_t>({40000})), ElementsAre(40000));
  EXPECT_THAT(converted_to<uint64_t>(holding<double>({0x1.8p63, 5.5}) * 1), ElementsAre(uint64_t{3} << 62, 5));
  EXPECT_THAT(converted_to<uint32_t>(holding<int16_t>({-1})), ElementsAre(UINT32_MAX));
  EXPECT_EQ(holding<uint64_t>({UINT64_MAX}).item<double>(), 0x1p64);
  EXPECT_EQ(full({1}, UINT64_MAX, kFloat64).item<double>(), 0x1p64);
  EXPECT_EQ(str(holding<uint64_t>({UINT64_MAX}).item()), "18446744073709551615");
  EXPECT_THROW(holding<uint64_t>({UINT64_MAX}).item<int64_t>(), Error);
  EXPECT_EQ(full({1}, UINT64_MAX, kUInt64).item<uint64_t>(), UINT64_MAX);
}

TEST_P(Unsigned, TokensAreBatchedAndCompared) {
  std::vector<uint16_t> file{1, 50256, 2, 40000};
  const Tensor tokens = from_blob(file.data(), {4}, kUInt16);
  EXPECT_THAT(converted_to<int64_t>(stack({tokens.slice(0, 0, 2), tokens.index({tensor({3, 2})})})),
              ElementsAre(1, 50256, 40000, 2));
  EXPECT_THAT(converted_to<int32_t>(tokens > 32768), ElementsAre(0, 1, 0, 1));
  EXPECT_EQ(tokens.max().item<int64_t>(), 50256);
  EXPECT_EQ(tokens.sum().item<int64_t>(), 90259);
  const Tensor copy = tokens.clone();
  copy.index_put_({tensor({0})}, 60000);
  EXPECT_EQ(copy[0].item<int64_t>(), 60000);
}

TEST_P(Unsigned, WhatWouldNeedAWiderTypeThrows) {
  const Tensor x = holding<uint64_t>({UINT64_MAX, 1});
  EXPECT_TRUE(x.eq(x).all().item<bool>());
  EXPECT_THROW(x.lt(2), Error);
  EXPECT_THROW(x.max(), Error);
  EXPECT_THROW(x.sort(), Error);
  EXPECT_THROW(x + ones({2}, kInt32), Error);
}

}  // namespace
}  // namespace weft
