// The kernel IR. A loop is a straight-line body, run once at each point of a grid of rows by columns.
// It holds no address, offset or stride, so one compiled loop serves every piece and size of its form.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "trace/scalar_op.hpp"
#include "weft/dtype.hpp"

namespace weft::jit {

using trace::ScalarOp;

// How a port's position changes from one column to the next.
enum class Step : uint8_t { none, unit, strided };

inline constexpr int kLargestRecord = 16;

// Says that each column of a strided port is a record, such as (x, y, z), that directly follows the last. A back end
// may then move a record's fields together, or may ignore this. The ports of one record have the same dtype, of 4 or
// 8 bytes, and the same strides. They are all loads, which may skip or repeat fields, or one store for each field.
struct Field {
  int32_t record = -1;      // The port of field 0, or -1 if this is no field.
  uint8_t record_size = 0;  // The column stride, in elements: from 2 to kLargestRecord.
  uint8_t index = 0;        // How many elements this port is past that of field 0.

  bool exists() const { return record >= 0; }
  bool operator==(const Field&) const = default;
};

// A loop's operand: a memory address that advances with the row and column, or a plain counter for `index`.
struct Port {
  ScalarType dtype = kFloat32;  // Of the elements in memory.
  Step column_step = Step::unit;
  bool moves_with_row = true;
  Field field{};
  bool is_streamed = false;  // It covers far more than the cache holds, so a back end may prefetch.
  bool is_reversed = false;  // Its column stride is minus one element, so a back end may load whole vectors.

  bool operator==(const Port&) const = default;
};

// A port's numbers for one call. They are in bytes, or in plain units for `index`; strides may be negative.
// The strides are always filled in, and agree with the Port. Addresses are aligned to an element, and no more.
struct PortArgument {
  int64_t start = 0;
  int64_t row_stride = 0;
  int64_t column_stride = 0;
};

enum class Opcode : uint8_t {
  constant,  // `bits`, as kernels::element_bits gives them.
  load,      // The element at the port.
  index,     // The port's position itself, as an int32 or int64.
  gather,    // The element that lies operands[0] (int64) elements past the port.
  compute,   // `op` of the operands.
  store,     // Writes operands[0] at the port. No two points write one address.
  // Both combine operands[0], by `op` (add, mul, min or max), over the points at which the port is the same.
  // Their dtype is the operand's: int32, int64, float32 or float64. The order of combining is the back end's.
  reduce,  // The port moves with rows only. Each row's result is cast to the port's dtype, and stored.
  // The port has the operand's dtype. What it held before the call is combined in too. On a GPU this is a scatter, of
  // any dtype: it is atomic, and its element lies operands[1] (int64) elements past the port.
  accumulate,
};

struct Instruction {
  Opcode opcode = Opcode::constant;
  ScalarOp op = ScalarOp::add;
  ScalarType dtype = kFloat32;                  // Of the result, or of the value written.
  int32_t port = -1;                            // Each port belongs to one instruction.
  std::array<int32_t, 3> operands{-1, -1, -1};  // Positions of earlier instructions.
  uint64_t bits = 0;

  bool operator==(const Instruction&) const = default;
};

// A store may overwrite the very element that a load of the same point reads, if the load comes first in the
// body. Apart from that, what a loop writes overlaps nothing else that it reads or writes.
struct Loop {
  std::vector<Port> ports;
  std::vector<Instruction> body;
  int64_t fixed_columns = 0;  // If positive, every call has this many columns.

  bool operator==(const Loop&) const = default;
};

size_t hash_value(const Loop& loop);

// One instruction a line.
std::string to_text(const Loop& loop);

}  // namespace weft::jit
