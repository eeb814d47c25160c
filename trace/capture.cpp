#include "trace/capture.hpp"

#include <algorithm>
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
  return costly.feeds_costly_work || typical(numel(node.shape)) <= kLargeResult / elementSize(node.op.dtype);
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

bool Capture::is_listed(const Symbol& leaf) const {
  const auto position = static_cast<size_t>(leaf.position);
  return position < leaves_.size() && leaves_[position] == &leaf;
}

bool Capture::is_listed_call(const Node& call) const {
  const auto position = static_cast<size_t>(call.position);
  return position < fragments_.size() && fragments_[position].call == &call;
}

bool Capture::would_keep(const Node& node) const {
  return is_listed(node) && (entries_[node.position].is_root || cost_of(node) == Cost::costly);
}

void Capture::collect(std::span<const Value> roots) {
  clear();
  device_ = roots.empty() ? kHost : std::max(roots.front().node().device, kHost);
  for (const Value& root : roots) add_root(root.node());
  while (!error_codes_.empty()) {
    Node& code = *error_codes_.back();
    error_codes_.pop_back();
    add_root(code);
  }
  if (!leaves_.empty()) add_symbols_to_key();
}

void Capture::add_root(Node& root) {
  if (!is_listed(root)) visit(root);
  entries_[root.position].is_root = true;
}

void Capture::note_error_code(const Node& node) {
  Node* const code = &node.status->code.node();
  const bool is_repeat = !error_codes_.empty() && error_codes_.back() == code;
  if (!is_repeat && !is_ready(node.status->code)) error_codes_.push_back(code);
}

// Brings a node's operands up to date, and returns the first that must be visited.
[[gnu::always_inline]] inline size_t Capture::enter(Node& node) const {
  if (!is_packed_result(node)) [[likely]]
    return 0;
  const Node& call = node.operands.front().node();
  if (is_listed_call(call)) return 1;
  if (is_unpacked(call)) finish_unpacking(node);
  return 0;
}

// The frame that is being worked on stays out of the stack, and so in registers.
void Capture::visit(Node& root) {
  Frame frame{.node = &root, .next_operand = 0};
  while (true) {
    Node& node = *frame.node;
    const Operands& operands = node.operands;
    if (frame.next_operand == 0) frame.next_operand = enter(node);
    while (frame.next_operand < operands.size() && is_listed(operands[frame.next_operand].node())) ++frame.next_operand;
    Node* unlisted = nullptr;
    if (frame.next_operand < operands.size()) {
      unlisted = &operands[frame.next_operand++].node();
    } else if (has_symbols(node)) [[unlikely]] {
      unlisted = unlisted_source(node);
    }
    if (unlisted != nullptr) {
      Frame& waiting = stack_.emplace_back();
      waiting.node = &node;
      waiting.next_operand = frame.next_operand;
      frame = {.node = unlisted, .next_operand = 0};
      continue;
    }
    list(node);
    if (stack_.empty()) return;
    frame = {.node = stack_.back().node, .next_operand = stack_.back().next_operand};
    stack_.pop_back();
  }
}

Node* Capture::unlisted_source(const Node& node) const {
  Node* source = nullptr;
  for_each_leaf(node, [&](const Symbol& leaf) {
    if (!leaf.is_pinned() && !is_listed(leaf.source.node())) source = &leaf.source.node();
  });
  return source;
}

void Capture::list_fragment(Node& call) {
  const Fragment& fragment = fragment_of(call);
  parameters_.clear();
  for (const Value& operand : call.operands) {
    Entry& parameter = entries_[parameters_.emplace_back(operand.node().position)];
    ++parameter.uses;
    parameter.feeds_costly_work = true;
  }
  key.add_part(fragment.key, parameters_, scalars.size());
  scalars.insert(scalars.end(), fragment.scalars.begin(), fragment.scalars.end());
  call.position = static_cast<int32_t>(fragments_.size());
  fragments_.push_back({.call = &call, .shift = static_cast<NodeId>(entries_.size() - parameters_.size())});
  entries_.resize(entries_.size() + fragment.key.own_node_count());
}

// It takes the entry of the fragment's node that it stands for.
void Capture::list_fragment_result(Node& result) {
  const Node& call = result.operands.front().node();
  result.position = fragments_[call.position].shift + fragment_of(call).results[result.op.detail].node;
  entries_[result.position].node = &result;
  states_seen_ |= state_bit(result.state.load(std::memory_order_relaxed));
  if (result.device != kUnplaced && result.device != device_) strangers.push_back(result.position);
}

void Capture::list(Node& node) {
  if (node.status) [[unlikely]]
    note_error_code(node);
  if (node.op.primitive >= Primitive::fragment) [[unlikely]] {
    if (node.op.primitive == Primitive::fragment) return list_fragment(node);
    if (is_packed_result(node)) return list_fragment_result(node);
  }
  node.position = static_cast<NodeId>(entries_.size());
  entries_.emplace_back().node = &node;
  const State state = node.state.load(std::memory_order_relaxed);
  states_seen_ |= state_bit(state);

  const bool has_memory = node.device != kUnplaced || state == State::ready;
  if (has_memory && std::max(node.device, kHost) != device_) [[unlikely]]
    strangers.push_back(node.position);

  // These are the commonest by far, and a key holds them as they are.
  if (node.op.primitive == Primitive::pointwise && state == State::pending && is_constant(node.shape)) {
    key.add_plain_node(node.op, node.shape, node.operands.size());
  } else {
    list_any_kind(node, state);
  }
  for (const Value& operand : node.operands) {
    const NodeId position = operand.node().position;
    key.add_operand(position);
    ++entries_[position].uses;
  }
}

void Capture::list_any_kind(const Node& node, State state) {
  Op op = node.op;
  if (state == State::ready) {
    op = {.primitive = Primitive::input, .dtype = op.dtype, .detail = std::ssize(inputs)};
    inputs.push_back(node.data);
  } else if (op.primitive == Primitive::scalar) {
    op.detail = std::ssize(scalars);
    scalars.push_back(static_cast<uint64_t>(node.op.detail));
  } else if (op.primitive == Primitive::external || op.primitive == Primitive::external_result) {
    has_external_work_ = true;
  }
  if (has_symbols(node)) [[unlikely]] {
    list_with_symbols(node, op);
  } else {
    add_to_key(op, node.shape, node.amount, node.operands.size());
  }
}

void Capture::list_with_symbols(const Node& node, const Op& op) {
  Shape shape = node.shape;
  Size amount = op.primitive == Primitive::input ? 0 : with_pins(node.amount);
  const auto list_leaf = [this](Symbol& leaf) {
    if (is_listed(leaf)) return;
    leaf.position = static_cast<int32_t>(leaves_.size());
    leaves_.push_back(&leaf);
    entries_[leaf.source.node().position].is_root = true;
  };
  for (Size& extent : shape) {
    extent = with_pins(extent);
    for_each_leaf(extent, list_leaf);
  }
  for_each_leaf(amount, list_leaf);
  add_to_key(op, shape, amount, node.operands.size());
}

void Capture::add_to_key(Op op, ShapeRef shape, const Size& amount, size_t operand_count) {
  if (!amount.is_constant()) return key.add_node(op, shape, &amount, operand_count);
  if (op.primitive == Primitive::size || op.primitive == Primitive::piece) {
    if (op.primitive == Primitive::size) op.primitive = Primitive::scalar;
    op.detail = std::ssize(scalars);
    scalars.push_back(static_cast<uint64_t>(amount.constant()));
  }
  key.add_node(op, shape, nullptr, operand_count);
}

// A bound mentions only older symbols. If it needs one that the graph does not, a number stands in for it.
void Capture::add_symbols_to_key() {
  std::vector<Symbol*> by_age = leaves_;
  std::ranges::sort(by_age, {}, &Symbol::id);
  for (const Symbol* const leaf : by_age) {
    const Size bound = with_pins(leaf->bound);
    bool is_whole = true;
    for_each_leaf(bound, [&](const Symbol& other) { is_whole &= is_listed(other); });
    key.add_symbol(*leaf, is_whole ? bound : leaf->range.highest);
  }
}

bool Capture::may_stay_packed(const ListedFragment& listed) const {
  return std::ranges::all_of(fragment_of(*listed.call).results, [&](const Fragment::Result& result) {
    const Entry& entry = entries_[listed.shift + result.node];
    return entry.node != nullptr && (entry.is_root || entry.node->references() == entry.uses);
  });
}

bool Capture::unpack_fragments() {
  std::vector<Value> calls;
  for (const ListedFragment& listed : fragments_) {
    if (has_external_work_ || !may_stay_packed(listed)) calls.emplace_back(Ref<Node>(listed.call));
  }
  for (const Value& call : calls) unpack(call.node());
  return !calls.empty();
}

void Capture::unpack_fragments_into(Unpacked& unpacked) {
  for (const auto& [call, shift] : fragments_) {
    std::vector<Node*> results;
    for (const Fragment::Result& result : fragment_of(*call).results) {
      if (Node* const node = entries_[shift + result.node].node) results.push_back(node);
    }
    unpacked.add(results);
  }
}

void Capture::ignore_calls(const Unpacked& unpacked) {
  for (const Value& call : unpacked.calls()) ignore_handles({call.node().operands.data(), call.node().operands.size()});
  ignore_handles(unpacked.results());
}

void Capture::ignore_handles(std::span<const Value> handles) {
  for (const Value& handle : handles) {
    if (is_listed(handle.node())) ++entries_[handle.node().position].uses;
  }
}

void Capture::mark_operands(const Node& node, bool Entry::* flag) {
  if (node.op.primitive == Primitive::fragment_result) return;
  for (const Value& operand : node.operands) entries_[operand.node().position].*flag = true;
}

void Capture::discount(std::span<const Value> fleeting) {
  for (const Value& value : fleeting) {
    if (is_listed(value.node())) entries_[value.node().position].fleeting_references += 2;
  }
}

bool Capture::is_output(const Entry& entry, Keep keep) const {
  const Node& node = *entry.node;
  // A fragment does not outlive its run, so its parameters need not.
  if (entry.is_root || (entry.is_wanted && node.op.primitive == Primitive::fragment_result)) return true;
  const bool can_be_kept = device_ == kHost || node.device != kUnplaced;
  return entry.is_held && can_be_kept && is_kept(entry, keep);
}

void Capture::choose_outputs(Keep keep, bool will_run) {
  // Users come first, so that a wanted node which is not kept can pass the wish on to its operands.
  for (auto id = static_cast<NodeId>(entries_.size()) - 1; id >= 0; --id) {
    Entry& entry = entries_[id];
    if (entry.node == nullptr) continue;
    Node& node = *entry.node;
    const uint32_t references = node.references();
    entry.is_wanted |= references > entry.uses;
    entry.is_held |= references > entry.uses + entry.fleeting_references;

    if (node.state.load(std::memory_order_relaxed) != State::pending) {
      // The data's two owners are the node and `inputs`. A third would be another thread's evaluation.
      if (!entry.is_wanted && node.data.use_count() == 2) key.mark_expiring(id);
      continue;
    }
    if (entry.feeds_costly_work || cost_of(node) == Cost::costly) mark_operands(node, &Entry::feeds_costly_work);
    if (is_output(entry, keep)) {
      key.mark_output(id, node.is_update.load(std::memory_order_relaxed));
      outputs.emplace_back(Ref<Node>(&node));
    } else if (entry.is_wanted) {
      if (will_run) node.was_computed = true;
      mark_operands(node, &Entry::is_wanted);
      if (entry.is_held) mark_operands(node, &Entry::is_held);
    }
  }
}

void Capture::prefetch_nodes() const {
  for (const Entry& entry : entries_) {
    if (entry.node != nullptr) prefetch_for_writing<sizeof(Node)>(entry.node);
  }
}

std::vector<NodeNote> Capture::notes() const {
  std::vector<NodeNote> notes(entries_.size());
  for (const auto& [call, shift] : fragments_) {
    const Fragment& fragment = fragment_of(*call);
    for (NodeId id = fragment.key.parameter_count(); id < std::ssize(fragment.origins); ++id)
      notes[shift + id].provenance = fragment.origins[id].provenance;
  }
  for (size_t id = 0; id < entries_.size(); ++id) {
    if (const Node* const node = entries_[id].node)
      notes[id] = {.provenance = node->provenance, .label = node->label.load(std::memory_order_relaxed)};
  }
  return notes;
}

void Capture::clear() {
  key.clear();
  inputs.clear();
  scalars.clear();
  outputs.clear();
  strangers.clear();
  entries_.clear();
  leaves_.clear();
  error_codes_.clear();
  stack_.clear();
  fragments_.clear();
  states_seen_ = 0;
  has_external_work_ = false;
}

}  // namespace weft::trace
