#include <algorithm>

#include "jit/simplify/passes.hpp"
#include "jit/simplify/sorted_graph.hpp"
#include "jit/simplify/timeline.hpp"

namespace weft::jit {
namespace {

bool is_large_widening(const Graph& graph, const GraphNode& node, const Target& target) {
  return is_op(node, ScalarOp::cast) && node.op.dtype == kFloat32 &&
         trace::is_any_of(graph[node.operands[0]].op.dtype, kBFloat16, kFloat16) &&
         numel_hint(node.shape) >= target.memory.fewest_elements;
}

// Copies the views from `id` down to `cast`, and the cast too.
NodeId copy_down_to(Graph& graph, NodeId id, NodeId cast) {
  const NodeId top = graph.size();
  for (; id != cast; id = graph[id].operands[0]) {
    GraphNode view = graph[id];
    view.operands[0] = graph.size() + 1;
    graph.append(std::move(view));
  }
  graph.append(graph[cast]);
  return top;
}

}  // namespace

Graph widen_in_readers(Graph graph, const Target& target) {
  if (std::ranges::none_of(graph.nodes, [&](const GraphNode& node) { return is_large_widening(graph, node, target); }))
    return graph;
  const Timeline timeline(graph);
  std::vector<bool> is_output(graph.size());
  for (const trace::Output& output : graph.outputs) is_output[timeline.owner(output.node)] = true;
  for (NodeId reader = 0, count = graph.size(); reader < count; ++reader) {
    if (!is_any_of(graph[reader].op.primitive, Primitive::pointwise, Primitive::reduce)) continue;
    for (size_t position = 0; position < graph[reader].operands.size(); ++position) {
      const NodeId operand = graph[reader].operands[position];
      const NodeId owner = timeline.owner(operand);
      // A cast that is an output, or is broadcast, is stored in any case, so its readers had better share it.
      const int64_t points = std::max(numel_hint(graph[reader].shape), numel_hint(graph[operand].shape));
      if (!is_large_widening(graph, graph[owner], target) || is_output[owner] ||
          points > numel_hint(graph[owner].shape))
        continue;
      const NodeId copy = copy_down_to(graph, operand, owner);
      graph.nodes[reader].operands[position] = copy;
    }
  }
  return sorted_graph(graph.nodes, graph);
}

}  // namespace weft::jit
