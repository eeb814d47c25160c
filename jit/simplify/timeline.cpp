#include "jit/simplify/timeline.hpp"

#include <algorithm>

#include "trace/symbol.hpp"

namespace weft::jit {
namespace {

int32_t levels_of(const GraphNode& costly) {
  // Nothing is fused across a total or a scatter of rows, so whatever waits for one is stored whole.
  if (trace::is_scatter(costly.op.primitive) && costly.op.dim == 0) return Timeline::kShortWait + 1;
  if (costly.op.primitive != Primitive::reduce) return 2;
  return trace::numel(costly.shape) == 1 ? Timeline::kShortWait + 1 : 1;
}

}  // namespace

Timeline::Timeline(const Graph& graph) : moments_(graph.size(), {.level = INT32_MAX}) {
  std::vector<Moment> ready(graph.size());
  owners_.reserve(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const GraphNode& node = graph[id];
    const bool is_owner = !is_view(node.op.primitive) || node.op.primitive == Primitive::barrier;
    owners_.push_back(is_owner ? id : owners_[node.operands[0]]);
    const auto wait_for = [&](NodeId other) {
      ready[id] = std::ranges::max(ready[id], ready[other], {}, &Moment::level);
    };
    std::ranges::for_each(node.operands, wait_for);
    trace::for_each_leaf(node.amount, [&](const trace::Symbol& leaf) {
      if (graph.symbols[leaf.id].source != trace::GraphSymbol::kArgument) wait_for(graph.symbols[leaf.id].source);
    });
    if (info(node.op.primitive).cost != trace::Cost::costly) continue;
    moments_[id] = ready[id];
    ready[id] = {.level = ready[id].level + levels_of(node), .after = id};
  }
  const auto need_by = [&](NodeId id, const Moment& moment) {
    moments_[id] = std::ranges::min(moments_[id], moment, {}, &Moment::level);
  };
  for (const trace::Output& output : graph.outputs) need_by(output.node, ready[output.node]);
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    // Only the source of a size has no user.
    if (moments_[id].level == INT32_MAX) moments_[id] = ready[id];
    for (const NodeId operand : graph[id].operands) need_by(operand, moments_[id]);
  }
}

NodeId delayed(Graph& graph, NodeId source, const Moment& moment) {
  const GraphNode& node = graph[source];
  if (moment.after == kNoNode || node.shape.empty() || node.op.primitive == Primitive::iota) return source;
  GraphNode barrier{.op = {.primitive = Primitive::barrier, .dtype = node.op.dtype},
                    .shape = node.shape,
                    .operands = {source, moment.after},
                    .origin = node.origin};
  return graph.append(std::move(barrier));
}

}  // namespace weft::jit
