#include "jit/schedule/buffer_assignment.hpp"

#include <gtest/gtest.h>

namespace weft::jit {
namespace {

constexpr int32_t kOwnBases = 3;

enum : uint8_t { kScalars, kResult, kCount, kEmptyResult, kInput, kTemporary };

// Three launches: input -> temporary, temporary -> count, and input -> result, which is written over the input.
Schedule three_launches() {
  Schedule schedule;
  schedule.buffers = {{.kind = BufferKind::scalars},
                      {.kind = BufferKind::output, .index = 0, .bytes = 40},
                      {.kind = BufferKind::output, .index = 1, .bytes = 8},
                      {.kind = BufferKind::output, .index = 2},
                      {.kind = BufferKind::input, .index = 1, .bytes = 40},
                      {.kind = BufferKind::temporary, .bytes = 40}};
  const auto add_launch = [&](BufferId from, BufferId to) {
    schedule.launches.push_back({.groups = {{.kernels = {static_cast<KernelId>(schedule.kernels.size())}}}});
    schedule.kernels.push_back({.operands = {{.buffer = from}, {.role = Role::write, .buffer = to}}});
  };
  add_launch(kInput, kTemporary);
  add_launch(kTemporary, kCount);
  add_launch(kInput, kResult);
  schedule.reuses = {{.output = kResult, .input = kInput}};
  schedule.symbols = {{.buffer = kScalars, .element = 4}, {.buffer = kCount}};
  return schedule;
}

TEST(BufferAssignment, NumbersInputsThenOutputsThenAddedAllocations) {
  BufferAssignment buffers = assign_buffers(three_launches(), kOwnBases, 2);
  EXPECT_EQ(buffers.uses[kInput].base, 4);
  EXPECT_EQ(buffers.uses[kResult].base, 5);
  EXPECT_EQ(buffers.uses[kTemporary].base, kNone);
  EXPECT_EQ(buffers.add_allocation(40, {}).base, 8);
  EXPECT_EQ(buffers.allocations[0].reused_input, 1);
  EXPECT_EQ(buffers.allocations[1].reused_input, kNone);
}

TEST(BufferAssignment, ABufferLivesFromItsFirstUseToItsLast) {
  Schedule schedule = three_launches();
  const BufferAssignment buffers = assign_buffers(schedule, kOwnBases, 2);
  EXPECT_EQ(buffers.uses[kTemporary].live.first, 0);
  EXPECT_EQ(buffers.uses[kTemporary].live.last, 1);
  EXPECT_EQ(buffers.allocations[2].live.first, 3);

  schedule.buffers[kTemporary].is_invariant = true;
  EXPECT_EQ(assign_buffers(schedule, kOwnBases, 2).uses[kTemporary].live.last, 2);
}

TEST(BufferAssignment, ASymbolIsReadOnceItsSourceIsWritten) {
  const BufferAssignment buffers = assign_buffers(three_launches(), kOwnBases, 2);
  EXPECT_EQ(buffers.symbol_reads[0].base, kNone);
  EXPECT_EQ(buffers.symbol_reads[0].launch, 0);
  EXPECT_EQ(buffers.symbol_reads[1].base, buffers.uses[kCount].base);
  EXPECT_EQ(buffers.symbol_reads[1].launch, 2);
}

}  // namespace
}  // namespace weft::jit
