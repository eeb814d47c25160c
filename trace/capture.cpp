#include "trace/capture.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "trace/builders.hpp"
#include "trace/sparsity.hpp"
#include "trace/subgraph.hpp"

namespace weft::trace {
namespace {

Cost cost_of(const Node& node) {
  const bool is_call =
      node.op.primitive == Primitive::call && node.state.load(std::memory_order_relaxed) != State::ready;
  return is_call ? callee_of<Composite>(node).cost() : info(node.op.primitive).cost;
}

// An input has no operands, and one plan serves it wherever it came from.
bool is_backward(const Node& node) { return node.provenance.is_backward && !node.operands.empty(); }

bool is_pending_result(const Node& node) {
  return node.op.primitive == Primitive::result && node.state.load(std::memory_order_relaxed) == State::pending;
}

// For a result whose call has run. An external call that failed left no buffers, and its results are poisoned zeros.
void take_result(Node& result) {
  const Node& call = result.operands.front().node();
  if (Data data = std::move(call.side->results[result.op.position()])) return make_ready(result, std::move(data));
  assert(call.op.primitive == Primitive::external);
  result.operands.front() = constant(result.op.dtype, 0);
  result.op.primitive = Primitive::expand;
  result.op.payload = {};
}

ValueTypes result_types(const Node& tuple) {
  if (tuple.op.primitive == Primitive::call) return callee_of<Composite>(tuple).shape_rule(ShapeRule(tuple.operands));
  ValueTypes types;
  for (const Subgraph::Result& result : callee_of<Subgraph>(tuple).results) types.push_back(result.type);
  return types;
}

// An update through a reshape, whose elements are in memory already. A plan would only copy them.
bool is_reshaped_update(const Node& node) {
  return node.op.primitive == Primitive::reshape && node.is_update.load(std::memory_order_relaxed) &&
         node.state.load(std::memory_order_relaxed) == State::pending && !node.status && is_constant(node.shape) &&
         is_ready(node.operands.front()) && node.operands.front().node().device == node.device &&
         node.operands.front().node().references() == 1;
}

bool is_pending_subgraph(const Node& node) {
  return node.op.primitive == Primitive::subgraph && node.state.load(std::memory_order_relaxed) != State::ready;
}

// A plan computes only these rows of a matmul.
bool selects_few_rows(const Node& node) {
  if (!is_any_of(node.op.primitive, Primitive::slice, Primitive::gather, Primitive::compact)) return false;
  const Value& source = node.operands.front();
  return node.op.dim + 1 < source.rank() && is_worth_selecting(share_of(node.shape, source.shape()),
                                                               node.op.primitive == Primitive::slice, source.shape());
}

bool is_huge(const Node& node) { return size_hint(numel(node.shape)) >= kFewestHugeElements; }

bool is_huge_matmul(const Node& node) {
  return node.op.primitive == Primitive::matmul && node.device == kHost && is_huge(node);
}

bool is_scatter(const Node& node) {
  return is_scatter(node.op.primitive) ||
         (node.op.primitive == Primitive::call && node.state.load(std::memory_order_relaxed) != State::ready &&
          callee_of<Composite>(node).is_partial_update());
}

// Predicts whether a step will need its huge matmul again, as one that logs an accuracy after reading the loss does.
// A backward pass does not count: it computes the matmul again, a block at a time.
struct Rereading {
  bool is_expected = false;             // The last one was needed again.
  std::optional<uint32_t> last_stored;  // The serial of the last one that was stored in that expectation.
};

thread_local constinit Rereading rereading;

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

bool Capture::would_keep(const Node& node) const {
  return is_listed(node) && (entries_[node.position].is_root || cost_of(node) == Cost::costly);
}

void Capture::collect(std::span<const Value> roots) {
  if (!entries_.empty() || !stack_.empty()) clear();
  device_ = roots.empty() ? kHost : evaluation_device(roots.front());
  for (const Value& root : roots) add_root(root.node());
  while (!error_codes_.empty()) {
    Node& code = *error_codes_.back();
    error_codes_.pop_back();
    add_root(code);
  }
  if (!tuples_.empty()) add_unreached_results();
  if (!leaves_.empty()) add_symbols_to_key();
}

// A multi-result call runs once: if one gradient is read while the others are held, all are computed, or each read
// would repeat the backward pass. A call has no pointers to its `result` nodes, so fresh ones are made.
void Capture::add_unreached_results() {
  std::unordered_map<const Node*, std::vector<bool>> is_reached;
  for (const Node* const tuple : tuples_) {
    if (tuple->references() > entries_[tuple->position].uses) is_reached[tuple].resize(result_types(*tuple).size());
  }
  if (is_reached.empty()) return;
  for (Entry& entry : entries_) {
    if (!is_pending_result(*entry.node)) continue;
    const auto results = is_reached.find(&entry.node->operands.front().node());
    if (results == is_reached.end()) continue;
    entry.is_root = true;
    results->second[entry.node->op.position()] = true;
  }
  for (Node* const tuple : tuples_) {
    if (!is_reached.contains(tuple)) continue;
    const ValueTypes types = result_types(*tuple);
    tuple->side->results.resize(types.size());  // Now, so that delivering them cannot fail.
    partly_read_.push_back({.call = Value(Ref<Node>(tuple)), .unreached = {}});
    auto& [call, unreached] = partly_read_.back();
    for (int64_t position = 0; position < std::ssize(types); ++position) {
      if (!is_reached[tuple][position])
        add_root(unreached.emplace_back(result(call, position, types[position])).node());
    }
  }
}

void Capture::add_root(Node& root) {
  if (!is_listed(root) && is_reshaped_update(root)) make_ready(root, root.operands.front().node().data);
  if (!is_listed(root)) visit(root);
  entries_[root.position].is_root = true;
}

void Capture::note_error_code(const Node& node) {
  Node* const code = &node.status->code.node();
  const bool is_repeat = !error_codes_.empty() && error_codes_.back() == code;
  if (!is_repeat && !is_ready(node.status->code)) error_codes_.push_back(code);
}

inline Payload Capture::add_scalar(uint64_t bits) {
  scalars.push_back(bits);
  return Payload::position(std::ssize(scalars) - 1);
}

// A piece's start and the value of a `size` are arguments of the plan when they are numbers.
inline Op Capture::with_amount_as_argument(Op op, const Size& amount) {
  if (op.primitive != Primitive::size && op.primitive != Primitive::piece) return op;
  if (op.primitive == Primitive::size) op.primitive = Primitive::scalar;
  op.payload = add_scalar(static_cast<uint64_t>(amount.constant()));
  return op;
}

[[gnu::always_inline]] inline void Capture::list(Node& node, bool is_symbolic) {
  if (node.status) [[unlikely]]
    note_error_code(node);
  node.position = static_cast<NodeId>(entries_.size());
  entries_.emplace_back().node = &node;
  const State state = node.state.load(std::memory_order_relaxed);
  has_running_nodes_ |= state == State::running;

  const bool has_memory = node.device != kUnplaced || state == State::ready;
  if (has_memory && std::max(node.device, kHost) != device_) [[unlikely]]
    foreign_nodes.push_back(node.position);

  Op op = node.op;
  if (state == State::ready) {
    op = {.primitive = Primitive::input, .dtype = op.dtype, .payload = Payload::position(std::ssize(inputs))};
    inputs.push_back(node.data);
  } else if (op.primitive == Primitive::scalar) {
    op.payload = add_scalar(op.bits());
  }
  if (is_symbolic) [[unlikely]] {
    list_with_symbols(node, op);
  } else {
    key.add_plain_node(with_amount_as_argument(op, node.amount), node.shape, node.operands.size(), is_backward(node));
  }
  if (node.side && state != State::ready) list_callee(node);
  for (const Value& operand : node.operands) {
    const NodeId position = operand.node().position;
    key.add_operand(position);
    ++entries_[position].uses;
  }
}

// An iterative depth-first search. The current frame stays off the stack, and so in registers.
void Capture::visit(Node& root) {
  Frame frame{.node = &root, .next_operand = 0};
  while (true) {
    Node& node = *frame.node;
    const Operands& operands = node.operands;
    if (is_pending_result(node) && is_ready(operands.front())) [[unlikely]]
      take_result(node);
    while (frame.next_operand < operands.size() && is_listed(operands[frame.next_operand].node())) ++frame.next_operand;
    Node* unlisted = nullptr;
    bool is_symbolic = false;
    if (frame.next_operand < operands.size()) {
      unlisted = &operands[frame.next_operand++].node();
    } else if (is_symbolic = has_symbols(node); is_symbolic) [[unlikely]] {
      unlisted = unlisted_source(node);
    }
    if (unlisted != nullptr) {
      Frame& waiting = stack_.emplace_back();
      waiting.node = &node;
      waiting.next_operand = frame.next_operand;
      frame = {.node = unlisted, .next_operand = 0};
      continue;
    }
    list(node, is_symbolic);
    if (stack_.empty()) return;
    frame = {.node = stack_.back().node, .next_operand = stack_.back().next_operand};
    stack_.pop_back();
  }
}

Node* Capture::unlisted_source(const Node& node) const {
  Node* source = nullptr;
  for_each_leaf(node, [&](const Symbol& leaf) {
    if (!leaf.is_specialized() && !is_listed(leaf.source.node())) source = &leaf.source.node();
  });
  return source;
}

void Capture::list_callee(Node& node) {
  if (node.op.primitive == Primitive::external) {
    has_external_work_ = true;
    return;
  }
  if (node.op.is_tuple()) tuples_.push_back(&node);
  if (node.op.primitive == Primitive::call)
    return key.add_callee(std::static_pointer_cast<const Composite>(node.side->callee));
  const std::vector<uint64_t>& own = callee_of<Subgraph>(node).scalars;
  key.add_callee(std::static_pointer_cast<const Subgraph>(node.side->callee), scalars.size());
  scalars.insert(scalars.end(), own.begin(), own.end());
}

void Capture::list_with_symbols(const Node& node, const Op& op) {
  Shape shape = node.shape;
  Size amount = op.primitive == Primitive::input ? 0 : specialized(node.amount);
  const auto list_leaf = [this](Symbol& leaf) {
    if (is_listed(leaf)) return;
    leaf.position = static_cast<int32_t>(leaves_.size());
    leaves_.push_back(&leaf);
    entries_[leaf.source.node().position].is_root = true;
  };
  for (Size& extent : shape) {
    if (extent.is_constant()) continue;
    extent = specialized(extent);
    for_each_leaf(extent, list_leaf);
  }
  for_each_leaf(amount, list_leaf);
  if (amount.is_constant()) {
    key.add_node(with_amount_as_argument(op, amount), shape, nullptr, node.operands.size(), is_backward(node));
  } else {
    key.add_node(op, shape, &amount, node.operands.size(), is_backward(node));
  }
}

// A bound mentions only older symbols. If one of those is not in this graph, the bound becomes a number.
void Capture::add_symbols_to_key() {
  std::vector<Symbol*> by_age = leaves_;
  std::ranges::sort(by_age, {}, &Symbol::id);
  for (const Symbol* const leaf : by_age) {
    const Size bound = specialized(leaf->bound);
    bool is_whole = true;
    for_each_leaf(bound, [&](const Symbol& other) { is_whole &= is_listed(other); });
    key.add_symbol(*leaf, is_whole ? bound : leaf->range.highest);
  }
}

void Capture::ignore_handles(std::span<const Value> handles) {
  for (const Value& handle : handles) {
    if (is_listed(handle.node())) ++entries_[handle.node().position].uses;
  }
}

void Capture::mark_operands(const Node& node, bool Entry::* flag) {
  for (const Value& operand : node.operands) entries_[operand.node().position].*flag = true;
}

void Capture::mark_costly_uses() {
  if (std::exchange(has_marked_costly_uses_, true)) return;
  for (const Entry& entry : entries_ | std::views::reverse) {
    const Node& node = *entry.node;
    const bool is_costly = cost_of(node) == Cost::costly;
    if (entry.feeds_costly_work || is_costly) mark_operands(node, &Entry::feeds_costly_work);
    if ((entry.feeds_it_whole || is_costly) && !selects_few_rows(node)) mark_operands(node, &Entry::feeds_it_whole);
    if (is_scatter(node) || (entry.feeds_scatter && (!is_costly || is_huge_matmul(node))))
      mark_operands(node, &Entry::feeds_scatter);
  }
}

bool Capture::has_backward_pass() {
  if (!has_backward_pass_)
    has_backward_pass_ = std::ranges::any_of(entries_, [](const Entry& entry) { return is_backward(*entry.node); });
  return *has_backward_pass_;
}

// Whether it is logits, or messages along a graph's edges. Unless it is an output, a CPU plan never holds it whole.
bool Capture::can_be_blocked(const Entry& entry) {
  const Node& node = *entry.node;
  if (!is_huge_matmul(node)) return false;
  mark_costly_uses();
  const auto is_small = [&](const Value& operand) { return share_of(operand.shape(), node.shape) <= 0.5; };
  return entry.feeds_scatter || std::ranges::all_of(node.operands, is_small);
}

// A huge value is computed once more for a backward pass that follows its forward pass in another plan.
bool Capture::is_needed_again(const Node& node) {
  return node.was_computed.load(std::memory_order_relaxed) &&
         (!is_huge(node) || node.was_differentiated.load(std::memory_order_relaxed) || !has_backward_pass());
}

// A large result that reaches the roots through cheap ops alone can be fused away. Its handle is usually a C++
// temporary, like the matmul in `eval({x.mm(w).relu()})`, so it is stored only if a second evaluation needs it.
bool Capture::is_worth_storing(const Entry& costly) {
  constexpr int64_t kLargeResult = int64_t{1} << 20;
  const Node& node = *costly.node;
  if (node.op.primitive == Primitive::call && callee_of<Composite>(node).is_partial_update()) return true;
  const int64_t elements = size_hint(numel(node.shape));
  if (elements <= kLargeResult / elementSize(node.op.dtype)) return true;
  // An embedding table's gradient is nearly all zeros, which an optimizer does not need in memory.
  if (node.op.primitive == Primitive::scatter_add && is_sparse_scatter(node.operands.front().shape(), node.shape))
    return false;
  // A loop names its logits, but is usually done with them once it has its loss and gradients.
  if (can_be_blocked(costly) && !rereading.is_expected &&
      (has_backward_pass() || costly.feeds_scatter ||
       is_worth_recomputing(elements, size_hint(numel(node.operands.front().shape())))))
    return false;
  mark_costly_uses();
  return node.op.primitive == Primitive::matmul ? costly.feeds_it_whole : costly.feeds_costly_work;
}

bool Capture::is_kept(const Entry& entry, Keep keep) {
  const Cost cost = cost_of(*entry.node);
  if (cost == Cost::free || (keep == Keep::affordable && can_be_blocked(entry))) return false;
  return keep == Keep::all || is_needed_again(*entry.node) || (cost == Cost::costly && is_worth_storing(entry));
}

void Capture::mark_transient(std::span<const Value> transient) {
  is_speculative_ = !transient.empty();
  for (const Value& value : transient) {
    if (is_listed(value.node())) entries_[value.node().position].transient_references += 2;
  }
}

// Whether it picks a small part of a costly result that nothing else needs, as topk does of a sort.
bool Capture::is_all_that_remains(const Node& node) const {
  constexpr int64_t kSmallShare = 16;
  constexpr uint32_t kMostUses = 2;
  if (!is_any_of(node.op.primitive, Primitive::piece, Primitive::slice, Primitive::gather)) return false;
  const Node& whole = node.operands.front().node();
  return whole.state.load(std::memory_order_relaxed) == State::pending && cost_of(whole) == Cost::costly &&
         whole.references() == entries_[whole.position].uses && whole.references() <= kMostUses &&
         size_hint(numel(node.shape)) <= size_hint(numel(whole.shape)) / kSmallShare;
}

bool Capture::is_output(const Entry& entry, Keep keep) {
  const Node& node = *entry.node;
  // A tuple does not run twice, so its operands need not outlive the run.
  if (entry.is_root || (entry.is_live && node.op.primitive == Primitive::result)) return true;
  const bool can_be_kept = device_ == kHost || node.device != kUnplaced;
  return entry.is_retained && can_be_kept && (is_kept(entry, keep) || is_all_that_remains(node));
}

inline void Capture::note_input(NodeId id, int32_t position) {
  Node& node = *entries_[id].node;
  if (!entries_[id].is_live) {
    // The data's two owners are the node and `inputs`. A third would be another thread's evaluation.
    if (node.data.use_count() == 2 && !is_read_only(node.data)) key.mark_donated(id);
  } else if (node.shape.size() >= 2 && !node.is_trained.load(std::memory_order_relaxed)) {
    lasting_inputs.push_back({.position = position, .value = Value(Ref<Node>(&node))});
  }
}

void Capture::note_computed(Node& node) {
  node.was_computed.store(true, std::memory_order_relaxed);
  if (is_huge(node) && has_backward_pass() && !is_speculative_)
    node.was_differentiated.store(true, std::memory_order_relaxed);
}

void Capture::choose_outputs(Keep keep, bool will_run) {
  auto input = static_cast<int32_t>(inputs.size());
  const std::optional<uint32_t> last_stored = rereading.last_stored;
  bool has_reread = false;
  // In reverse topological order, so that a live node which is not stored can make its operands live.
  for (auto id = static_cast<NodeId>(entries_.size()) - 1; id >= 0; --id) {
    Entry& entry = entries_[id];
    Node& node = *entry.node;
    const uint32_t references = node.references();
    entry.is_live |= references > entry.uses;
    entry.is_retained |= references > entry.uses + entry.transient_references;

    if (node.state.load(std::memory_order_relaxed) != State::pending) {
      has_reread |= node.serial == last_stored;
      note_input(id, --input);
      continue;
    }
    has_reread |= node.was_computed.load(std::memory_order_relaxed) && is_huge_matmul(node);
    if (!entry.is_live && !entry.is_root) continue;
    if (node.side && node.op.is_tuple() && node.op.primitive != Primitive::external) continue;
    if (is_output(entry, keep)) {
      key.mark_output(id, node.is_update.load(std::memory_order_relaxed));
      outputs.emplace_back(Ref<Node>(&node));
    } else if (entry.is_live) {
      if (will_run) note_computed(node);
      mark_operands(node, &Entry::is_live);
      if (entry.is_retained) mark_operands(node, &Entry::is_retained);
    }
  }
  if (will_run) predict_rereading(has_reread && !has_backward_pass());
}

void Capture::predict_rereading(bool has_reread) const {
  if (rereading.is_expected) {
    const auto stored =
        std::ranges::find_if(outputs, [](const Value& output) { return is_huge_matmul(output.node()); });
    if (stored != outputs.end()) rereading = {.last_stored = stored->node().serial};
  }
  rereading.is_expected |= has_reread;
}

void Capture::prefetch_nodes() const {
  for (const Entry& entry : entries_) prefetch_for_writing<sizeof(Node)>(entry.node);
}

// A subgraph's id is that of its first node, once it is inlined.
std::vector<NodeId> Capture::graph_ids() const {
  std::vector<NodeId> ids;
  ids.reserve(entries_.size());
  NodeId next = 0;
  for (const Entry& entry : entries_) {
    const Node& node = *entry.node;
    const bool has_tuple = node.op.primitive == Primitive::result && !node.operands.empty();
    if (has_tuple && is_pending_subgraph(node.operands[0].node())) {
      const Node& call = node.operands[0].node();
      const Subgraph& subgraph = callee_of<Subgraph>(call);
      ids.push_back(ids[call.position] + subgraph.results[node.op.position()].node - subgraph.parameter_count);
    } else if (is_pending_subgraph(node)) {
      const Subgraph& subgraph = callee_of<Subgraph>(node);
      ids.push_back(std::exchange(next, next + subgraph.body.node_count() - subgraph.parameter_count));
    } else {
      ids.push_back(next++);
    }
  }
  return ids;
}

std::vector<NodeNote> Capture::notes() const {
  std::vector<NodeNote> notes;
  const std::vector<NodeId> ids = graph_ids();
  for (size_t i = 0; i < entries_.size(); ++i) {
    const Node& node = *entries_[i].node;
    const Label label = node.label.load(std::memory_order_relaxed);
    if (is_pending_subgraph(node)) {
      const Subgraph& subgraph = callee_of<Subgraph>(node);
      for (const Provenance& provenance : std::span(subgraph.provenances).subspan(subgraph.parameter_count))
        notes.push_back({.provenance = provenance});
    } else if (ids[i] < std::ssize(notes)) {
      notes[ids[i]].label = label;
    } else {
      notes.push_back({.provenance = node.provenance, .label = label});
    }
  }
  return notes;
}

void Capture::start_running() {
  for (const Value& output : outputs) output.node().state.store(State::running, std::memory_order_relaxed);
  for (const PartlyReadCall& each : partly_read_)
    each.call.node().state.store(State::running, std::memory_order_relaxed);
}

void Capture::deliver() {
  for (size_t i = 0; i < outputs.size(); ++i) make_ready(outputs[i].node(), std::move(results[i]));
  for (const auto& [call, unreached] : partly_read_) {
    for (const Value& each : unreached) call.node().side->results[each.node().op.position()] = each.node().data;
    make_ready(call.node(), nullptr);
  }
}

void Capture::stop_running() {
  const auto stop = [](const Value& value) {
    if (!is_ready(value)) value.node().state.store(State::pending, std::memory_order_relaxed);
  };
  std::ranges::for_each(outputs, stop);
  for (const PartlyReadCall& each : partly_read_) stop(each.call);
}

void Capture::clear() {
  key.clear();
  inputs.clear();
  lasting_inputs.clear();
  scalars.clear();
  outputs.clear();
  results.clear();
  foreign_nodes.clear();
  entries_.clear();
  leaves_.clear();
  error_codes_.clear();
  stack_.clear();
  tuples_.clear();
  partly_read_.clear();
  has_running_nodes_ = false;
  has_external_work_ = false;
  has_marked_costly_uses_ = false;
  is_speculative_ = false;
  has_backward_pass_.reset();
}

}  // namespace weft::trace
