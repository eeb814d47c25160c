// The program with its views gone. A term is one value, or one effect, at each point of a domain.
#pragma once

#include <cstdint>
#include <vector>

#include "jit/schedule/access.hpp"
#include "kernels/routines.hpp"
#include "trace/scalar_op.hpp"
#include "weft/dtype.hpp"

namespace weft::jit {

using BufferId = int32_t;
using TermId = int32_t;

constexpr int32_t kNone = -1;

// Running work side by side keeps its temporaries alive together. That may cost about this many bytes, and no more.
constexpr int64_t kMostBytesSideBySide = int64_t{8} << 20;

enum class BufferKind : uint8_t { scalars, input, output, temporary };

struct Buffer {
  BufferKind kind = BufferKind::temporary;
  int32_t index = 0;  // Among the plan's inputs, or its outputs.
  int64_t bytes = 0;
  bool is_reusable = false;  // An input that expires, or an output that may be written over one.
  bool is_witness = false;   // An output that must be known before any input is written over.
};

struct Location {
  BufferId buffer = kNone;
  Access access;
};

enum class TermKind : uint8_t {
  constant,
  index,  // The location's position itself.
  load,
  gather,   // (offset) The element that far past the location.
  compute,  // (operands...)
  store,    // (value)
  reduce,   // (value) Combines the points that share a location.

  // These two work on whole arrays. Their operands are loads, which only say where those lie.
  matmul,   // (a, b)
  routine,  // (the arrays that it reads)

  join,  // Stands for all the writes in `after`, when there are too many for each reader to list.
};

struct Term {
  TermKind kind = TermKind::constant;
  trace::ScalarOp op = trace::ScalarOp::add;
  ScalarType dtype = kFloat32;
  kernels::Routine routine = kernels::Routine::scatter_add;
  int8_t line_dim = 0;      // Of a routine that works line by line.
  bool is_uniform = false;  // The same at every point, and cheap.
  uint64_t bits = 0;        // Of a constant.
  Shape domain{};
  SmallVector<TermId, 3> operands{};  // Over the same domain, so they can be passed in registers.
  SmallVector<TermId, 1> after{};     // The writes that it reads.
  Location location{};
  // A gather or scatter moves from its location by an index below `indexed_extent`, times `indexed_stride`.
  int64_t indexed_extent = 1;
  int64_t indexed_stride = 0;

  // It belongs to no loop: each loop that uses it has its own copy.
  bool is_floating() const { return is_uniform || kind == TermKind::load || kind == TermKind::index; }
};

struct Program {
  std::vector<Buffer> buffers;
  std::vector<Term> terms;  // Operands and writes come before their users.
};

inline BufferId add_temporary(std::vector<Buffer>& buffers, int64_t bytes) {
  buffers.push_back({.kind = BufferKind::temporary, .bytes = bytes});
  return static_cast<BufferId>(buffers.size()) - 1;
}

}  // namespace weft::jit
