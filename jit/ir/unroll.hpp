// Lays a legalized body out as basic blocks: hoists loop invariants, interleaves unrolled copies of the rest, and turns
// reductions into running totals.
#pragma once

#include <cstdint>
#include <vector>

#include "jit/ir/loop.hpp"
#include "jit/ir/vector_code.hpp"

namespace weft::jit {

inline constexpr int kMaxRowsAtOnce = 4;

// A program is an entry block, then blocks that run in order for each row, then an exit block.
enum class BlockKind : uint8_t {
  entry,
  row,      // Runs once. Its columns count from the start of the row.
  columns,  // Runs while at least `step` of the row's columns are left, taking that many each time.
  tail,     // Runs if any columns are left. Only a loop with no fixed count has one.
  exit,
};

struct Block {
  BlockKind kind = BlockKind::row;
  int step = 0;
  std::vector<int32_t> instructions;  // Positions in the program's code, in the order that they run.
};

struct VectorProgram {
  int lanes = 0;         // A power of two, and at least 4.
  int vector_bytes = 0;  // Of the widest value. Only one whose lanes are all equal has fewer than `lanes` of them.
  int rows_at_once = 1;  // At most kMaxRowsAtOnce. Any that would lie past the last row repeat it.
  int64_t fixed_columns = 0;
  std::vector<VectorInstruction> code;
  std::vector<Block> blocks;
};

VectorProgram unroll(const Loop& loop, const std::vector<VectorInstruction>& body, const VectorTarget& target);

}  // namespace weft::jit
