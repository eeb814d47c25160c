#include <gtest/gtest.h>

#include <numeric>
#include <vector>

#include "kernels/matmul_vector.hpp"
#include "kernels/memory.hpp"
#include "tests/support/isa_test.hpp"

namespace weft::kernels {
namespace {

class CopyMatrix : public support::IsaTest {
 protected:
  // The target lies `offset` elements past a cache line, and what is around its rows must stay as it was.
  static void check_transposition(int64_t rows, int64_t columns, int64_t row_stride, int64_t offset) {
    constexpr float kUntouched = -1;
    std::vector<float> source(rows * columns);
    std::iota(source.begin(), source.end(), 0.0F);
    std::vector<float> expected(offset + ((rows + 1) * row_stride), kUntouched);
    const auto memory = allocate(std::ssize(expected) * int64_t{sizeof(float)});
    auto* const target = reinterpret_cast<float*>(memory.get());
    std::ranges::copy(expected, target);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column)
        expected[offset + (row * row_stride) + column] = source[(column * rows) + row];
    }

    copy_matrix<float>(GetParam(), {source.data(), 1, rows}, {target + offset, row_stride, 1}, rows, columns);
    EXPECT_EQ(std::vector<float>(target, target + expected.size()), expected)
        << rows << " by " << columns << ", stride " << row_stride << ", offset " << offset;
  }
};

TEST_P(CopyMatrix, TransposesAtEveryEdgeOfABlock) {
  for (const int64_t rows : {3, 7, 8, 9, 16, 23, 257, 264}) {
    for (const int64_t columns : {7, 15, 16, 17, 32, 47}) {
      check_transposition(rows, columns, round_up(columns, 16), 0);
      check_transposition(rows, columns, round_up(columns, 16), 3);
      check_transposition(rows, columns, columns + 1, 0);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Kernels, CopyMatrix, testing::Values(Isa::avx2, Isa::avx512), support::isa_name);

}  // namespace
}  // namespace weft::kernels
