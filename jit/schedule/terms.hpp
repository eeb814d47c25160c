// The scheduler's IR. A term is one scalar op (a load, some arithmetic, a store) at every point of a domain. Views are
// gone: they have become the strides of loads and stores.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "jit/schedule/access.hpp"
#include "trace/graph.hpp"
#include "trace/scalar_op.hpp"
#include "weft/dtype.hpp"

namespace weft::jit {

using trace::Graph;
using trace::GraphNode;
using trace::NodeId;
using trace::Primitive;
using BufferId = int32_t;
using TermId = int32_t;

constexpr int32_t kNone = -1;

enum class BufferKind : uint8_t { scalars, size, input, output, temporary };

struct Buffer {
  BufferKind kind = BufferKind::temporary;
  int32_t index = 0;  // Among the plan's inputs, or its outputs.
  Size bytes = 0;
  bool is_reusable = false;    // A donated input, or an output that may be written over one.
  bool is_invariant = false;   // In the body of a for loop: it is the same in every iteration.
  bool is_source = false;      // An output that a symbol is read from.
  Size value = 0;              // Of a size: the one int64 that it holds.
  trace::NodeId node = kNone;  // What it holds, for dumps.
};

// A symbol is this int64 of the scalars, an input or an output.
struct SymbolSource {
  BufferId buffer = kNone;
  int64_t element = 0;
  int64_t hint = 0;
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
  scatter,  // (value, offset) Combines the value atomically with the element that far past the location. GPU only.

  // These two work on whole arrays. Their operands are loads, which only say where those lie.
  matmul,   // (a, b), and on a GPU perhaps a bias
  library,  // (the arrays that it reads)

  join,  // Stands for all of its `dependencies`, when there are too many for each reader to list.
};

// A matmul's left operand may be a view that no two strides describe, as convolution's im2col view is. It is then read
// through tables of offsets. See Primitive::indirect_matmul.
struct Indirection {
  int8_t row_dims = kNone;
  bool is_transposed = false;

  explicit operator bool() const { return row_dims != kNone; }
};

class LibraryKernel;

struct Term {
  TermKind kind = TermKind::constant;
  trace::ScalarOp op = trace::ScalarOp::add;
  ScalarType dtype = kFloat32;
  bool is_uniform = false;    // The same at every point, and cheap.
  Indirection indirection{};  // Of a matmul.
  std::shared_ptr<const LibraryKernel> library{};
  uint64_t bits = 0;  // Of a constant.
  Shape domain{};
  SmallVector<TermId, 3> operands{};      // Over the same domain, so they can be passed in registers.
  SmallVector<TermId, 1> dependencies{};  // The writes of the memory that it reads, and of the sizes that it uses.
  Location location{};
  // A gather or a scatter adds index * indexed_stride to its location, where index < indexed_extent.
  Size indexed_extent = 1;
  Size indexed_stride = 0;
  trace::NodeId node = kNone;  // What it computes, for dumps. A load computes nothing.

  // Such a term belongs to no cluster: each loop that uses it has its own copy.
  bool is_rematerialized() const { return is_uniform || kind == TermKind::load || kind == TermKind::index; }
  // Whether it is a kernel by itself, and so no part of a generated loop.
  bool stands_alone() const { return trace::is_any_of(kind, TermKind::matmul, TermKind::library, TermKind::join); }
  bool writes() const {
    return trace::is_any_of(kind, TermKind::store, TermKind::reduce, TermKind::scatter, TermKind::matmul,
                            TermKind::library);
  }
};

struct Program {
  std::vector<Buffer> buffers;
  std::vector<SymbolSource> symbols;
  std::vector<Term> terms;  // Operands and writes come before their users.
};

inline BufferId add_temporary(std::vector<Buffer>& buffers, const Size& bytes, trace::NodeId node) {
  buffers.push_back({.kind = BufferKind::temporary, .bytes = bytes, .node = node});
  return static_cast<BufferId>(buffers.size()) - 1;
}

inline BufferId add_size(std::vector<Buffer>& buffers, const Size& value) {
  buffers.push_back({.kind = BufferKind::size, .bytes = elementSize(kInt64), .value = value});
  return static_cast<BufferId>(buffers.size()) - 1;
}

}  // namespace weft::jit
