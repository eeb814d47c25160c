#include "kernels/matmul.hpp"

#include <gtest/gtest.h>

#include <array>
#include <limits>

#include "weft/error.hpp"

namespace weft::kernels {
namespace {

template <class T, size_t kSize>
Matrix view(std::array<T, kSize>& values, int64_t row_stride, int64_t column_stride) {
  return {reinterpret_cast<std::byte*>(values.data()), row_stride, column_stride};
}

void multiply(ScalarType dtype, const Product& product) {
  alignas(64) std::array<std::byte, 1024> scratch{};
  const Multiplier& multiplier = portable_multiplier(dtype);
  ASSERT_LE(multiplier.scratch_bytes(product), std::ssize(scratch));
  multiplier.multiply(product, scratch.data());
}

TEST(PortableMultiplier, MultipliesByATransposedMatrix) {
  std::array<float, 6> a{1, 2, 3, 4, 5, 6};
  std::array<float, 6> b{1, 0, -1, 2, 1, 0};
  std::array<float, 4> c{};
  multiply(kFloat32, {.m = 2, .n = 2, .k = 3, .a = view(a, 3, 1), .b = view(b, 1, 3), .c = view(c, 2, 1)});
  EXPECT_EQ(c, (std::array<float, 4>{-2, 4, -2, 13}));
}

TEST(PortableMultiplier, WrapsIntegers) {
  std::array<int64_t, 2> a{std::numeric_limits<int64_t>::max(), 1};
  std::array<int64_t, 2> b{3, 5};
  std::array<int64_t, 1> c{};
  multiply(kInt64, {.m = 1, .n = 1, .k = 2, .a = view(a, 2, 1), .b = view(b, 1, 1), .c = view(c, 1, 1)});
  EXPECT_EQ(c[0], std::numeric_limits<int64_t>::min() + 2);
}

TEST(PortableMultiplier, RejectsOtherDtypes) { EXPECT_THROW(portable_multiplier(kBool), Error); }

}  // namespace
}  // namespace weft::kernels
