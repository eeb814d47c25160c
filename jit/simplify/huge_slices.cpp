#include <unordered_map>

#include "jit/simplify/passes.hpp"
#include "jit/simplify/sorted_graph.hpp"
#include "trace/sparsity.hpp"

namespace weft::jit {
namespace {

bool has_one_region_several_times(const Graph& graph, const GraphNode& regions) {
  for (size_t i = 2; i < regions.operands.size(); i += 2) {
    if (regions.operands[i + 1] != regions.operands[1] ||
        graph[regions.operands[i]].shape != graph[regions.operands[0]].shape)
      return false;
  }
  return regions.operands.size() > 2;
}

NodeId append_sum_of_values(Graph& graph, const GraphNode regions) {
  const Shape shape = graph[regions.operands[0]].shape;
  const ScalarType wide = regions.op.dtype == kFloat64 ? kFloat64 : kFloat32;
  const auto append = [&](ScalarOp op, ScalarType dtype, NodeIds operands) {
    return graph.append({.op = {.primitive = Primitive::pointwise, .scalar_op = op, .dtype = dtype},
                         .shape = shape,
                         .operands = std::move(operands),
                         .origin = regions.origin,
                         .is_backward = regions.is_backward});
  };
  const auto cast = [&](NodeId id, ScalarType dtype) {
    return graph[id].op.dtype == dtype ? id : append(ScalarOp::cast, dtype, {id});
  };
  NodeId sum = cast(regions.operands[0], wide);
  for (size_t i = 2; i < regions.operands.size(); i += 2)
    sum = append(ScalarOp::add, wide, {sum, cast(regions.operands[i], wide)});
  return cast(sum, regions.op.dtype);
}

}  // namespace

std::vector<Guard> merge_huge_slices(Graph& graph, const Arguments& arguments) {
  std::vector<Guard> guards;
  std::unordered_map<uint64_t, NodeId> starts_by_value;
  const NodeId end = graph.size();
  for (NodeId id = 0; id < end; ++id) {
    if (!is_any_of(graph[id].op.primitive, Primitive::slice, Primitive::regions) ||
        numel_hint(graph[id].shape) < trace::kFewestHugeElements)
      continue;
    for (size_t i = 1; i < graph[id].operands.size(); i += 2) {
      NodeId& start = graph.nodes[id].operands[i];
      if (graph[start].op.primitive != Primitive::scalar) continue;
      const auto scalar = static_cast<int32_t>(graph[start].op.position());
      if (arguments.varies[scalar]) continue;
      guards.push_back({.scalar = scalar, .bits = arguments.scalars[scalar]});
      start = starts_by_value.try_emplace(arguments.scalars[scalar], start).first->second;
    }
    if (!has_one_region_several_times(graph, graph[id])) continue;
    const NodeId sum = append_sum_of_values(graph, graph[id]);
    graph.nodes[id].operands = {sum, graph[id].operands[1]};
  }
  if (graph.size() > end) graph = sorted_graph(graph.nodes, graph);
  return guards;
}

}  // namespace weft::jit
