#include "jit/simplify/row_selection.hpp"

#include <algorithm>

#include "trace/sparsity.hpp"

namespace weft::jit {
namespace {

NodeId append_view(Graph& graph, Primitive view, NodeId source, const Shape& shape, NodeId origin) {
  if (graph[source].shape == shape) return source;
  return graph.append({.op = {.primitive = view, .dtype = graph[source].op.dtype},
                       .shape = shape,
                       .operands = {source},
                       .origin = origin});
}

NodeId beneath_reshapes(const Graph& graph, NodeId id) {
  while (graph[id].op.primitive == Primitive::reshape) id = graph[id].operands[0];
  return id;
}

// Whether the node's own work is within rows, if those end at `row_dim`.
bool works_within_rows(const GraphNode& node, int row_dim) {
  switch (node.op.primitive) {
    case Primitive::pointwise:
    case Primitive::expand:
    case Primitive::reshape: return true;
    case Primitive::matmul: return rank(node.shape) == 2 && row_dim == 0;
    case Primitive::reduce: return (node.op.dims() & trace::all_dims(row_dim + 1)) == 0;
    case Primitive::piece:
    case Primitive::slice:
    case Primitive::cat:
    case Primitive::regions:
    case Primitive::gather:
    case Primitive::scatter_add: return node.op.dim > row_dim;
    default: return false;
  }
}

}  // namespace

std::optional<RowSelection> RowSelection::between(const Graph& graph, const GraphNode& node, ShapeRef whole,
                                                  ShapeRef selected) {
  if (node.op.step != 1 || is_empty(whole) || is_empty(selected)) return std::nullopt;
  RowSelection rows;
  const int dim = node.op.dim;
  rows.chooser_ = node.operands.size() > 1 ? node.operands[1] : -1;
  if (is_any_of(node.op.primitive, Primitive::compact, Primitive::spread)) {
    if (!node.op.is_exact()) return std::nullopt;
    rows.kind_ = Primitive::compact;
    rows.extent_ = trace::numel(graph[rows.chooser_].shape);
    rows.length_ = selected[0];
    rows.chooser_ = beneath_reshapes(graph, rows.chooser_);
  } else {
    rows.outer_ = trace::numel(whole.slice(0, dim));
    rows.extent_ = whole[dim];
    rows.length_ = selected[dim];
  }
  if (node.op.primitive == Primitive::piece) {
    rows.kind_ = Primitive::piece;
    rows.start_ = node.amount;
    rows.start_argument_ = node.start_argument;
  } else if (is_any_of(node.op.primitive, Primitive::gather, Primitive::scatter_add)) {
    const GraphNode& index = graph[rows.chooser_];
    if (index.op.primitive != Primitive::expand) return std::nullopt;
    const ShapeRef list = graph[index.operands[0]].shape;
    if (list.size() != whole.size() || list[dim] != rows.length_ || trace::numel(list.slice(dim + 1)) != 1)
      return std::nullopt;
    rows.kind_ = Primitive::gather;
    rows.outer_indices_ = trace::numel(list.slice(0, dim));
    rows.chooser_ = beneath_reshapes(graph, index.operands[0]);
    if (rows.outer_indices_ != 1 && rows.outer_indices_ != rows.outer_) return std::nullopt;
  }
  const bool is_slice = is_any_of(rows.kind_, Primitive::slice, Primitive::piece);
  return trace::is_worth_selecting(rows.share(), is_slice, whole) ? std::optional(rows) : std::nullopt;
}

std::optional<RowSelection> RowSelection::made_by(const Graph& graph, const GraphNode& node) {
  if (!is_any_of(node.op.primitive, Primitive::slice, Primitive::piece, Primitive::gather, Primitive::compact))
    return std::nullopt;
  return between(graph, node, graph[node.operands[0]].shape, node.shape);
}

std::optional<RowSelection> RowSelection::undone_by(const Graph& graph, const GraphNode& node) {
  if (!is_any_of(node.op.primitive, Primitive::regions, Primitive::scatter_add, Primitive::spread) ||
      node.operands.size() != 2)
    return std::nullopt;
  return between(graph, node, node.shape, graph[node.operands[0]].shape);
}

double RowSelection::share() const {
  return static_cast<double>(size_hint(length_)) / static_cast<double>(positive_hint(extent_));
}

std::optional<int> RowSelection::row_dim(ShapeRef shape) const {
  Size leading = 1;
  for (int dim = 0; dim < rank(shape); ++dim) {
    leading *= shape[dim];
    if (exact_quotient(leading, rows())) return dim;
  }
  return std::nullopt;
}

Shape RowSelection::selected_shape(ShapeRef shape) const {
  const int last = row_dim(shape).value();
  Shape selected = trace::to_shape(shape);
  std::fill_n(selected.begin(), last, 1);
  selected[last] = exact_quotient(trace::numel(shape.slice(0, last + 1)), rows()).value() * outer_ * length_;
  return selected;
}

// [outer, count, the elements of a row]. A mask covers the first dim, so a compaction has no outer one.
Shape RowSelection::lines(ShapeRef whole, const Size& count) const {
  const Size width = exact_quotient(trace::numel(whole), rows()).value();
  return kind_ == Primitive::compact ? Shape{count, width} : Shape{outer_, count, width};
}

NodeId RowSelection::chooser_for(Graph& graph, const Shape& selected, NodeId origin) const {
  if (kind_ == Primitive::compact) return append_view(graph, Primitive::reshape, chooser_, {extent_}, origin);
  if (kind_ != Primitive::gather) return chooser_;
  const NodeId lists = append_view(graph, Primitive::reshape, chooser_, {outer_indices_, length_, 1}, origin);
  // Even where it changes nothing, since made_by() knows a gather of rows by its expand.
  return graph.append({.op = {.primitive = Primitive::expand, .dtype = kInt64},
                       .shape = selected,
                       .operands = {lists},
                       .origin = origin});
}

NodeId RowSelection::select(Graph& graph, NodeId whole, NodeId origin) const {
  const Shape shape = graph[whole].shape;
  GraphNode node{.op = {.primitive = kind_, .dtype = graph[whole].op.dtype, .dim = 1},
                 .shape = lines(shape, length_),
                 .operands = {append_view(graph, Primitive::reshape, whole, lines(shape, extent_), origin)},
                 .amount = start_,
                 .start_argument = start_argument_,
                 .origin = origin};
  if (kind_ == Primitive::compact)
    node.op = {.primitive = kind_, .dtype = node.op.dtype, .payload = trace::Payload::flag(true)};
  if (kind_ != Primitive::piece) node.operands.push_back(chooser_for(graph, node.shape, origin));
  return append_view(graph, Primitive::reshape, graph.append(std::move(node)), selected_shape(shape), origin);
}

NodeId RowSelection::spread(Graph& graph, NodeId selected, const Shape& shape, NodeId origin) const {
  const ScalarType dtype = graph[selected].op.dtype;
  trace::Op op{
      .primitive = kind_ == Primitive::gather ? Primitive::scatter_add : Primitive::regions, .dtype = dtype, .dim = 1};
  if (kind_ == Primitive::compact)
    op = {.primitive = Primitive::spread, .dtype = dtype, .payload = trace::Payload::flag(true)};
  const Shape rows = lines(shape, length_);
  const NodeIds operands{append_view(graph, Primitive::reshape, selected, rows, origin),
                         chooser_for(graph, rows, origin)};
  const NodeId whole = graph.append({.op = op, .shape = lines(shape, extent_), .operands = operands, .origin = origin});
  return append_view(graph, Primitive::reshape, whole, shape, origin);
}

std::optional<trace::SmallVector<RowSelection::Use, 3>> RowSelection::uses_in(const Graph& graph,
                                                                              const GraphNode& node) const {
  const std::optional<int> last = is_empty(node.shape) ? std::nullopt : row_dim(node.shape);
  if (!last || !works_within_rows(node, *last)) return std::nullopt;
  const ShapeRef first = graph[node.operands[0]].shape;
  if (is_empty(first)) return std::nullopt;
  if (node.op.primitive == Primitive::matmul) return {{Use::by_rows, Use::shared}};
  if (node.op.primitive == Primitive::reshape && !row_dim(first)) return std::nullopt;
  if (is_any_of(node.op.primitive, Primitive::reshape, Primitive::reduce)) return {{Use::by_rows}};

  const ShapeRef leading = ShapeRef(node.shape).slice(0, *last + 1);
  trace::SmallVector<Use, 3> uses;
  for (const NodeId operand : node.operands) {
    const ShapeRef shape = graph[operand].shape;
    const ShapeRef own = shape.slice(0, std::max(rank(shape) - (rank(node.shape) - rank(leading)), 0));
    const Use without_rows = trace::numel(own) == 1 ? Use::shared : Use::broadcast;
    uses.push_back(own == leading ? Use::by_rows : without_rows);
  }
  return uses;
}

NodeId RowSelection::copy_for_rows(Graph& graph, GraphNode node, const std::function<NodeId(NodeId)>& selected) const {
  const auto uses = uses_in(graph, node).value();
  const int within_rows = rank(node.shape) - 1 - row_dim(node.shape).value();
  for (size_t i = 0; i < uses.size(); ++i) {
    NodeId& operand = node.operands[i];
    if (uses[i] == Use::by_rows) operand = selected(operand);
    if (uses[i] != Use::broadcast) continue;
    Shape shape = node.shape;
    std::copy(graph[operand].shape.end() - within_rows, graph[operand].shape.end(), shape.end() - within_rows);
    operand = select(graph, append_view(graph, Primitive::expand, operand, shape, node.origin), node.origin);
  }
  node.shape = selected_shape(node.shape);
  return graph.append(std::move(node));
}

}  // namespace weft::jit
