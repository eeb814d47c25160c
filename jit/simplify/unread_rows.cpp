#include <algorithm>
#include <map>
#include <unordered_map>

#include "jit/simplify/passes.hpp"
#include "jit/simplify/row_selection.hpp"
#include "jit/simplify/sorted_graph.hpp"
#include "jit/tuning/simplify.hpp"
#include "trace/sparsity.hpp"

namespace weft::jit {
namespace {

using Use = RowSelection::Use;

bool is_costly_matmul(const Graph& graph, const GraphNode& node, int64_t fewest_products) {
  return node.op.primitive == Primitive::matmul && rank(node.shape) == 2 &&
         numel_hint(node.shape) >= fewest_products / positive_hint(graph[node.operands[1]].shape[0]);
}

// Makes node `id` stand for `replacement`, which has its elements.
void replace(Graph& graph, NodeId id, NodeId replacement) {
  GraphNode& node = graph.nodes[id];
  node = {.op = {.primitive = Primitive::reshape, .dtype = node.op.dtype},
          .shape = node.shape,
          .operands = {replacement},
          .origin = node.origin};
}

// The backward half. It follows each selection's gradient through the ops that keep a row of zeros zero. Zero times
// infinity is not zero, so it stays within the backward pass, where such a product is no part of any derivative.
class ZeroRows {
 public:
  explicit ZeroRows(Graph& graph) : graph_(graph), reads_gradient_(graph.size()) {}

  // Returns whether it changed anything. The nodes are then out of order.
  bool run() && {
    const NodeId end = graph_.size();
    for (NodeId id = 0; id < end; ++id) visit(id, GraphNode(graph_[id]));
    bool has_changed = false;
    for (const Gradient& gradient : gradients_) {
      if (!gradient.reaches_matmul) continue;
      has_changed = true;
      for (const auto& [id, value] : gradient.sums) replace(graph_, id, value);
      for (const NodeId id : gradient.members)
        replace(graph_, id,
                gradient.rows.spread(graph_, sparse_.at(id).rows, Shape(graph_[id].shape), graph_[id].origin));
    }
    return has_changed;
  }

 private:
  struct Gradient {
    RowSelection rows;
    std::vector<NodeId> members{};                  // They are zero outside those rows.
    std::vector<std::pair<NodeId, NodeId>> sums{};  // Each sums over the rows, and has a form that reads only those.
    bool reaches_matmul = false;
  };

  struct Sparse {
    size_t gradient;
    NodeId rows;
  };

  NodeId transposed(NodeId id, NodeId origin) {
    const GraphNode& node = graph_[id];
    if (node.op.primitive == Primitive::permute && node.op.order(2)[0] == 1) return node.operands[0];
    const trace::Op op{
        .primitive = Primitive::permute, .dtype = node.op.dtype, .payload = trace::Payload::order(trace::Ints{1, 0})};
    return graph_.append({.op = op, .shape = {node.shape[1], node.shape[0]}, .operands = {id}, .origin = origin});
  }

  bool is_in(size_t gradient, NodeId id) const {
    const auto found = sparse_.find(id);
    return found != sparse_.end() && found->second.gradient == gradient;
  }

  NodeId rows_of(size_t gradient, NodeId id, NodeId origin) {
    return is_in(gradient, id) ? sparse_.at(id).rows : gradients_[gradient].rows.select(graph_, id, origin);
  }

  // The selected rows of a gather may repeat, and are summed only at the end. So the op must also be linear, and must
  // not round them.
  bool keeps_zeros(size_t gradient, const GraphNode& node, std::span<const Use> uses) const {
    const auto has_rows = [&](size_t i) { return uses[i] == Use::by_rows && is_in(gradient, node.operands[i]); };
    const auto has_zeros = [&](size_t i) { return has_rows(i) || trace::is_zeros(graph_, node.operands[i]); };
    const auto is_dense = [&](size_t i) { return !reads_gradient_[node.operands[i]]; };
    const auto all_have_zeros = [&](size_t step) {
      for (size_t i = 0; i < uses.size(); i += step) {
        if (!has_zeros(i)) return false;
      }
      return true;
    };
    if (node.op.primitive == Primitive::cat) return all_have_zeros(1);
    if (node.op.primitive == Primitive::regions) return all_have_zeros(2);
    if (node.op.primitive == Primitive::reduce) return node.op.scalar_op == ScalarOp::add;
    if (node.op.primitive != Primitive::pointwise) return has_rows(0) && (uses.size() == 1 || is_dense(1));
    switch (node.op.scalar_op) {
      case ScalarOp::add:
      case ScalarOp::sub:
      case ScalarOp::neg: return all_have_zeros(1);
      case ScalarOp::cast: {
        const ScalarType from = graph_[node.operands[0]].op.dtype;
        const bool is_exact = promoteTypes(from, node.op.dtype) == node.op.dtype;
        return isFloatingType(node.op.dtype) && (is_exact || !gradients_[gradient].rows.may_repeat());
      }
      case ScalarOp::mul: return (has_rows(0) && is_dense(1)) || (has_rows(1) && is_dense(0));
      case ScalarOp::div: return has_rows(0) && is_dense(1);
      case ScalarOp::select: return has_zeros(1) && has_zeros(2);
      default: return false;
    }
  }

  void visit(NodeId id, const GraphNode& node) {
    reads_gradient_[id] = std::ranges::any_of(node.operands, [&](NodeId operand) { return reads_gradient_[operand]; });
    if (!node.is_backward) return;
    if (node.op.primitive == Primitive::matmul && rank(node.shape) == 2 && shorten_inner_dim(id, node)) return;
    const auto* const sparse =
        std::ranges::find_if(node.operands, [&](NodeId operand) { return sparse_.contains(operand); });
    if (sparse != node.operands.end() && follow(sparse_.at(*sparse).gradient, id, node)) return;
    const std::optional<RowSelection> rows =
        node.operands.empty() || !isFloatingType(node.op.dtype) ? std::nullopt : RowSelection::undone_by(graph_, node);
    if (!rows) return;
    reads_gradient_[id] = true;
    const trace::Op reshape{.primitive = Primitive::reshape, .dtype = node.op.dtype};
    sparse_[id] = {.gradient = gradients_.size(),
                   .rows = graph_.append({.op = reshape,
                                          .shape = rows->selected_shape(node.shape),
                                          .operands = {node.operands[0]},
                                          .origin = node.origin})};
    gradients_.push_back({.rows = *rows});
  }

  bool follow(size_t own, NodeId id, const GraphNode& node) {
    Gradient& gradient = gradients_[own];
    if (node.op.primitive == Primitive::reduce && node.op.scalar_op == ScalarOp::add) {
      const DimSet leading = trace::all_dims(gradient.rows.row_dim(graph_[node.operands[0]].shape).value() + 1);
      if ((node.op.dims() & leading) == leading) {
        GraphNode sum = node;
        sum.operands = {sparse_.at(node.operands[0]).rows};
        gradient.sums.emplace_back(id, graph_.append(std::move(sum)));
        return true;
      }
    }
    const auto uses = gradient.rows.uses_in(graph_, node);
    if (!uses || !keeps_zeros(own, node, {uses->data(), uses->size()})) return false;
    const NodeId rows =
        gradient.rows.copy_for_rows(graph_, node, [&](NodeId operand) { return rows_of(own, operand, node.origin); });
    sparse_[id] = {.gradient = own, .rows = rows};
    gradient.members.push_back(id);
    gradient.reaches_matmul = gradient.reaches_matmul || is_costly_matmul(graph_, node, tuning::kFewestSkippedProducts);
    return true;
  }

  // For a weight's gradient, xᵀ dy or dyᵀ x.
  bool shorten_inner_dim(NodeId id, GraphNode matmul) {
    const GraphNode& a = graph_[matmul.operands[0]];
    const bool is_a_sparse =
        a.op.primitive == Primitive::permute && a.op.order(2)[0] == 1 && sparse_.contains(a.operands[0]);
    const NodeId sparse = is_a_sparse ? a.operands[0] : matmul.operands[1];
    if (!sparse_.contains(sparse)) return false;
    const size_t own = sparse_.at(sparse).gradient;
    Gradient& gradient = gradients_[own];
    if (gradient.rows.row_dim(graph_[sparse].shape) != 0) return false;
    gradient.reaches_matmul =
        gradient.reaches_matmul || is_costly_matmul(graph_, matmul, tuning::kFewestSkippedProducts);
    const auto side = [&](NodeId whole, bool is_sparse) {
      return is_sparse ? sparse_.at(whole).rows : gradient.rows.select(graph_, whole, matmul.origin);
    };
    const NodeId left = transposed(side(transposed(matmul.operands[0], matmul.origin), is_a_sparse), matmul.origin);
    matmul.operands = {left, side(matmul.operands[1], !is_a_sparse)};
    gradient.sums.emplace_back(id, graph_.append(std::move(matmul)));
    return true;
  }

  using DimSet = trace::DimSet;

  Graph& graph_;
  std::vector<Gradient> gradients_;
  std::unordered_map<NodeId, Sparse> sparse_;
  std::vector<bool> reads_gradient_;  // Such a factor is made of the zeros themselves, as in a hook's g / g.norm(1).
};

// The forward half. A node that is read only through a few selections is computed for their rows alone.
class SelectedRows {
 public:
  SelectedRows(Graph& graph, int64_t fewest_products)
      : graph_(graph), fewest_products_(fewest_products), demands_(graph.size()) {}

  // Returns whether it changed anything. The nodes are then out of order.
  bool run() && {
    for (const trace::Output& output : graph_.outputs) demands_[output.node].is_whole = true;
    for (const trace::GraphSymbol& symbol : graph_.symbols) {
      if (symbol.source != trace::GraphSymbol::kArgument) demands_[symbol.source].is_whole = true;
    }
    const NodeId end = graph_.size();
    for (NodeId id = end - 1; id >= 0; --id) pass_demand_on(id);
    for (NodeId id = 0; id < end; ++id) copy_for_each_selection(id);
    bool has_changed = false;
    for (const auto& [id, selection] : roots_) {
      const NodeId source = graph_[id].operands[0];
      if (!demands_[source].saves_work) continue;
      replace(graph_, id, copies_.at({source, selection}));
      has_changed = true;
    }
    return has_changed;
  }

 private:
  struct Demand {
    trace::SmallVector<size_t, 2> selections;
    bool is_whole = false;
    bool saves_work = false;  // Its copies leave out rows of a costly matmul, or replace a huge value.
  };

  void want(NodeId id, size_t selection) {
    Demand& demand = demands_[id];
    if (demand.is_whole || std::ranges::count(demand.selections, selection) > 0) return;
    demand.selections.push_back(selection);
    double share = 0;
    for (const size_t each : demand.selections) share += selections_[each].share();
    demand.is_whole = (demand.selections.size() > 1 && share > trace::kMostSelectedShare) ||
                      demand.selections.size() > tuning::kMostSelections;
  }

  // Equal selections get one number, if they are close enough to be found in constant time.
  size_t number_of(const RowSelection& selection) {
    constexpr size_t kMostCompared = 16;
    for (size_t back = 1; back <= std::min(selections_.size(), kMostCompared); ++back) {
      if (selections_[selections_.size() - back] == selection) return selections_.size() - back;
    }
    selections_.push_back(selection);
    return selections_.size() - 1;
  }

  void pass_demand_on(NodeId id) {
    const GraphNode& node = graph_[id];
    Demand& demand = demands_[id];
    if (!demand.is_whole && demand.selections.empty()) return;
    const auto passes = [&](size_t selection) { return selections_[selection].uses_in(graph_, node).has_value(); };
    demand.is_whole = demand.is_whole || node.operands.empty() || !std::ranges::all_of(demand.selections, passes);
    if (!demand.is_whole) {
      for (const size_t selection : demand.selections) {
        const auto uses = selections_[selection].uses_in(graph_, node).value();
        for (size_t i = 0; i < uses.size(); ++i) {
          if (uses[i] == Use::by_rows) want(node.operands[i], selection);
          demands_[node.operands[i]].is_whole = demands_[node.operands[i]].is_whole || uses[i] != Use::by_rows;
        }
      }
      return;
    }
    const std::optional<RowSelection> own = RowSelection::made_by(graph_, node);
    if (own) want(node.operands[0], roots_.emplace_back(id, number_of(*own)).second);
    for (const NodeId operand : std::span(node.operands).subspan(own ? 1 : 0)) demands_[operand].is_whole = true;
  }

  void copy_for_each_selection(NodeId id) {
    Demand& demand = demands_[id];
    if (demand.is_whole || demand.selections.empty()) return;
    const GraphNode node = graph_[id];
    demand.saves_work =
        is_costly_matmul(graph_, node, fewest_products_) ||
        (node.op.primitive == Primitive::pointwise && numel_hint(node.shape) >= trace::kFewestHugeElements) ||
        std::ranges::any_of(node.operands, [&](NodeId operand) { return demands_[operand].saves_work; });
    for (const size_t selection : demand.selections) {
      const RowSelection& rows = selections_[selection];
      copies_[{id, selection}] = rows.copy_for_rows(graph_, node, [&](NodeId operand) {
        return demands_[operand].is_whole ? rows.select(graph_, operand, node.origin)
                                          : copies_.at({operand, selection});
      });
    }
  }

  Graph& graph_;
  int64_t fewest_products_;
  std::vector<Demand> demands_;
  std::vector<RowSelection> selections_;
  std::vector<std::pair<NodeId, size_t>> roots_;  // The nodes that select, with their selections.
  std::map<std::pair<NodeId, size_t>, NodeId> copies_;
};

// Runs a half, and keeps the nodes that it adds only if it uses them.
template <class Half>
void apply(Graph& graph, Half&& half) {
  const NodeId end = graph.size();
  if (std::forward<Half>(half).run()) {
    graph = sorted_graph(graph.nodes, graph);
  } else {
    graph.nodes.erase(graph.nodes.begin() + end, graph.nodes.end());
  }
}

}  // namespace

Graph skip_unread_rows(Graph graph, const Options& options) {
  const int64_t fewest_products = options.saves_any_memory ? 0 : tuning::kFewestSkippedProducts;
  if (std::ranges::none_of(graph.nodes,
                           [&](const GraphNode& node) { return is_costly_matmul(graph, node, fewest_products); }))
    return graph;
  apply(graph, ZeroRows(graph));
  apply(graph, SelectedRows(graph, fewest_products));
  return graph;
}

}  // namespace weft::jit
