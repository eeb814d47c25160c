#include "trace/clone.hpp"

#include <unordered_map>

namespace weft::trace {
namespace {

// An external op must run only once, and a tuple that has run has no operands left.
bool can_be_copied(const Node& node) {
  return node.state.load(std::memory_order_relaxed) == State::pending && !node.operands.empty() &&
         !is_any_of(node.op.primitive, Primitive::external, Primitive::subgraph);
}

Value copy_node(const Node& node, const std::unordered_map<const Node*, Value>& copies) {
  const ProvenanceScope scope({.site = node.provenance.site, .is_backward = current_provenance().is_backward});
  Ref<Node> copy = Node::make(node.op, node.shape);
  for (const Value& operand : node.operands) copy->operands.push_back(copies.at(&operand.node()));
  copy->device = node.device;
  copy->cancellable_in_step = node.cancellable_in_step;
  copy->amount = node.amount;
  copy->status = node.status;
  if (node.side) copy->side = std::make_unique<SideRecord>(SideRecord{.callee = node.side->callee});
  return Value(std::move(copy));
}

}  // namespace

std::vector<Value> clone_pending(std::span<const Value> values, const std::function<bool(const Node&)>& is_copied,
                                 const std::function<Value(const Value&)>& source) {
  const auto copies_node = [&](const Node& node) { return can_be_copied(node) && is_copied(node); };
  std::unordered_map<const Node*, Value> copies;
  std::vector<Value> stack(values.begin(), values.end());
  while (!stack.empty()) {
    const Value value = stack.back();
    const Node& node = value.node();
    const size_t height = stack.size();
    if (copies.contains(&node)) {
      stack.pop_back();
    } else if (!copies_node(node) ||
               (node.op.primitive == Primitive::result && !copies_node(node.operands[0].node()))) {
      copies.emplace(&node, source(value));
    } else {
      for (const Value& operand : node.operands) {
        if (!copies.contains(&operand.node())) stack.push_back(operand);
      }
      if (stack.size() == height) copies.emplace(&node, copy_node(node, copies));
    }
  }
  std::vector<Value> results;
  results.reserve(values.size());
  for (const Value& value : values) results.push_back(copies.at(&value.node()));
  return results;
}

}  // namespace weft::trace
