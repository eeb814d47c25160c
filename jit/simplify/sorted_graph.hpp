// Topological sorting and dead code elimination, which end each pass.
#pragma once

#include <optional>
#include <vector>

#include "jit/simplify/rewriter.hpp"
#include "trace/symbol.hpp"

namespace weft::jit {

// The source of a symbol that `node` mentions, if one `is_missing`.
template <class IsMissing>
std::optional<NodeId> missing_source(const GraphNode& node, const std::vector<trace::GraphSymbol>& symbols,
                                     const IsMissing& is_missing) {
  if (symbols.empty()) return std::nullopt;
  std::optional<NodeId> missing;
  const auto look_at = [&](const trace::Symbol& leaf) {
    const NodeId source = symbols[leaf.id].source;
    if (source != trace::GraphSymbol::kArgument && is_missing(source)) missing = source;
  };
  for (const Size& extent : node.shape) trace::for_each_leaf(extent, look_at);
  trace::for_each_leaf(node.amount, look_at);
  return missing;
}

// `interface`, with those of `nodes` that it needs, which may come in any order.
// They are renumbered depth first, so each is close to its first user, and a loop body needs few registers.
// A node waits for the sources of its symbols as it does for its operands.
template <class Nodes>
Graph sorted_graph(const Nodes& nodes, const Graph& interface) {
  constexpr NodeId kUnnumbered = -1;
  std::vector<GraphNode> ordered;
  ordered.reserve(nodes.size());
  std::vector<NodeId> renumbered(nodes.size(), kUnnumbered);
  const auto is_unnumbered = [&](NodeId id) { return renumbered[id] == kUnnumbered; };
  std::vector<std::pair<NodeId, size_t>> stack;

  Graph graph = interface_of(interface, [&](NodeId root) {
    if (is_unnumbered(root)) stack.emplace_back(root, 0);
    while (!stack.empty()) {
      auto& [id, next_operand] = stack.back();
      const GraphNode& node = nodes[id];
      if (next_operand < node.operands.size()) {
        const NodeId operand = node.operands[next_operand++];
        if (is_unnumbered(operand)) stack.emplace_back(operand, 0);
      } else if (const std::optional<NodeId> source = missing_source(node, interface.symbols, is_unnumbered)) {
        stack.emplace_back(*source, 0);
      } else {
        renumbered[id] = static_cast<NodeId>(ordered.size());
        for (NodeId& operand : ordered.emplace_back(node).operands) operand = renumbered[operand];
        stack.pop_back();
      }
    }
    return renumbered[root];
  });
  graph.nodes = std::move(ordered);
  return graph;
}

}  // namespace weft::jit
