#include "kernels/compaction.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "tests/support/guarded_pages.hpp"
#include "tests/support/isa_test.hpp"
#include "tests/support/random.hpp"

namespace weft::kernels {
namespace {

using Bytes = std::vector<std::byte>;

// An array that touches a guard page at one end or the other.
class Fenced {
 public:
  std::byte* holding(const Bytes& contents, bool is_at_end) {
    array_ = is_at_end ? pages_.bytes().last(contents.size()) : pages_.bytes().first(contents.size());
    std::ranges::copy(contents, array_.begin());
    return array_.data();
  }
  Bytes contents() const { return {array_.begin(), array_.end()}; }

 private:
  support::GuardedPages pages_{size_t{8} << 20};
  std::span<std::byte> array_;
};

class Compaction : public support::IsaTest {
 protected:
  Bytes random_mask(int64_t rows, double density) {
    Bytes mask(rows);
    for (std::byte& element : mask) element = static_cast<std::byte>(random_.chance(density));
    return mask;
  }

  Bytes random_bytes(int64_t count) {
    Bytes bytes(count);
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(random_.bits());
    return bytes;
  }

  // The packed side has `surplus` more rows than the mask selects.
  void check(const Bytes& mask, int64_t row_bytes, int64_t surplus, int threads) {
    const int64_t rows = std::ssize(mask);
    const int64_t packed_rows = std::max<int64_t>(std::ranges::count(mask, std::byte{1}) + surplus, 0);
    const Bytes wide = random_bytes(rows * row_bytes);
    const Bytes packed = random_bytes(packed_rows * row_bytes);
    Bytes compacted(packed.size());
    Bytes spread_out(wide.size());
    Bytes positions(packed_rows * sizeof(int64_t));
    for (int64_t row = 0, packed_row = 0; row < rows && packed_row < packed_rows; ++row) {
      if (mask[row] == std::byte{0}) continue;
      std::copy_n(wide.begin() + row * row_bytes, row_bytes, compacted.begin() + packed_row * row_bytes);
      std::copy_n(packed.begin() + packed_row * row_bytes, row_bytes, spread_out.begin() + row * row_bytes);
      std::memcpy(&positions[packed_row++ * sizeof row], &row, sizeof row);
    }

    for (const bool is_at_end : {false, true}) {
      SCOPED_TRACE(str(rows, " rows of ", row_bytes, " bytes, ", packed_rows, " packed, ", threads, " threads"));
      const Selection selection{.mask = reinterpret_cast<const uint8_t*>(mask_.holding(mask, is_at_end)),
                                .wide_rows = rows,
                                .packed_rows = packed_rows,
                                .row_bytes = row_bytes,
                                .isa = GetParam(),
                                .threads = threads};
      compact(selection, from_.holding(wide, is_at_end), to_.holding(packed, is_at_end));
      ASSERT_TRUE(to_.contents() == compacted);
      spread(selection, from_.holding(packed, is_at_end), to_.holding(wide, is_at_end));
      ASSERT_TRUE(to_.contents() == spread_out);
      const Bytes stale(positions.size(), std::byte{0xff});
      selected_positions(selection, reinterpret_cast<int64_t*>(to_.holding(stale, is_at_end)));
      ASSERT_TRUE(to_.contents() == positions);
    }
  }

  support::Random random_{1};
  Fenced mask_, from_, to_;
};

TEST_P(Compaction, EveryChoiceOfEightRows) {
  Bytes mask;
  for (int bits = 0; bits < 256; ++bits) {
    for (int row = 0; row < 8; ++row) mask.push_back(static_cast<std::byte>((bits >> row) & 1));
  }
  for (const int64_t row_bytes : {1, 2, 4, 8}) check(mask, row_bytes, 0, 1);
}

TEST_P(Compaction, ShortArraysWithTooFewAndTooManyPackedRows) {
  for (int64_t rows = 0; rows <= 70; ++rows) {
    for (const int64_t row_bytes : {0, 1, 2, 3, 4, 8, 16, 100}) {
      for (const double density : {0.0, 0.1, 0.5, 0.9, 1.0}) {
        for (const int64_t surplus : {-100, -17, -1, 0, 1, 20})
          ASSERT_NO_FATAL_FAILURE(check(random_mask(rows, density), row_bytes, surplus, 1));
      }
    }
  }
}

TEST_P(Compaction, ThreadsKeepToTheirOwnRows) {
  for (const int64_t row_bytes : {1, 2, 4, 8, 12, 300'000}) {
    const int64_t rows = 800'003 / row_bytes + 3;
    for (const double density : {1e-5, 0.5, 1.0}) {
      const Bytes mask = random_mask(rows, density);
      check(mask, row_bytes, 0, 2);
      check(mask, row_bytes, -rows / 3, 3);
      check(mask, row_bytes, 5, 7);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Isas, Compaction, support::every_isa(), support::isa_name);

}  // namespace
}  // namespace weft::kernels
