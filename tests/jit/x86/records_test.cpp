#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "jit/x86/loop_compiler.hpp"
#include "tests/jit/ir/loop_writer.hpp"
#include "tests/jit/x86/loop_check.hpp"

namespace weft::jit::x86 {
namespace {

using testing::HasSubstr;
using testing::Not;

// Tails, single vectors and unrolled ones, for every count of lanes.
std::vector<int64_t> widths() { return {1, 3, 4, 8, 9, 16, 31, 32, 64, 87}; }

Motion field(int32_t record, int size, int index, bool with_row = true) {
  return {.step = Step::strided,
          .with_row = with_row,
          .field = {.record = record, .record_size = static_cast<uint8_t>(size), .index = static_cast<uint8_t>(index)}};
}

// Each field is stored as soon as it is loaded, and to the next field's address.
Loop rotation(ScalarType dtype, int size) {
  LoopWriter writer;
  for (int i = 0; i < size; ++i)
    writer.store(writer.load(dtype, field(0, size, i)), field(2 * size - 1, size, (i + 1) % size));
  return writer.loop();
}

// Copies the fields whose bits are set to arrays of their own.
Loop selection(ScalarType dtype, int size, unsigned fields, bool with_row = true) {
  LoopWriter writer;
  for (int i = 0; i < size; ++i) {
    if (((fields >> i) & 1U) != 0) writer.store(writer.load(dtype, field(0, size, i, with_row)));
  }
  return writer.loop();
}

class RecordTest : public IsaTest {
 protected:
  static testing::AssertionResult matches_both_ways(const Loop& loop, const Trial& trial = {}) {
    if (auto result = matches(loop, widths(), trial); !result) return result;
    return matches_fixed(loop, {4, 8, 21, 136}, trial);
  }
};

TEST_P(RecordTest, MovesWholeRecords) {
  for (const ScalarType dtype : {kInt32, kFloat64}) {
    for (const int size : {2, 3, 4, 5, 6, 7, 8, 11, kLargestRecord})
      EXPECT_TRUE(matches_both_ways(rotation(dtype, size), {.rows = 2}));
  }
}

// The memory ends at the last field that is loaded, not at the end of its record.
TEST_P(RecordTest, LoadsAnySelectionOfFieldsWithinBounds) {
  for (const ScalarType dtype : {kFloat32, kInt64}) {
    for (int size = 2; size <= 5; ++size) {
      for (unsigned fields = 1; fields < 1U << size; fields += 2)
        EXPECT_TRUE(matches_both_ways(selection(dtype, size, fields)));
    }
    for (const unsigned fields : {0x1U, 0x3U, 0x8001U, 0x0a51U})
      EXPECT_TRUE(matches_both_ways(selection(dtype, kLargestRecord, fields)));
  }
}

TEST_P(RecordTest, FillsHalfAVectorBesideAWiderType) {
  for (int size = 2; size <= 5; ++size) {
    LoopWriter writer;
    for (int i = 0; i < size; ++i) {
      const int32_t wide = writer.cast(writer.load(kFloat32, field(0, size, i)), kFloat64);
      writer.store(wide, field(1, size, i));
      writer.store(writer.cast(writer.compute(ScalarOp::add, wide, wide), kFloat32), field(2, size, i));
    }
    EXPECT_TRUE(matches_both_ways(writer.loop()));
  }
}

TEST_P(RecordTest, UpdatesInPlaceWithLoadsAndStoresMixed) {
  for (const ScalarType dtype : {kInt32, kInt64}) {
    for (int size = 2; size <= 4; ++size) {
      LoopWriter writer;
      int32_t total = writer.constant(dtype, 1);
      for (int i = 0; i < size; ++i) {
        total = writer.compute(ScalarOp::add, total, writer.load(dtype, field(0, size, i)));
        writer.store(total, field(1, size, i));
      }
      EXPECT_TRUE(matches_both_ways(writer.loop(), {.overwrites_first_port = 1}));
    }
  }
}

TEST_P(RecordTest, AllowsUnusedAndRepeatedLoadsAndUniformStores) {
  LoopWriter writer;
  writer.load(kFloat32, field(0, 3, 0));
  const int32_t z = writer.load(kFloat32, field(0, 3, 2));
  const int32_t y = writer.load(kFloat32, field(0, 3, 1));
  const int32_t z_again = writer.load(kFloat32, field(0, 3, 2));
  writer.store(writer.constant(kFloat32, 7), field(4, 4, 0));
  writer.store(writer.compute(ScalarOp::sub, y, z), field(4, 4, 3));
  writer.store(z_again, field(4, 4, 1));
  writer.store(writer.load(kFloat32, kPerRow), field(4, 4, 2));
  EXPECT_TRUE(matches_both_ways(writer.loop()));
}

TEST_P(RecordTest, SharesRecordsBetweenRows) { EXPECT_TRUE(matches_both_ways(selection(kFloat32, 3, 0b111, false))); }

TEST_P(RecordTest, MovesNoSingleLanesOutsideATail) {
  Loop loop = rotation(kFloat32, 3);
  loop.fixed_columns = 64;
  const std::string assembly = loop_assembly(loop, GetParam());
  EXPECT_THAT(assembly, HasSubstr("vshufps"));
  EXPECT_THAT(assembly, Not(HasSubstr("vpinsr")));
  EXPECT_THAT(assembly, Not(HasSubstr("vpextr")));
}

INSTANTIATE_TEST_SUITE_P(Isas, RecordTest, both_isas(), isa_name);

}  // namespace
}  // namespace weft::jit::x86
