// Allocates vector registers, in time linear in the program's length.
//
// Values that are live across blocks are pinned to registers, the most used first, while registers can be spared; the
// rest of them live in memory. The other registers are allocated within each block by Belady's rule: when they run out,
// the value whose next use is furthest away is spilled.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "jit/ir/unroll.hpp"
#include "jit/ir/vector_code.hpp"

namespace weft::jit {

enum class Storage : uint8_t { none, vector_register, frame, pool };

// The frame and the pool of constants are both arrays of whole vectors.
struct VectorLocation {
  Storage storage = Storage::none;
  int32_t index = 0;
};

// The result is a register, and may be that of an operand.
struct AllocatedInstruction {
  int32_t instruction = kNoValue;  // kNoValue means a spill or a reload.
  VectorLocation result{};
  std::array<VectorLocation, 3> operands{};
};

struct RegisterAllocation {
  std::vector<AllocatedInstruction> steps;
  std::vector<size_t> block_ends;  // Where each block's steps end.
  std::vector<int32_t> pool;       // The instruction that defines each constant.
  int32_t frame_slots = 0;
};

RegisterAllocation allocate_registers(const VectorProgram& program, const VectorTarget& target);

}  // namespace weft::jit
