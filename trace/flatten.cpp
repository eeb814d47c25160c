#include "trace/flatten.hpp"

#include <utility>
#include <vector>

#include "trace/builders.hpp"

namespace weft::trace {
namespace {

GraphNode flat_copy_of(const Node& node) {
  GraphNode copy{.op = node.op, .shape = node.shape, .operands = {}, .amount = node.amount};
  for (const Value& operand : node.operands) copy.operands.push_back(operand.node().position);
  if (node.side) copy.callee = node.side->callee;
  if (node.op.primitive != Primitive::scalar) return copy;

  // An int64 may be where a slice starts, which must be a scalar or a size.
  const auto number = static_cast<int64_t>(node.op.bits());
  if (node.op.dtype == kInt64 && number >= 0 && number <= kMaxElements) {
    copy.op = {.primitive = Primitive::size, .dtype = kInt64};
    copy.amount = number;
  } else {
    copy.op.primitive = Primitive::constant;
  }
  return copy;
}

}  // namespace

Value placeholder(const ValueType& type) { return input(type.dtype, type.shape, nullptr); }

// The nodes are new and belong to this thread, so `position` is free to hold each one's id, and starts as -1.
Graph flatten(std::span<const Value> placeholders, std::span<const Value> outputs) {
  Graph graph;
  const auto add = [&](Node& node) {
    node.position = graph.size();
    graph.nodes.push_back(flat_copy_of(node));
  };
  for (const Value& each : placeholders) {
    add(each.node());
    graph.nodes.back().op.payload = Payload::position(each.node().position);
    graph.input_is_donated.push_back(false);
  }
  std::vector<std::pair<Node*, size_t>> stack;
  for (const Value& output : outputs) {
    if (output.node().position < 0) stack.emplace_back(&output.node(), 0);
    while (!stack.empty()) {
      auto& [node, next_operand] = stack.back();
      if (next_operand == node->operands.size()) {
        assert(node->op.primitive != Primitive::input);
        add(*node);
        stack.pop_back();
      } else if (Node& operand = node->operands[next_operand++].node(); operand.position < 0) {
        stack.emplace_back(&operand, 0);
      }
    }
    graph.outputs.push_back({.node = output.node().position});
  }
  return graph;
}

}  // namespace weft::trace
