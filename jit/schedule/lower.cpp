#include "jit/schedule/lower.hpp"

#include <unordered_map>
#include <utility>

#include "jit/schedule/demands.hpp"
#include "jit/schedule/size_waits.hpp"

namespace weft::jit {
namespace {

using trace::Graph;
using trace::GraphNode;
using trace::NodeId;
using trace::Primitive;
using Writes = SmallVector<TermId, 1>;

// Readers of a cat with more pieces than this wait for one join, so that edges do not grow as pieces times readers.
constexpr size_t kMostListedWrites = 64;

kernels::Routine routine_of(const trace::Op& op) {
  using kernels::Routine;
  switch (op.primitive) {
    case Primitive::scatter_add: return Routine::scatter_add;
    case Primitive::scatter_max: return Routine::scatter_max;
    case Primitive::argsort: return op.detail != 0 ? Routine::argsort_falling : Routine::argsort_rising;
    default: return Routine::cumsum;
  }
}

// By argsort: how many places at the start of each line are read. For topk, that is few.
std::unordered_map<NodeId, Size> find_sorted_places(const Graph& graph) {
  std::unordered_map<NodeId, Size> places;
  const auto note_read = [&](NodeId id, const GraphNode* user) {
    const GraphNode& order = graph[id];
    if (order.op.primitive != Primitive::argsort) return;
    const int dim = order.op.dim;
    const bool is_cut = user != nullptr && user->op.primitive == Primitive::piece && user->op.dim == dim &&
                        user->op.step == 1 && user->amount.is_constant() && user->shape[dim].is_constant();
    const Size end = is_cut ? user->amount + user->shape[dim] : order.shape[dim];
    Size& most = places.try_emplace(id, end).first->second;
    most = most.is_constant() && end.is_constant() ? max(most, end) : order.shape[dim];
  };
  for (const GraphNode& node : graph.nodes) {
    for (const NodeId operand : node.operands) note_read(operand, &node);
  }
  for (const trace::Output& output : graph.outputs) note_read(output.node, nullptr);
  return places;
}

// Makes one term for each demand, from the inputs to the outputs.
class Lowering {
 public:
  Lowering(const Graph& graph, const SizeFacts& facts, Demands demands)
      : graph_(graph),
        facts_(facts),
        wanted_(std::move(demands)),
        term_of_(wanted_.demands.size(), kNone),
        piece_writes_(graph.size()),
        sorted_places_(find_sorted_places(graph)) {}

  Program run() && {
    terms_.reserve(wanted_.demands.size() + graph_.size());
    for (NodeId id = 0; id < graph_.size(); ++id) visit(id);
    return {.buffers = std::move(wanted_.buffers), .symbols = std::move(wanted_.symbols), .terms = std::move(terms_)};
  }

 private:
  TermId add(Term&& term) {
    if (term.kind != TermKind::load) term.node = node_;
    terms_.push_back(std::move(term));
    return static_cast<TermId>(terms_.size()) - 1;
  }

  void visit(NodeId id) {
    node_ = id;
    const NodeUse& use = wanted_.nodes[id];
    for (const DemandId each : use.demands) {
      if (wanted_.demands[each].is_computed) term_of_[each] = compute(id, wanted_.demands[each]);
    }
    if (use.home) {
      const Writes writes = write_home(id, use.home->location);
      report(*use.home, writes);
      for (const DemandId each : use.demands) {
        if (!wanted_.demands[each].is_computed)
          term_of_[each] = load(id, wanted_.demands[each].view, use.home->location, writes);
      }
    }
    for (const Placement& placement : use.placements) report(placement, {store(id, placement.location)});
  }

  void report(const Placement& placement, const Writes& writes) {
    if (placement.cat != kNone)
      piece_writes_[placement.cat].insert(piece_writes_[placement.cat].end(), writes.begin(), writes.end());
  }

  TermId compute(NodeId id, const Demand& demand) {
    const trace::Op& op = graph_[id].op;
    Term term{.op = op.scalar_op,
              .dtype = op.dtype,
              .is_uniform = wanted_.nodes[id].is_uniform,
              .domain = demand.view.extents};
    for (const DemandId operand : demand.operands) term.operands.push_back(term_of_[operand]);
    switch (op.primitive) {
      case Primitive::constant:
        term.kind = TermKind::constant;
        term.bits = static_cast<uint64_t>(op.detail);
        break;
      case Primitive::scalar:
        term.kind = TermKind::load;
        term.location = {.buffer = kScalarBuffer, .access = demand.view.access};
        term.location.access.offset = op.detail * (static_cast<int64_t>(sizeof(uint64_t)) / elementSize(op.dtype));
        break;
      case Primitive::size: return size(graph_[id].amount, term.domain);
      case Primitive::iota:
        term.kind = TermKind::index;
        term.location.access = demand.view.access;
        break;
      case Primitive::pointwise: term.kind = TermKind::compute; break;
      case Primitive::gather: return gather(term.operands[0], term.operands[1]);
      default: return term.operands[0];  // A view: its demand has done the work.
    }
    return add(std::move(term));
  }

  TermId size(const Size& value, const Shape& domain) {
    Term term{.dtype = kInt64, .is_uniform = true, .domain = domain};
    if (value.is_constant()) {
      term.bits = static_cast<uint64_t>(value.constant());
    } else {
      term.kind = TermKind::load;
      term.location = {.buffer = add_size(wanted_.buffers, value), .access = broadcast_access({}, domain)};
    }
    return add(std::move(term));
  }

  TermId gather(TermId source, TermId index) {
    Term term = terms_[source];
    term.kind = TermKind::gather;
    term.indexed_extent = term.domain.back();
    term.indexed_stride = term.location.access.strides.back();
    term.domain.pop_back();
    term.location.access.strides.pop_back();
    if (term.indexed_stride != 1) {
      const TermId stride = size(term.indexed_stride, term.domain);
      index = add({.kind = TermKind::compute,
                   .op = trace::ScalarOp::mul,
                   .dtype = kInt64,
                   .domain = term.domain,
                   .operands = {index, stride}});
    }
    term.operands = {index};
    return add(std::move(term));
  }

  TermId load(NodeId id, const View& view, const Location& home, const Writes& writes) {
    return add(
        {.kind = TermKind::load,
         .dtype = graph_[id].op.dtype,
         .domain = view.extents,
         .after = writes,
         .location = {.buffer = home.buffer, .access = compose(view, graph_[id].shape, home.access, facts_).value()}});
  }

  TermId store(NodeId id, const Location& location) {
    const View view = squeezed({.extents = graph_[id].shape, .access = location.access});
    return add({.kind = TermKind::store,
                .dtype = graph_[id].op.dtype,
                .domain = view.extents,
                .operands = {term_of_[wanted_.nodes[id].whole]},
                .location = {.buffer = location.buffer, .access = view.access}});
  }

  Writes write_home(NodeId id, const Location& home) {
    const GraphNode& node = graph_[id];
    Term term{.op = node.op.scalar_op, .dtype = node.op.dtype, .location = home};
    for (const DemandId operand : wanted_.nodes[id].operands) term.operands.push_back(term_of_[operand]);
    Access& access = term.location.access;
    switch (node.op.primitive) {
      case Primitive::input: return {};
      case Primitive::cat:
        if (piece_writes_[id].size() <= kMostListedWrites) return piece_writes_[id];
        term.kind = TermKind::join;
        term.after = piece_writes_[id];
        break;
      case Primitive::reduce: {
        const Shape& source = graph_[node.operands[0]].shape;
        const View view = squeezed({.extents = source, .access = broadcast_access(node.shape, source)});
        term.kind = TermKind::reduce;
        term.domain = view.extents;
        access.strides = view.access.strides;
        break;
      }
      case Primitive::matmul:
        term.kind = TermKind::matmul;
        term.window_split = wanted_.nodes[id].window_split;
        term.domain = node.shape;
        break;
      case Primitive::argsort:
      case Primitive::cumsum:
        term.kind = TermKind::routine;
        term.routine = routine_of(node.op);
        term.domain = node.shape;
        term.line_dim = node.op.dim;
        if (node.op.primitive == Primitive::argsort) term.indexed_extent = sorted_places_.at(id);
        break;
      case Primitive::scatter_add:
      case Primitive::scatter_max:
        term.kind = TermKind::routine;
        term.routine = routine_of(node.op);
        term.domain = graph_[node.operands[0]].shape;
        term.indexed_extent = node.shape[node.op.dim];
        term.indexed_stride = std::exchange(access.strides[node.op.dim], 0);
        break;
      case Primitive::compact:
      case Primitive::spread: describe_selection(node, term); break;
      default: return {store(id, home)};
    }
    return {add(std::move(term))};
  }

  void describe_selection(const GraphNode& node, Term& term) const {
    const bool spreads = node.op.primitive == Primitive::spread;
    const Shape& packed = spreads ? graph_[node.operands[0]].shape : node.shape;
    term.kind = TermKind::selection;
    term.selection = spreads ? SelectionKind::spread : SelectionKind::compact;
    if (term.operands.size() == 1) term.selection = SelectionKind::positions;
    term.domain = {trace::numel(graph_[node.operands[1]].shape), packed[0], trace::numel(ShapeRef(packed).slice(1))};
  }

  const Graph& graph_;
  const SizeFacts& facts_;
  Demands wanted_;
  NodeId node_ = kNone;  // The one that is being lowered.
  std::vector<Term> terms_;
  std::vector<TermId> term_of_;       // By demand.
  std::vector<Writes> piece_writes_;  // By cat.
  std::unordered_map<NodeId, Size> sorted_places_;
};

}  // namespace

Program lower(const Graph& graph, const SizeFacts& facts, const Options& options) {
  Program program = Lowering(graph, facts, find_demands(graph, facts, options)).run();
  wait_for_sizes(program);
  return program;
}

}  // namespace weft::jit
