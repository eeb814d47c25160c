// The flat graph: pending work with no owners and no data, as the compiler and the dumps see it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "trace/primitive.hpp"
#include "trace/shape.hpp"

namespace weft::trace {

using NodeId = int32_t;
using NodeIds = SmallVector<NodeId, 4>;

struct GraphNode {
  Op op;
  Shape shape;
  NodeIds operands;
  int32_t start_argument = -1;  // For a piece in a trace: the scalar that its start was taken from.

  bool operator==(const GraphNode&) const = default;
};

enum class OutputRole : uint8_t {
  result,
  update,   // A result that may be written over an expiring input.
  witness,  // Of a guard. Only the compiler adds these.
};

struct Output {
  NodeId node = 0;
  OutputRole role = OutputRole::result;
};

struct Graph {
  std::vector<GraphNode> nodes;  // Operands come before their users.
  std::vector<Output> outputs;
  std::vector<bool> input_expires;  // For each input: nothing can read it after this graph has run.

  const GraphNode& operator[](NodeId id) const { return nodes[id]; }
  NodeId size() const { return static_cast<NodeId>(nodes.size()); }
};

// One node a line. Stable: it holds no address, and no scalar's value.
std::string to_text(const Graph& graph);

}  // namespace weft::trace
