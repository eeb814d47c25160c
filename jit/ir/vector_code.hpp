// The kernel IR as a vector unit sees it. A loop becomes this in legalize(), is laid out in blocks by unroll(), and
// gets its registers from allocate_registers(). None of the three knows an instruction set beyond VectorTarget.
#pragma once

#include <array>
#include <cstdint>

#include "weft/dtype.hpp"

namespace weft::jit {

// Lanes are float32, float64, int32 or int64. A register has no type, so an op may read any value of its width.
// A mask is a value whose lanes are all ones or all zeros.
enum class VectorOp : uint8_t {
  constant,      // `bits` in every lane.
  lane_numbers,  // 0, 1, 2, ...
  active_lanes,  // The mask of the lanes that a row's last, partial vector uses.

  // These name a port. An element of under 32 bits is an int32 in its lane: uint8 and bool are zero-extended, and
  // the others, 16-bit floats too, sign-extended. But a float32 load or store at a unit-step float16 port converts.
  position,       // Where the port is at the first lane, in every lane.
  column_stride,  // In every lane.
  load,           // If there is an operand, it is an offset in elements, the same in every lane.
  gather,         // The operand has each lane's offset.
  store,
  // Only unroll() makes these, for a port that is a field. Each 16-byte part of the vector is moved as it is, to or
  // from `bits` bytes past where the port is at the part's first lane.
  load_parts,
  store_parts,

  // unroll() turns these two into others. Both combine their first operand by `combiner`.
  fold,        // Over a row or the whole loop, as its phase says. The second operand is the combiner's identity.
  accumulate,  // Into a port that moves with columns.

  copy,
  swap_lanes,  // Exchanges neighbouring groups of `bits` bytes.
  shuffle,     // In each 16-byte part, two 4-byte words of a, then two of b. Each pair of `bits` picks one.
  convert,     // From `source`. Floats are truncated, to the lowest integer if out of range; integers wrap.
  from_half,   // The float32 that a lane's float16 bits stand for.
  to_half,

  // If `source` is uint8, int8 or int16, each int32 lane holds several such elements, and all of these but `lt` work on
  // each. A byte cannot be multiplied.
  add,
  sub,
  mul,
  min,  // As std::min and std::max: the first operand, if they are equal or either is NaN.
  max,
  eq,
  lt,

  // Floats only.
  ne,
  le,
  div,
  sqrt,
  fma,    // a * b + c
  fnma,   // c - a * b
  round,  // `bits` is a Rounding.
  scale,  // a * 2^b, for a whole b.

  select,  // (mask, if set, if clear)
  bit_and,
  bit_or,
  bit_xor,
  and_not,     // a & ~b
  shift_left,  // By `bits`.
  shift_right,
  shift_right_signed,  // int32 only.

  // Runs the LaneFunction at `bits` on the first two operands. The third is a mask, and the result
  // is arbitrary where it is clear: so the call is skipped when no lane needs it.
  call,
};

enum class Rounding : uint8_t { nearest, down, up, toward_zero };

// Replaces each of `count` elements of `a` with a function of it and the matching element of `b`.
using LaneFunction = void (*)(void* a, const void* b, int64_t count);

// When a value can first be computed, which is also what it varies with.
enum class LoopPhase : uint8_t {
  entry,    // Nothing.
  row,      // The row.
  column,   // The column.
  point,    // Both.
  row_end,  // A whole row.
  exit,     // The whole loop.
};

// In the other phases, all the lanes of a value are equal.
constexpr bool varies_with_column(LoopPhase phase) { return phase == LoopPhase::column || phase == LoopPhase::point; }

inline constexpr int32_t kNoValue = -1;

struct VectorInstruction {
  VectorOp op = VectorOp::constant;
  ScalarType type = kInt32;
  ScalarType source = kInt32;
  VectorOp combiner = VectorOp::add;
  LoopPhase phase = LoopPhase::entry;
  bool is_partial = false;  // Set by unroll(): only the active lanes may touch memory.
  uint8_t row = 0;          // Set by unroll(): which of the rows that run together this is for.
  int32_t column = 0;       // Set by unroll(): the first lane's column, counted as its block counts them.
  int32_t port = -1;
  int32_t variable = kNoValue;  // Set by unroll(): an earlier value that the result replaces.
  std::array<int32_t, 3> operands{kNoValue, kNoValue, kNoValue};
  uint64_t bits = 0;

  bool operator==(const VectorInstruction&) const = default;
};

struct VectorTarget {
  int vector_bytes = 0;
  int registers = 0;            // That the allocator may hand out. At most 32.
  bool has_scale = false;       // Whether VectorOp::scale exists.
  bool converts_int64 = false;  // Whether VectorOp::convert goes between int64 and floats.
  // Bit i is set if operand i may be read straight from memory. At most one operand will be.
  unsigned (*memory_operands)(const VectorInstruction&) = nullptr;
};

}  // namespace weft::jit
