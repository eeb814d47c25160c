#include "jit/expand.hpp"

#include <unordered_map>
#include <utility>
#include <vector>

#include "trace/flatten.hpp"

namespace weft::jit {
namespace {

using trace::Graph;
using trace::GraphNode;
using trace::NodeId;
using trace::NodeIds;
using trace::Primitive;

class Expander {
 public:
  explicit Expander(const ExpansionContext& context) : context_(context) {}

  Expanded run(const Graph& graph) && {
    result_.graph.nodes.reserve(graph.nodes.size());
    const std::vector<NodeId> ids = append(graph, {}, nullptr);
    Graph expanded = interface_of(graph, [&](NodeId id) { return ids[id]; });
    expanded.nodes = std::move(result_.graph.nodes);
    result_.graph = std::move(expanded);
    return std::move(result_);
  }

 private:
  // Inlines `graph`, whose first nodes are bound to the given `ids`. It is the body of `call`, if that is set. Returns
  // the new id of every node.
  std::vector<NodeId> append(const Graph& graph, std::vector<NodeId> ids, const GraphNode* call) {
    std::unordered_map<NodeId, NodeIds> tuples;
    for (auto id = static_cast<NodeId>(ids.size()); id < graph.size(); ++id) {
      GraphNode node = graph[id];
      if (node.op.primitive == Primitive::result) {
        ids.push_back(tuples.at(node.operands[0])[node.op.position()]);
        continue;
      }
      node.origin = call != nullptr ? call->origin : id;
      if (call != nullptr) node.is_backward = call->is_backward;
      for (NodeId& operand : node.operands) operand = ids[operand];
      if (node.op.primitive == Primitive::call) {
        ids.push_back(tuples.emplace(id, expand(node)).first->second.front());
      } else {
        ids.push_back(result_.graph.append(std::move(node)));
      }
    }
    return ids;
  }

  // A decomposition may call other ops, so this recurses.
  NodeIds expand(const GraphNode& call) {
    const auto& callee = callee_of<trace::Composite>(call);
    result_.prefers_channels_last = result_.prefers_channels_last || callee.prefers_channels_last();
    std::vector<trace::Value> operands;
    for (const NodeId id : call.operands)
      operands.push_back(trace::placeholder({.dtype = result_.graph[id].op.dtype, .shape = result_.graph[id].shape}));
    const Graph body = trace::flatten(operands, callee.expand(operands, context_));
    const std::vector<NodeId> ids = append(body, {call.operands.begin(), call.operands.end()}, &call);
    NodeIds results;
    for (const trace::Output& output : body.outputs) results.push_back(ids[output.node]);
    return results;
  }

  const ExpansionContext& context_;
  Expanded result_;
};

}  // namespace

Expanded expand_calls(const Graph& graph, const Target& target, LoopCompiler compile_loop) {
  return Expander({.target = target, .symbols = graph.symbols, .compile_loop = compile_loop}).run(graph);
}

}  // namespace weft::jit
