// Graph, the compiler's IR: pending work as a flat array of nodes, with no reference counts and no data.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "trace/callee.hpp"

namespace weft::trace {

using NodeId = int32_t;
using NodeIds = SmallVector<NodeId, 4>;

struct GraphNode {
  Op op;
  Shape shape;
  NodeIds operands;
  Size amount{};                // A piece's start, or the value of a `size`.
  int32_t start_argument = -1;  // For a piece in a trace: the scalar that its start was taken from, if any.
  NodeId origin = -1;           // In a rewritten graph: the trace's node that it was first made for. Only dumps use it.
  std::shared_ptr<const Callee> callee{};
  bool is_backward = false;  // A backward pass recorded it. This lasts only until the graph is simplified.

  bool operator==(const GraphNode& other) const {
    return op == other.op && shape == other.shape && operands == other.operands && amount == other.amount &&
           start_argument == other.start_argument && callee == other.callee;
  }
};

// `Kind` must be the subclass that the node's primitive names.
template <class Kind>
const Kind& callee_of(const GraphNode& node) {
  return static_cast<const Kind&>(*node.callee);
}

enum class OutputRole : uint8_t {
  result,
  update,  // From an in-place op, so it may reuse a donated input's buffer.
};

struct Output {
  NodeId node = 0;
  OutputRole role = OutputRole::result;
};

// Where the value of one of a graph's symbols comes from. A source comes before any node that mentions the symbol.
struct GraphSymbol {
  static constexpr NodeId kArgument = -1;

  Size size;  // The symbol itself, which knows its bound.
  // The symbol is this element of an int64 node, which is an input or an output. Or else it is this scalar argument.
  NodeId source = kArgument;
  int64_t element = 0;
};

// Shapes that a primitive needs to agree are equal as polynomials, and every piece and slice lies within its source.
// A symbolic extent may turn out to be 0 or 1, and then it does not broadcast.
struct Graph {
  std::vector<GraphNode> nodes;  // Operands come before their users.
  std::vector<Output> outputs;
  std::vector<bool> input_is_donated;  // For each input: nothing can read it after this graph has run.
  std::vector<GraphSymbol> symbols{};
  std::vector<bool> is_invariant{};  // For a loop's body, by input: whether it is loop-invariant.

  const GraphNode& operator[](NodeId id) const { return nodes[id]; }
  NodeId size() const { return static_cast<NodeId>(nodes.size()); }
  NodeId append(GraphNode node) {
    nodes.push_back(std::move(node));
    return size() - 1;
  }
};

// Whether it is a view of the constant zero. `nodes` is a Graph, or a builder of one.
template <class Nodes>
bool is_zeros(const Nodes& nodes, NodeId id) {
  while (is_view(nodes[id].op.primitive)) id = nodes[id].operands[0];
  return nodes[id].op.primitive == Primitive::constant && nodes[id].op.bits() == 0;
}

// `graph` without its nodes, and with `new_id` of each output and of each symbol's source.
template <class NewId>
Graph interface_of(const Graph& graph, const NewId& new_id) {
  Graph interface{.nodes = {},
                  .outputs = graph.outputs,
                  .input_is_donated = graph.input_is_donated,
                  .symbols = graph.symbols,
                  .is_invariant = graph.is_invariant};
  for (Output& output : interface.outputs) output.node = new_id(output.node);
  for (GraphSymbol& symbol : interface.symbols) {
    if (symbol.source != GraphSymbol::kArgument) symbol.source = new_id(symbol.source);
  }
  return interface;
}

// One node a line. Stable: it holds no address, and no scalar's value.
std::string to_text(const Graph& graph);

}  // namespace weft::trace
