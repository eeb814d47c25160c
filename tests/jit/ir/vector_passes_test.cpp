// What the passes save. That they keep a loop's meaning is tested by running the code that they lead to.
#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

#include "jit/ir/legalize.hpp"
#include "jit/ir/register_allocation.hpp"
#include "jit/ir/unroll.hpp"
#include "tests/jit/ir/loop_writer.hpp"

namespace weft::jit {
namespace {

// A machine of 8 float32 lanes, on which no operand can be in memory.
constexpr VectorTarget kTarget{
    .vector_bytes = 32, .registers = 14, .memory_operands = [](const VectorInstruction&) { return 0U; }};

VectorProgram program_of(const Loop& loop) { return unroll(loop, legalize(loop, kTarget), kTarget); }

int count(const VectorProgram& program, BlockKind kind, VectorOp op) {
  int found = 0;
  for (const Block& block : program.blocks) {
    if (block.kind != kind) continue;
    for (const int32_t id : block.instructions) found += program.code[id].op == op ? 1 : 0;
  }
  return found;
}

TEST(Legalize, DropsRepeatedAndUnusedWork) {
  LoopWriter writer;
  const int32_t x = writer.load(kFloat32);
  writer.compute(ScalarOp::exp, writer.load(kFloat32));
  writer.store(writer.compute(ScalarOp::add, writer.compute(ScalarOp::sqrt, x), writer.compute(ScalarOp::sqrt, x)));

  std::vector<VectorOp> ops;
  for (const VectorInstruction& instruction : legalize(writer.loop(), kTarget)) ops.push_back(instruction.op);
  EXPECT_EQ(ops, (std::vector{VectorOp::load, VectorOp::sqrt, VectorOp::add, VectorOp::store}));
}

TEST(Legalize, TurnsAGatherOfWholeRowsIntoALoad) {
  LoopWriter writer;
  writer.store(writer.gather(kFloat32, writer.load(kInt64, kPerRow), kPerColumn));
  EXPECT_EQ(std::ranges::count(legalize(writer.loop(), kTarget), VectorOp::gather, &VectorInstruction::op), 0);
  EXPECT_EQ(program_of(writer.loop()).lanes, 8);
}

TEST(Unroll, HoistsEachValueAsFarAsItCanGo) {
  LoopWriter writer;
  const int32_t scalar = writer.compute(ScalarOp::sqrt, writer.load(kFloat32, kScalar));
  const int32_t per_row = writer.compute(ScalarOp::div, writer.load(kFloat32, kPerRow), scalar);
  writer.store(writer.compute(ScalarOp::mul, writer.load(kFloat32), per_row));

  const VectorProgram program = program_of(writer.loop());
  EXPECT_EQ(count(program, BlockKind::entry, VectorOp::sqrt), 1);
  EXPECT_EQ(count(program, BlockKind::row, VectorOp::div), 1);
  EXPECT_EQ(count(program, BlockKind::columns, VectorOp::mul), 4 + 1);
  EXPECT_EQ(count(program, BlockKind::tail, VectorOp::mul), 1);
}

TEST(Unroll, KeepsTheColumnSumsOfNarrowRowsOutOfMemory) {
  LoopWriter writer;
  writer.accumulate(ScalarOp::add, writer.load(kFloat32), kPerColumn);
  Loop loop = writer.loop();
  loop.fixed_columns = 10;

  const VectorProgram program = program_of(loop);
  EXPECT_EQ(count(program, BlockKind::row, VectorOp::add), 2);
  EXPECT_EQ(count(program, BlockKind::row, VectorOp::store), 0);
  EXPECT_EQ(count(program, BlockKind::exit, VectorOp::store), 2);
}

TEST(Unroll, InterleavesNarrowRowsOfALongBodyUnlessItAccumulates) {
  LoopWriter writer;
  const int32_t value = writer.compute(ScalarOp::tanh, writer.load(kFloat32));
  writer.store(value);
  const auto rows_at_once = [&](int64_t columns) {
    Loop loop = writer.loop();
    loop.fixed_columns = columns;
    return program_of(loop).rows_at_once;
  };
  EXPECT_EQ(rows_at_once(8), 4);
  EXPECT_EQ(rows_at_once(10), 2);
  EXPECT_EQ(rows_at_once(32), 1);
  writer.accumulate(ScalarOp::add, value, kPerColumn);
  EXPECT_EQ(rows_at_once(8), 1);
}

// Holds `live` values at once, `rounds` times over.
int frame_slots(int live, int rounds) {
  LoopWriter writer;
  for (int round = 0; round < rounds; ++round) {
    std::vector<int32_t> values(live);
    for (int32_t& value : values) value = writer.load(kFloat32);
    for (const int32_t value : values) writer.store(value);
  }
  return allocate_registers(program_of(writer.loop()), kTarget).frame_slots;
}

TEST(RegisterAllocation, SpillsOnlyWhatDoesNotFitAndReusesTheSlots) {
  EXPECT_EQ(frame_slots(14, 1), 0);
  EXPECT_EQ(frame_slots(30, 1), 16);
  EXPECT_EQ(frame_slots(30, 10), 16);
}

}  // namespace
}  // namespace weft::jit
