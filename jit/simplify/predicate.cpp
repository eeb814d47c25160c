#include "jit/simplify/passes.hpp"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "jit/ir/reduction.hpp"
#include "jit/simplify/unbroadcast.hpp"
#include "jit/tuning/simplify.hpp"

namespace weft::jit {
namespace {

using trace::DimSet;

// A compacted dim: its indices stand for the true elements of `mask`.
struct Rows {
  NodeId mask = 0;
  int dim = 0;

  bool operator==(const Rows&) const = default;
};

// A node's wide form (see passes.hpp): the mask's dims replace the compacted dim. It is valid where the mask holds.
struct Wide {
  Rows rows;
  NodeId value = 0;
};

bool is_exact(const GraphNode& node, Primitive primitive) {
  return node.op.primitive == primitive && node.op.is_exact();
}

bool has_long_rows(const GraphNode& compact) {
  return numel_hint(ShapeRef(compact.shape).slice(1)) >= tuning::kLongSelectedRow;
}

// A float sum or product rounds differently in wide and in compacted form, so only one form may be computed. Otherwise,
// for row sums s, `s == s.max()` could find no match.
bool rounds_by_layout(const GraphNode& node) {
  const ScalarOp op = node.op.scalar_op;
  return node.op.primitive == Primitive::reduce && isFloatingType(node.op.dtype) &&
         (op == ScalarOp::add || op == ScalarOp::mul);
}

Shape with_dim_replaced(ShapeRef shape, int dim, ShapeRef dims) {
  Shape replaced = trace::to_shape(shape.slice(0, dim));
  replaced.insert(replaced.end(), dims.begin(), dims.end());
  replaced.insert(replaced.end(), shape.begin() + dim + 1, shape.end());
  return replaced;
}

// Where `dim` of `from` is after a reshape, if it stays whole and apart from the others.
std::optional<int> dim_after_reshape(ShapeRef from, int dim, ShapeRef to) {
  const Size outer = trace::numel(from.slice(0, dim));
  for (int candidate = 0; candidate < rank(to); ++candidate) {
    if (to[candidate] == from[dim] && trace::numel(to.slice(0, candidate)) == outer) return candidate;
  }
  return std::nullopt;
}

// Emits every node in its compacted form, and also in its wide form if it has one. Unused forms are dropped at the end.
// Parameters named `id` and `operand` are nodes of `graph_`. Masks and values are nodes of `out_`.
class Predicator {
 public:
  Predicator(const Graph& graph, const std::vector<bool>& stays_compact, int64_t cut_budget, const SizeFacts& facts)
      : graph_(graph),
        stays_compact_(stays_compact),
        out_(graph.size(), cut_budget, facts),
        made_(graph.size()),
        unbroadcasts_(graph.size()),
        wides_(graph.size()),
        is_predicated_(graph.size()) {
    for (NodeId id = 0; id < graph_.size(); ++id) visit(id);
  }

  Graph result() const {
    return out_.finish(interface_of(graph_, [&](NodeId id) { return made_[id]; }));
  }

  // The nodes that the result computes in both forms, although they should have only one.
  std::vector<NodeId> doubled_nodes() const {
    std::vector<bool> is_needed(graph_.size());
    std::vector<bool> is_needed_wide(graph_.size());
    std::vector<NodeId> doubled;
    for (const trace::Output& output : graph_.outputs) is_needed[output.node] = true;
    for (NodeId id = graph_.size() - 1; id >= 0; --id) {
      const GraphNode& node = graph_[id];
      const bool wants_one_form =
          rounds_by_layout(node) || (node.op.primitive == Primitive::compact && has_long_rows(node));
      if (wants_one_form && is_needed[id] && is_needed_wide[id]) doubled.push_back(id);
      const bool reads_wide = is_needed_wide[id] || (is_needed[id] && is_predicated_[id]);
      for (const NodeId operand : node.operands) {
        if (is_needed[id] && !is_predicated_[id]) is_needed[operand] = true;
        if (reads_wide) (has_wide_form_for(id, operand) ? is_needed_wide : is_needed)[operand] = true;
      }
    }
    return doubled;
  }

 private:
  // A pointwise op may combine the rows of two different masks. It then uses the second operand in compacted form.
  bool has_wide_form_for(NodeId user, NodeId operand) const {
    if (!wides_[operand]) return false;
    return graph_[user].op.primitive != Primitive::pointwise || wides_[user]->rows.mask == wides_[operand]->rows.mask;
  }

  void visit(NodeId id) {
    out_.set_origin(graph_[id].origin);
    GraphNode node = graph_[id];
    NodeIds unbroadcasts;
    for (NodeId& operand : node.operands) {
      unbroadcasts.push_back(unbroadcasts_[operand]);
      operand = made_[operand];
    }
    const std::optional<NodeId> predicated = predicate(graph_[id]);
    is_predicated_[id] = predicated.has_value();
    made_[id] = predicated ? *predicated : out_.make(without_repeated_condition(node));
    const bool has_one_form = rounds_by_layout(node);
    unbroadcasts_[id] =
        predicated && has_one_form ? made_[id] : find_unbroadcast(out_, node, unbroadcasts).value_or(made_[id]);
    if (has_one_form) made_[id] = out_.expand(unbroadcasts_[id], node.shape);
    if (!stays_compact_[id]) wides_[id] = widen(graph_[id]);
  }

  // Simplifies select(m, select(m, a, b), c) to select(m, a, c), which a masked write produces.
  GraphNode without_repeated_condition(GraphNode node) const {
    const auto condition_of = [&](const GraphNode& select) {
      const GraphNode& condition = out_[select.operands[0]];
      return condition.op.primitive == Primitive::expand ? condition.operands[0] : select.operands[0];
    };
    if (!is_op(node, ScalarOp::select)) return node;
    const GraphNode& inner = out_[node.operands[1]];
    if (is_op(inner, ScalarOp::select) && condition_of(inner) == condition_of(node) &&
        out_[inner.operands[1]].shape == inner.shape)
      node.operands[1] = inner.operands[1];
    return node;
  }

  // ---- Nodes that need no compacted rows ----

  std::optional<NodeId> predicate(const GraphNode& node) {
    if (is_exact(node, Primitive::spread)) return spread_in_place(node.operands[0], made_[node.operands[1]]);
    if (node.op.primitive != Primitive::reduce) return std::nullopt;
    const std::optional<Wide>& source = wides_[node.operands[0]];
    if (!source || !trace::contains(node.op.dims(), source->rows.dim)) return std::nullopt;
    const NodeId selected = select(*source, identity_bits(node.op.scalar_op, node.op.dtype));
    return out_.reshape(reduce_wide(node, source->rows, selected), node.shape);
  }

  std::optional<NodeId> spread_in_place(NodeId operand, NodeId mask) {
    const Rows rows{.mask = mask, .dim = 0};
    const std::optional<NodeId> value = wide_operand(operand, rows);
    return value ? std::optional(select({.rows = rows, .value = *value}, 0)) : std::nullopt;
  }

  NodeId select(const Wide& wide, uint64_t otherwise) {
    const GraphNode& value = out_[wide.value];
    const NodeId condition = aligned_mask(wide.rows, rank(value.shape));
    return out_.pointwise(ScalarOp::select, value.op.dtype,
                          {condition, wide.value, out_.filled(value.op.dtype, {}, otherwise)});
  }

  // The mask, shaped to broadcast against a wide value.
  NodeId aligned_mask(const Rows& rows, int wide_rank) {
    Shape shape = mask_shape(rows);
    shape.insert(shape.end(), wide_rank - rows.dim - rank(shape), 1);
    return out_.reshape(rows.mask, shape);
  }

  // ---- Wide forms ----

  const Shape& mask_shape(const Rows& rows) const { return out_[rows.mask].shape; }
  Shape wide_shape(ShapeRef shape, const Rows& rows) const {
    return with_dim_replaced(shape, rows.dim, mask_shape(rows));
  }
  bool fits(ShapeRef shape, const Rows& rows) const {
    return rank(shape) - 1 + rank(mask_shape(rows)) <= trace::kMaxRank;
  }

  // The dims of a wide form that stand for `dim` of its node.
  trace::Ints wide_dims(int64_t dim, const Rows& rows) const {
    const int count = rank(mask_shape(rows));
    if (dim != rows.dim) return {dim < rows.dim ? dim : dim + count - 1};
    trace::Ints dims;
    for (int i = 0; i < count; ++i) dims.push_back(dim + i);
    return dims;
  }

  // A value that broadcasts to the operand's wide form, if the operand has these rows or is the same in every row.
  std::optional<NodeId> broadcastable(NodeId operand, const Rows& rows) {
    if (wides_[operand] && wides_[operand]->rows == rows) return wides_[operand]->value;
    const Shape& unbroadcast = out_[unbroadcasts_[operand]].shape;
    if (unbroadcast[rows.dim] != 1) return std::nullopt;
    return out_.reshape(unbroadcasts_[operand],
                        with_dim_replaced(unbroadcast, rows.dim, Shape(mask_shape(rows).size(), 1)));
  }

  std::optional<NodeId> wide_operand(NodeId operand, const Rows& rows) {
    const std::optional<NodeId> value = broadcastable(operand, rows);
    return value ? std::optional(out_.expand(*value, wide_shape(graph_[operand].shape, rows))) : std::nullopt;
  }

  std::optional<Wide> widen(const GraphNode& node) {
    if (is_exact(node, Primitive::compact)) return widen_compact(node);
    if (is_exact(node, Primitive::spread)) return widen_nested_spread(node);
    const NodeId* const selected =
        std::ranges::find_if(node.operands, [&](NodeId each) { return wides_[each].has_value(); });
    if (selected == node.operands.end()) return std::nullopt;
    const Wide& source = *wides_[*selected];
    const Shape& source_shape = graph_[*selected].shape;
    if (!fits(node.shape, source.rows)) return std::nullopt;

    switch (node.op.primitive) {
      case Primitive::pointwise:
      case Primitive::expand: {
        const Rows rows{.mask = source.rows.mask, .dim = source.rows.dim + rank(node.shape) - rank(source_shape)};
        // A single row may be broadcast to many, which the mask does not number.
        if (node.shape[rows.dim] != source_shape[source.rows.dim]) return std::nullopt;
        return widen_broadcast(node, rows);
      }
      case Primitive::reshape: {
        const std::optional<int> dim = dim_after_reshape(source_shape, source.rows.dim, node.shape);
        if (!dim) return std::nullopt;
        const Rows rows{.mask = source.rows.mask, .dim = *dim};
        return Wide{.rows = rows, .value = out_.reshape(source.value, wide_shape(node.shape, rows))};
      }
      case Primitive::permute: return widen_permute(node, source);
      case Primitive::piece:
      case Primitive::slice:
      case Primitive::cat: return widen_along_other_dim(node, source.rows);
      case Primitive::reduce:
        if (trace::contains(node.op.dims(), source.rows.dim)) return std::nullopt;
        return Wide{.rows = source.rows, .value = reduce_wide(node, source.rows, source.value)};
      default: return std::nullopt;
    }
  }

  std::optional<Wide> widen_broadcast(const GraphNode& node, const Rows& rows) {
    NodeIds values;
    for (const NodeId operand : node.operands) {
      const int dim = rows.dim - (rank(node.shape) - rank(graph_[operand].shape));
      const std::optional<NodeId> value =
          dim < 0 ? unbroadcasts_[operand] : broadcastable(operand, {.mask = rows.mask, .dim = dim});
      if (!value) return std::nullopt;
      values.push_back(*value);
    }
    const bool is_expand = node.op.primitive == Primitive::expand;
    const NodeId value = is_expand ? values[0] : out_.pointwise(node.op.scalar_op, node.op.dtype, values);
    return Wide{.rows = rows, .value = out_.expand(value, wide_shape(node.shape, rows))};
  }

  Wide widen_permute(const GraphNode& node, const Wide& source) {
    const trace::Ints order = node.op.order(rank(node.shape));
    trace::Ints wide_order;
    for (const int64_t dim : order) {
      for (const int64_t each : wide_dims(dim, source.rows)) wide_order.push_back(each);
    }
    const auto dim = static_cast<int>(trace::inverse_order(order)[source.rows.dim]);
    return {.rows = {.mask = source.rows.mask, .dim = dim}, .value = out_.permute(source.value, wide_order)};
  }

  std::optional<Wide> widen_along_other_dim(GraphNode node, const Rows& rows) {
    if (node.op.dim == rows.dim) return std::nullopt;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const bool is_start = node.op.primitive == Primitive::slice && i == 1;
      const std::optional<NodeId> value = is_start ? made_[node.operands[i]] : wide_operand(node.operands[i], rows);
      if (!value) return std::nullopt;
      node.operands[i] = *value;
    }
    node.op.dim = static_cast<int8_t>(wide_dims(node.op.dim, rows)[0]);
    node.shape = wide_shape(node.shape, rows);
    return Wide{.rows = rows, .value = out_.make(std::move(node))};
  }

  NodeId reduce_wide(const GraphNode& node, const Rows& rows, NodeId value) {
    DimSet dims = 0;
    for (int dim = 0; dim < rank(node.shape); ++dim) {
      if (!trace::contains(node.op.dims(), dim)) continue;
      for (const int64_t each : wide_dims(dim, rows)) dims |= trace::only_dim(static_cast<int>(each));
    }
    return out_.reduce(node.op.scalar_op, value, dims);
  }

  // ---- Selections, and selections of selections ----

  std::optional<Wide> widen_compact(const GraphNode& node) {
    const NodeId source = node.operands[0];
    const NodeId mask = node.operands[1];
    if (has_long_rows(node) && size_hint(node.shape[0]) < numel_hint(graph_[mask].shape) / tuning::kSparseShare)
      return std::nullopt;
    if (is_nested(mask, graph_[source].shape)) {
      if (const std::optional<NodeId> value = wide_operand(source, wides_[mask]->rows))
        return Wide{.rows = {.mask = joint_mask(*wides_[mask]), .dim = 0}, .value = *value};
    }
    return Wide{.rows = {.mask = made_[mask], .dim = 0}, .value = made_[source]};
  }

  std::optional<Wide> widen_nested_spread(const GraphNode& node) {
    const NodeId mask = node.operands[1];
    if (!is_nested(mask, node.shape)) return std::nullopt;
    const std::optional<NodeId> value = spread_in_place(node.operands[0], joint_mask(*wides_[mask]));
    return value ? std::optional(Wide{.rows = wides_[mask]->rows, .value = *value}) : std::nullopt;
  }

  // Whether the mask picks among rows that were themselves selected.
  bool is_nested(NodeId mask, ShapeRef masked) const { return wides_[mask] && fits(masked, wides_[mask]->rows); }

  NodeId joint_mask(const Wide& inner) {
    const NodeId outer = aligned_mask(inner.rows, rank(out_[inner.value].shape));
    return out_.pointwise(ScalarOp::bit_and, kBool, {outer, inner.value});
  }

  const Graph& graph_;
  const std::vector<bool>& stays_compact_;
  Rewriter out_;
  std::vector<NodeId> made_;  // These four are by node.
  std::vector<NodeId> unbroadcasts_;
  std::vector<std::optional<Wide>> wides_;
  std::vector<bool> is_predicated_;
};

}  // namespace

Graph predicate_selections(Graph graph, int64_t cut_budget, const SizeFacts& facts) {
  const auto is_selection = [](const GraphNode& node) {
    return is_exact(node, Primitive::compact) || is_exact(node, Primitive::spread);
  };
  if (std::ranges::none_of(graph.nodes, is_selection)) return graph;

  std::vector<bool> stays_compact(graph.size());
  // Keeping one node compact can leave an earlier one doubled. After a few attempts, every float sum is kept compact.
  for (int attempt = 1;; ++attempt) {
    const Predicator trial(graph, stays_compact, cut_budget, facts);
    const std::vector<NodeId> doubled = trial.doubled_nodes();
    if (doubled.empty() || attempt > tuning::kMostPredicationAttempts) return trial.result();
    for (const NodeId id : doubled) stays_compact[id] = true;
    if (attempt < tuning::kMostPredicationAttempts) continue;
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (rounds_by_layout(graph[id])) stays_compact[id] = true;
    }
  }
}

}  // namespace weft::jit
