#include "jit/simplify/deferred_checks.hpp"

#include <algorithm>
#include <boost/dynamic_bitset.hpp>
#include <map>

#include "jit/simplify/rewriter.hpp"
#include "trace/symbol.hpp"

namespace weft::jit {
namespace {

using trace::Graph;

constexpr int32_t kAbsent = DeferredChecks::kAbsent;

bool is_cause(const GraphNode& node) {
  return node.op.primitive == Primitive::guard || (node.op.primitive == Primitive::input && !node.operands.empty());
}

class CheckDeferrer {
 public:
  explicit CheckDeferrer(const Graph& trace)
      : trace_(trace), cause_count_(std::ranges::count_if(trace.nodes, is_cause)), rewritten_(trace.size()) {}

  UncheckedGraph run() && {
    for (current_ = 0; current_ < trace_.size(); ++current_) rewritten_[current_] = rewrite(trace_[current_]);
    current_ = trace_.size() - 1;
    Graph graph = interface_of(trace_, [&](NodeId id) { return rewritten_[id].stored; });
    add_doubts(graph.outputs);
    if (!report_.empty()) {
      result_.deferred.report = static_cast<int32_t>(graph.outputs.size());
      const trace::Op cat{.primitive = Primitive::cat, .dtype = kInt64};
      graph.outputs.push_back({.node = add({.op = cat, .shape = {std::ssize(report_)}, .operands = report_})});
    }
    graph.nodes = std::move(nodes_);
    result_.graph = std::move(graph);
    return std::move(result_);
  }

 private:
  using SetId = int32_t;

  // Some causes, and the node that is true if any of them has happened.
  struct CauseSet {
    const boost::dynamic_bitset<>* members = nullptr;
    NodeId has_happened = 0;
  };

  // As on the CPU, whatever is computed from a dropped write is spoilt, though the write itself is healed. So users
  // take `value`, and only an output or a later write's fallback takes `stored`.
  struct Rewritten {
    NodeId value = 0;
    NodeId stored = 0;
    SetId spoilt_by = kAbsent;
    NodeId is_stored_spoilt = kAbsent;
    NodeId previous = kAbsent;  // Of a write: the trace's node that it falls back on.
  };

  NodeId add(GraphNode node) {
    nodes_.push_back(std::move(node));
    result_.origins.push_back(current_);
    return static_cast<NodeId>(nodes_.size()) - 1;
  }

  // The result has the shape of the last operand.
  NodeId compute(ScalarOp op, ScalarType dtype, const NodeIds& operands) {
    const trace::Op pointwise{.primitive = Primitive::pointwise, .scalar_op = op, .dtype = dtype};
    return add({.op = pointwise, .shape = nodes_[operands.back()].shape, .operands = operands});
  }

  SetId add_cause(NodeId has_happened) {
    boost::dynamic_bitset<> members(cause_count_);
    members.set(causes_.size());
    causes_.push_back(current_);
    return add_set(std::move(members), [&] { return has_happened; });
  }

  template <class MakeNode>
  SetId add_set(boost::dynamic_bitset<> members, const MakeNode& make_node) {
    const auto [known, is_new] = set_ids_.try_emplace(std::move(members), sets_.size());
    if (is_new) sets_.push_back({.members = &known->first, .has_happened = make_node()});
    return known->second;
  }

  SetId either(SetId a, SetId b) {
    if (a == kAbsent || b == kAbsent || a == b) return std::max(a, b);
    return add_set(*sets_[a].members | *sets_[b].members,
                   [&] { return compute(ScalarOp::bit_or, kBool, {sets_[a].has_happened, sets_[b].has_happened}); });
  }

  SetId causes_behind(const GraphNode& node) {
    SetId set = kAbsent;
    for (const NodeId operand : node.operands) set = either(set, rewritten_[operand].spoilt_by);
    const auto add_source = [&](const trace::Symbol& leaf) {
      const NodeId source = trace_.symbols[leaf.id].source;
      if (source != trace::GraphSymbol::kArgument) set = either(set, rewritten_[source].spoilt_by);
    };
    for (const Size& extent : node.shape) for_each_leaf(extent, add_source);
    for_each_leaf(node.amount, add_source);
    return set;
  }

  Rewritten plain(NodeId value, SetId set) const {
    const NodeId is_spoilt = set == kAbsent ? kAbsent : sets_[set].has_happened;
    return {.value = value, .stored = value, .spoilt_by = set, .is_stored_spoilt = is_spoilt};
  }

  Rewritten rewrite(GraphNode node) {
    if (node.op.primitive == Primitive::write) return rewrite_write(node);
    SetId set = causes_behind(node);
    for (NodeId& operand : node.operands) operand = rewritten_[operand].value;
    if (node.op.primitive == Primitive::guard) return plain(node.operands[0], either(set, add_check(node, set)));
    if (is_cause(node)) set = either(set, add_cause(std::exchange(node.operands, {}).front()));
    return plain(add(std::move(node)), set);
  }

  // A check on spoilt values has nothing to say.
  SetId add_check(const GraphNode& guard, SetId earlier) {
    const trace::Op constant{.primitive = Primitive::constant, .dtype = kInt64, .detail = trace::kNoFault};
    const NodeId no_fault = add({.op = constant, .shape = {}, .operands = {}});
    NodeIds words(guard.operands.begin() + 1, guard.operands.end());
    if (earlier != kAbsent)
      words[0] = compute(ScalarOp::select, kInt64, {sets_[earlier].has_happened, no_fault, words[0]});
    check_of_guard_[current_] = static_cast<int32_t>(result_.deferred.checks.size());
    result_.deferred.checks.push_back({.guard = current_,
                                       .first_word = static_cast<int32_t>(report_.size()),
                                       .word_count = static_cast<int32_t>(words.size())});
    const trace::Op reshape{.primitive = Primitive::reshape, .dtype = kInt64};
    for (const NodeId word : words) report_.push_back(add({.op = reshape, .shape = {1}, .operands = {word}}));
    return add_cause(compute(ScalarOp::ne, kBool, {words[0], no_fault}));
  }

  Rewritten rewrite_write(const GraphNode& write) {
    const NodeId value = rewritten_[write.operands[0]].value;
    const SetId set = rewritten_[write.operands[0]].spoilt_by;
    if (set == kAbsent) return plain(value, set);
    // Writes that the same faults would drop are dropped together, so a run of them chooses only once.
    NodeId previous = write.operands[1];
    if (rewritten_[previous].previous != kAbsent && rewritten_[previous].spoilt_by == set)
      previous = rewritten_[previous].previous;
    const Rewritten& fallback = rewritten_[previous];
    const NodeId is_dropped = sets_[set].has_happened;
    const NodeId is_spoilt = fallback.is_stored_spoilt;
    return {
        .value = value,
        .stored = compute(ScalarOp::select, write.op.dtype, {is_dropped, fallback.stored, value}),
        .spoilt_by = set,
        .is_stored_spoilt = is_spoilt == kAbsent ? kAbsent : compute(ScalarOp::bit_and, kBool, {is_dropped, is_spoilt}),
        .previous = previous};
  }

  void add_doubts(std::vector<trace::Output>& outputs) {
    DeferredChecks& deferred = result_.deferred;
    std::map<std::pair<SetId, NodeId>, int32_t> known{{{kAbsent, kAbsent}, kAbsent}};
    for (const trace::Output& output : trace_.outputs) {
      const Rewritten& node = rewritten_[output.node];
      const auto [doubt, is_new] = known.try_emplace({node.spoilt_by, node.is_stored_spoilt}, deferred.doubts.size());
      deferred.doubt_of_output.push_back(doubt->second);
      if (!is_new) continue;
      deferred.doubts.push_back(doubt_of(node.spoilt_by));
      if (node.is_stored_spoilt == kAbsent) continue;
      deferred.doubts.back().status = static_cast<int32_t>(outputs.size());
      outputs.push_back({.node = node.is_stored_spoilt});
    }
  }

  DeferredChecks::Doubt doubt_of(SetId set) const {
    DeferredChecks::Doubt doubt;
    const boost::dynamic_bitset<>& members = *sets_[set].members;
    for (size_t cause = members.find_first(); cause < members.size(); cause = members.find_next(cause)) {
      const auto check = check_of_guard_.find(causes_[cause]);
      if (check != check_of_guard_.end()) {
        doubt.checks.push_back(check->second);
      } else {
        doubt.inputs.push_back(causes_[cause]);
      }
    }
    return doubt;
  }

  const Graph& trace_;
  size_t cause_count_;
  std::vector<Rewritten> rewritten_;
  NodeId current_ = 0;  // In the trace.
  std::vector<GraphNode> nodes_;
  NodeIds report_;
  std::vector<NodeId> causes_;  // The trace's guards and doubted inputs.
  std::map<NodeId, int32_t> check_of_guard_;
  std::vector<CauseSet> sets_;
  std::map<boost::dynamic_bitset<>, SetId> set_ids_;
  UncheckedGraph result_;
};

}  // namespace

std::optional<UncheckedGraph> defer_checks(const Graph& trace) {
  const auto is_affected = [](const GraphNode& node) {
    return is_cause(node) || node.op.primitive == Primitive::write;
  };
  if (std::ranges::none_of(trace.nodes, is_affected)) return std::nullopt;
  return CheckDeferrer(trace).run();
}

}  // namespace weft::jit
