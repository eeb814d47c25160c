// Gives each value of a vector program its place, in time linear in the program's length.
//
// A value that passes between blocks has a register to itself throughout, if it is busy and one can be spared, and
// otherwise lives in memory. The other registers are shared within a block: when they run out, the value whose next
// use is furthest off gives way.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "jit/ir/unroll.hpp"
#include "jit/ir/vector_code.hpp"

namespace weft::jit {

enum class Storage : uint8_t { none, vector_register, frame, pool };

// The frame and the pool of constants are both arrays of whole vectors.
struct VectorPlace {
  Storage storage = Storage::none;
  int32_t index = 0;
};

// An instruction with its places. The result is a register, and may be that of an operand.
struct Placed {
  int32_t instruction = kNoValue;  // With none, this moves a whole vector to or from a register.
  VectorPlace result{};
  std::array<VectorPlace, 3> operands{};
};

struct RegisterAllocation {
  std::vector<Placed> steps;
  std::vector<size_t> block_ends;  // Where each block's steps end.
  std::vector<int32_t> pool;       // The instruction that defines each constant.
  int32_t frame_slots = 0;
};

RegisterAllocation allocate_registers(const VectorProgram& program, const VectorTarget& target);

}  // namespace weft::jit
