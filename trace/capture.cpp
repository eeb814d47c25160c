#include "trace/capture.hpp"

#include <array>

namespace weft::trace {
namespace {

// A step asks this of every node, and the switch in info() is too large to be inlined.
Cost cost_of(const Node& node) {
  static constexpr auto kCosts = [] {
    std::array<Cost, size_t{1} << 8> costs{};
    for (size_t i = 0; i < costs.size(); ++i) costs[i] = info(static_cast<Primitive>(i)).cost;
    return costs;
  }();
  return kCosts[static_cast<size_t>(node.op.primitive)];
}

// A large result that flows straight into the roots need never exist in memory. Its handle is most often a temporary
// of the very expression that is being read, so it gets one chance to go away.
bool is_worth_storing(const Capture::Entry& costly) {
  constexpr int64_t kLargeResult = int64_t{1} << 20;
  const Node& node = *costly.node;
  return costly.feeds_costly_work || numel(node.shape) * elementSize(node.op.dtype) <= kLargeResult;
}

bool is_kept(const Capture::Entry& entry, Keep keep) {
  const Node& node = *entry.node;
  const Cost cost = cost_of(node);
  switch (keep) {
    case Keep::worthwhile:
      return (cost != Cost::free && node.was_computed) || (cost == Cost::costly && is_worth_storing(entry));
    case Keep::all: return cost != Cost::free;
  }
  return false;
}

}  // namespace

// A position left over from another capture points past the end, or at another node.
bool Capture::is_listed(const Node& node) const {
  const auto position = static_cast<size_t>(node.position);
  return position < entries_.size() && entries_[position].node == &node;
}

bool Capture::would_keep(const Node& node) const {
  return is_listed(node) && (entries_[node.position].is_root || cost_of(node) == Cost::costly);
}

void Capture::collect(std::span<const Value> roots) {
  clear();
  for (const Value& root : roots) {
    if (!is_listed(root.node())) visit(root.node());
    entries_[root.node().position].is_root = true;
  }
}

void Capture::visit(Node& root) {
  stack_.push_back({.node = &root, .next_operand = 0});
  while (!stack_.empty()) {
    Frame& frame = stack_.back();
    Node& node = *frame.node;
    if (frame.next_operand == node.operands.size()) {
      list(node);
      stack_.pop_back();
      continue;
    }
    Node& operand = node.operands[frame.next_operand++].node();
    if (is_listed(operand)) continue;
    if (operand.operands.empty()) {
      list(operand);
    } else {
      stack_.push_back({.node = &operand, .next_operand = 0});
    }
  }
}

void Capture::list(Node& node) {
  node.position = static_cast<NodeId>(entries_.size());
  entries_.push_back({.node = &node});
  const State state = node.state.load(std::memory_order_relaxed);
  states_seen_ |= state_bit(state);

  Op op = node.op;
  if (state == State::ready || state == State::faulted) {
    op = {.primitive = Primitive::input, .dtype = op.dtype, .detail = std::ssize(inputs)};
    inputs.push_back(node.data);
  } else if (op.primitive == Primitive::scalar || op.primitive == Primitive::piece) {
    op.detail = std::ssize(scalars);
    scalars.push_back(static_cast<uint64_t>(node.op.detail));
  } else if (op.primitive == Primitive::external || op.primitive == Primitive::external_result) {
    has_external_work_ = true;
  }
  key.add_node(op, node.shape, node.operands.size());
  for (const Value& operand : node.operands) {
    key.add_operand(operand.node().position);
    ++entries_[operand.node().position].uses;
  }
}

void Capture::choose_outputs(Keep keep) {
  // Users come first, so that a wanted node which is not kept can pass the wish on to its operands.
  for (auto id = static_cast<NodeId>(entries_.size()) - 1; id >= 0; --id) {
    Entry& entry = entries_[id];
    Node& node = *entry.node;
    entry.is_wanted |= node.references() > entry.uses;

    if (node.state.load(std::memory_order_relaxed) != State::pending) {
      // The data's two owners are the node and `inputs`. A third would be another thread's evaluation.
      if (!entry.is_wanted && node.data.use_count() == 2) key.mark_expiring(id);
      continue;
    }
    if (entry.feeds_costly_work || cost_of(node) == Cost::costly) {
      for (const Value& operand : node.operands) entries_[operand.node().position].feeds_costly_work = true;
    }
    if (node.op.primitive == Primitive::guard) guards.emplace_back(id, Value(Ref<Node>(&node)));
    if (entry.is_root || (entry.is_wanted && is_kept(entry, keep))) {
      key.mark_output(id, node.is_update.load(std::memory_order_relaxed));
      outputs.emplace_back(Ref<Node>(&node));
    } else if (entry.is_wanted) {
      node.was_computed = true;
      for (const Value& operand : node.operands) entries_[operand.node().position].is_wanted = true;
    }
  }
}

void Capture::clear() {
  key.clear();
  inputs.clear();
  scalars.clear();
  outputs.clear();
  guards.clear();
  entries_.clear();
  stack_.clear();
  states_seen_ = 0;
  has_external_work_ = false;
}

}  // namespace weft::trace
