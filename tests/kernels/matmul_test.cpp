#include "kernels/matmul.hpp"

#include <gtest/gtest.h>

#include <array>
#include <limits>
#include <numeric>
#include <vector>

#include "weft/error.hpp"

namespace weft::kernels {
namespace {

template <class Values>
Matrix view(Values& values, int64_t row_stride, int64_t column_stride) {
  return {reinterpret_cast<std::byte*>(values.data()), row_stride, column_stride};
}

void multiply(ScalarType dtype, const Matmul& matmul) {
  alignas(64) std::array<std::byte, 1024> scratch{};
  const Multiplier& multiplier = portable_multiplier(dtype);
  ASSERT_LE(multiplier.scratch_bytes(matmul), std::ssize(scratch));
  multiplier.multiply(matmul, scratch.data());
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

TEST(PortableMultiplier, TakesNoMoreScratchForALongerMatmul) {
  Matmul matmul;
  matmul.m = matmul.n = 4;
  matmul.k = 100'000;
  EXPECT_LE(portable_multiplier(kFloat64).scratch_bytes(matmul), 32 << 10);
}

TEST(PortableMultiplier, CarriesSumsAcrossBlocksWhetherOrNotPacked) {
  constexpr int64_t kM = 67;
  constexpr int64_t kN = 19;
  constexpr int64_t kK = 530;
  std::vector<int64_t> a(kM * kK);
  std::vector<int64_t> b(kK * kN);
  std::iota(a.begin(), a.end(), -9000);
  std::iota(b.begin(), b.end(), -70);
  std::vector<int64_t> expected(kM * kN);
  for (int64_t i = 0; i < kM * kN; ++i) {
    for (int64_t step = 0; step < kK; ++step) expected[i] += a[(i / kN * kK) + step] * b[(step * kN) + (i % kN)];
  }

  const Multiplier& multiplier = portable_multiplier(kInt64);
  std::vector<std::byte> packed(multiplier.packed_bytes(kK, kN));
  multiplier.pack(view(b, kN, 1), kK, kN, packed.data());
  for (const bool is_packed : {false, true}) {
    std::vector<int64_t> c(kM * kN);
    const Matmul matmul{.m = kM,
                        .n = kN,
                        .k = kK,
                        .a = view(a, kK, 1),
                        .b = is_packed ? view(packed, 0, 0) : view(b, kN, 1),
                        .c = view(c, kN, 1),
                        .b_is_packed = is_packed};
    std::vector<std::byte> scratch(multiplier.scratch_bytes(matmul));
    multiplier.multiply(matmul, scratch.data());
    EXPECT_EQ(c, expected);
  }
}

TEST(PortableMultiplier, RejectsOtherDtypes) { EXPECT_THROW(portable_multiplier(kBool), Error); }

}  // namespace
}  // namespace weft::kernels
