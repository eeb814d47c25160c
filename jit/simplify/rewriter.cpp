#include "jit/simplify/rewriter.hpp"

#include <algorithm>

#include "jit/ir/reduction.hpp"
#include "jit/quick_hash.hpp"
#include "jit/simplify/algebra.hpp"
#include "jit/simplify/sorted_graph.hpp"
#include "jit/tuning/simplify.hpp"
#include "trace/symbol.hpp"

namespace weft::jit {
namespace {

using trace::numel;

size_t hash_of(const GraphNode& node) {
  QuickHash hash;
  for (const NodeId operand : node.operands) hash.add(operand);
  for (const Size& extent : node.shape) hash.add_size(extent);
  hash.add_size(node.amount);
  hash.add(static_cast<uint64_t>(node.op.primitive));
  hash.add(static_cast<uint64_t>(node.op.scalar_op));
  hash.add(hash_value(node.op.payload));
  return hash.value();
}

// The dim of `shape` along which pieces of `source`, cut along `dim`, still lie side by side after a reshape.
std::optional<int> reshaped_dim(ShapeRef source, int dim, ShapeRef shape) {
  const Size outer = numel(source.slice(0, dim));
  Size product = 1;
  for (int candidate = 0; candidate < rank(shape); ++candidate) {
    if (product == outer && shape[candidate] != 1) return candidate;
    product *= shape[candidate];
  }
  return std::nullopt;
}

bool is_widely_broadcast(int64_t cells, ShapeRef shape, ShapeRef result) {
  return cells > tuning::kFewBroadcastCells && numel_hint(shape) <= numel_hint(result) / tuning::kWideBroadcast;
}

}  // namespace

std::pair<NodeId, bool> Rewriter::intern(GraphNode node) {
  const auto fresh = static_cast<NodeId>(cuts_.size());
  const NodeId id = by_hash_.find_or_add(hash_of(node), fresh, [&](NodeId known) { return nodes_[known] == node; });
  if (id == fresh) {
    node.origin = origin_;
    nodes_.push_back(std::move(node));
    cuts_.emplace_back();
  }
  return {id, id == fresh};
}

void Rewriter::set_cut(NodeId id, int dim, NodeIds pieces) {
  // Symbolic lengths may add up to 1. Such a dim broadcasts, and its pieces would not.
  if (nodes_[id].shape[dim] == 1) return;
  Cut cut{.dim = dim, .pieces = std::move(pieces), .boundaries = {}, .cells = 0, .depth = 1};
  for (const NodeId piece : cut.pieces) {
    cut.boundaries.add_piece(nodes_[piece].shape[dim]);
    const Cut* const inner = cut_of(piece);
    cut.cells += inner != nullptr ? inner->cells : 1;
    if (inner != nullptr) cut.depth = std::max(cut.depth, inner->depth + 1);
  }
  if (cut.depth <= tuning::kDeepestCut) cuts_[id] = std::make_unique<const Cut>(std::move(cut));
}

bool Rewriter::is_view_of_leaf(NodeId id) const {
  for (int depth = 0; depth < tuning::kDeepestView && info(nodes_[id].op.primitive).cost == trace::Cost::free;
       ++depth) {
    if (nodes_[id].operands.empty()) return true;
    id = nodes_[id].operands[0];
  }
  return false;
}

bool Rewriter::spend(int64_t nodes) {
  if (nodes > cut_budget_) return false;
  cut_budget_ -= nodes;
  return true;
}

bool Rewriter::is_worth_cutting(ShapeRef shape, int64_t cells) {
  return (cells <= tuning::kFewCells || numel_hint(shape) / cells >= tuning::kSmallestWorthwhileCell) && spend(cells);
}

template <class Change>
NodeIds Rewriter::each_piece(const Cut& cut, const Change& change) {
  NodeIds changed;
  for (const NodeId piece : cut.pieces) changed.push_back(change(piece));
  return changed;
}

NodeId Rewriter::make(GraphNode node) {
  if (node.origin >= 0) set_origin(node.origin);
  const trace::Op& op = node.op;
  if (is_empty(node.shape)) return filled(op.dtype, node.shape, 0);
  switch (op.primitive) {
    case Primitive::pointwise: return pointwise(op.scalar_op, op.dtype, node.operands);
    case Primitive::reshape: return reshape(node.operands[0], node.shape);
    case Primitive::permute: return permute(node.operands[0], op.order(rank(node.shape)));
    case Primitive::expand: return expand(node.operands[0], node.shape);
    case Primitive::piece:
      return piece(node.operands[0],
                   {.dim = op.dim, .start = node.amount, .length = node.shape[op.dim], .step = op.step});
    case Primitive::cat: return cat(node.operands, op.dim);
    case Primitive::reduce: return reshape(reduce(op.scalar_op, node.operands[0], op.dims()), node.shape);
    case Primitive::scatter_reduce:
      if (is_empty(nodes_[node.operands[0]].shape))
        return filled(op.dtype, node.shape, identity_bits(op.scalar_op, op.dtype));
      break;
    case Primitive::matmul:
    case Primitive::indirect_matmul:
    case Primitive::gather:
    case Primitive::scatter_add:
    case Primitive::compact:
    case Primitive::spread:
      if (is_empty(nodes_[node.operands[0]].shape)) return filled(op.dtype, node.shape, 0);
      break;
    default: break;
  }
  for (size_t operand = 0; op.primitive == Primitive::matmul && operand < 2; ++operand) {
    if (const std::optional<NodeId> pieces = cut_matmul(node, operand)) return *pieces;
  }
  return intern(std::move(node)).first;
}

NodeId Rewriter::filled(ScalarType dtype, ShapeRef shape, uint64_t bits) {
  const trace::Op op{.primitive = Primitive::constant, .dtype = dtype, .payload = trace::Payload::bits(bits)};
  return expand(intern({.op = op, .shape = {}, .operands = {}}).first, shape);
}

NodeId Rewriter::number(const Size& value) {
  if (value.is_constant()) return filled(kInt64, {}, static_cast<uint64_t>(value.constant()));
  const trace::Op op{.primitive = Primitive::size, .dtype = kInt64};
  return intern({.op = op, .shape = {}, .operands = {}, .amount = value}).first;
}

NodeId Rewriter::cast(NodeId source, ScalarType dtype) {
  return nodes_[source].op.dtype == dtype ? source : pointwise(ScalarOp::cast, dtype, {source});
}

NodeId Rewriter::pointwise(ScalarOp op, ScalarType dtype, const NodeIds& operands) {
  GraphNode node{
      .op = {.primitive = Primitive::pointwise, .scalar_op = op, .dtype = dtype}, .shape = {}, .operands = operands};
  for (const NodeId operand : operands) trace::broadcast_with(node.shape, nodes_[operand].shape);
  if (const std::optional<NodeId> simpler = applies_algebra_ ? simplify_algebra(*this, node) : std::nullopt)
    return expand(*simpler, node.shape);
  if (const std::optional<NodeId> pieces = cut_pointwise(node)) return *pieces;
  return intern(std::move(node)).first;
}

std::optional<NodeId> Rewriter::cut_pointwise(const GraphNode& node) {
  const auto lead_of = [&](NodeId operand) { return rank(node.shape) - rank(nodes_[operand].shape); };
  const Cut* finest = nullptr;
  int dim = 0;
  for (const NodeId operand : node.operands) {
    const Cut* const cut = cut_of(operand);
    if (cut == nullptr || (finest != nullptr && cut->cells <= finest->cells)) continue;
    if (is_widely_broadcast(cut->cells, nodes_[operand].shape, node.shape)) continue;
    finest = cut;
    dim = cut->dim + lead_of(operand);
  }
  if (finest == nullptr) return std::nullopt;

  // An operand whose boundaries cannot be put in order among the others is stored, and read piece by piece.
  Boundaries boundaries = finest->boundaries;
  int64_t crossings = 1;
  for (const NodeId operand : node.operands) {
    const Cut* const cut = cut_of(operand);
    if (cut == nullptr || cut == finest) continue;
    if (cut->dim + lead_of(operand) != dim) {
      crossings *= cut->cells;
    } else if (std::optional<Boundaries> merged = boundaries.merged_with(cut->boundaries, facts_)) {
      boundaries = std::move(*merged);
    }
  }
  const int64_t cells = std::max(finest->cells, boundaries.pieces()) * crossings;
  if ((crossings > 1 && cells > tuning::kMostCrossedCells) || !is_worth_cutting(node.shape, cells)) return std::nullopt;

  NodeIds pieces;
  for (int64_t i = 0; i < boundaries.pieces(); ++i) {
    NodeIds operands = node.operands;
    for (NodeId& operand : operands) {
      const int own_dim = dim - lead_of(operand);
      if (own_dim < 0 || nodes_[operand].shape[own_dim] == 1) continue;
      operand = piece(operand, {.dim = own_dim, .start = boundaries.start(i), .length = boundaries.length(i)});
    }
    pieces.push_back(pointwise(node.op.scalar_op, node.op.dtype, operands));
  }
  return cat(pieces, dim);
}

// Splits a matmul of a cat into a matmul for each piece, to avoid copying large pieces that are in memory already. The
// results are concatenated, or added if the cat is along the inner dim. Pieces that must be computed count for nothing,
// since they can be written straight into the cat.
std::optional<NodeId> Rewriter::cut_matmul(const GraphNode& node, size_t operand) {
  const Cut* const cut = cut_of(node.operands[operand]);
  if (cut == nullptr) return std::nullopt;
  int64_t copied_bytes = 0;
  for (const NodeId each : cut->pieces) {
    if (is_view_of_leaf(each) && nodes_[each].op.primitive != Primitive::expand)
      copied_bytes += numel_hint(nodes_[each].shape) * elementSize(node.op.dtype);
  }
  const int last = rank(node.shape) - 1;
  const bool is_batch = cut->dim < last - 1;
  const bool is_inner = cut->dim == (operand == 0 ? last : last - 1);
  const bool is_wide =
      is_batch || size_hint(cut->boundaries.extent()) >= tuning::kNarrowestOperandPiece * std::ssize(cut->pieces);
  if (copied_bytes <= tuning::kLargestCopiedOperand || !is_wide ||
      (is_inner && cut->pieces.size() >= tuning::kFewestMergedMatmuls) || !spend(cut->cells))
    return std::nullopt;

  const NodeId other = node.operands[1 - operand];
  const int other_dim = is_inner ? (2 * last) - 1 - cut->dim : cut->dim;
  const bool cuts_other = is_inner || (is_batch && nodes_[other].shape[other_dim] != 1);
  NodeIds matmuls;
  for (int64_t i = 0; i < cut->boundaries.pieces(); ++i) {
    const Range range{.dim = other_dim, .start = cut->boundaries.start(i), .length = cut->boundaries.length(i)};
    GraphNode matmul = node;
    matmul.operands[operand] = cut->pieces[i];
    if (cuts_other) matmul.operands[1 - operand] = piece(other, range);
    if (!is_inner) matmul.shape[cut->dim] = range.length;
    matmuls.push_back(make(std::move(matmul)));
  }
  return is_inner ? combine(ScalarOp::add, matmuls) : cat(matmuls, cut->dim);
}

// A view of a cat stays a view, and only records its pieces. So a consumer that needs memory, such as a matmul of a
// transposed cat, shares the one stored cat.
NodeId Rewriter::reshape(NodeId source, ShapeRef shape) {
  if (nodes_[source].op.primitive == Primitive::reshape) source = nodes_[source].operands[0];
  const GraphNode& from = nodes_[source];
  if (shape == from.shape) return source;
  const trace::Op op{.primitive = Primitive::reshape, .dtype = from.op.dtype};
  const auto [id, is_new] = intern({.op = op, .shape = trace::to_shape(shape), .operands = {source}});

  const Cut* const cut = cut_of(source);
  if (!is_new || cut == nullptr) return id;
  const std::optional<int> dim = reshaped_dim(from.shape, cut->dim, shape);
  if (!dim) return id;
  const Size old_step = numel(ShapeRef(from.shape).slice(cut->dim + 1));
  const Size new_step = numel(shape.slice(*dim + 1));
  Shape lengths;
  for (const NodeId piece : cut->pieces) {
    const Size& old_length = nodes_[piece].shape[cut->dim];
    const std::optional<Size> length = exact_quotient(old_length * old_step, new_step);
    // A quotient by a step that turns out to be 0 may have either sign.
    if (!length || !(new_step.is_constant() || *length == old_length || facts_.is_at_most(0, *length))) return id;
    lengths.push_back(*length);
  }
  if (!spend(cut->cells)) return id;
  NodeIds pieces;
  for (size_t i = 0; i < lengths.size(); ++i)
    pieces.push_back(reshape(cut->pieces[i], trace::with_extent(shape, *dim, lengths[i])));
  set_cut(id, *dim, std::move(pieces));
  return id;
}

NodeId Rewriter::with_rank(NodeId source, int rank) {
  Shape shape = nodes_[source].shape;
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return reshape(source, shape);
}

NodeId Rewriter::permute(NodeId source, IntArrayRef order) {
  const GraphNode& from = nodes_[source];
  if (std::ranges::is_sorted(order)) return source;
  if (from.op.primitive == Primitive::permute) {
    return permute(from.operands[0], trace::permuted(from.op.order(rank(order)), order));
  }
  const trace::Op op{.primitive = Primitive::permute, .dtype = from.op.dtype, .payload = trace::Payload::order(order)};
  const auto [id, is_new] = intern({.op = op, .shape = trace::permuted(from.shape, order), .operands = {source}});

  const Cut* const cut = cut_of(source);
  if (is_new && cut != nullptr && spend(cut->cells)) {
    const auto dim = static_cast<int>(trace::inverse_order(order)[cut->dim]);
    set_cut(id, dim, each_piece(*cut, [&](NodeId piece) { return permute(piece, order); }));
  }
  return id;
}

NodeId Rewriter::expand(NodeId source, ShapeRef shape) {
  if (nodes_[source].op.primitive == Primitive::expand) source = nodes_[source].operands[0];
  const GraphNode& from = nodes_[source];
  if (shape == from.shape) return source;
  const trace::Op op{.primitive = Primitive::expand, .dtype = from.op.dtype};
  const auto [id, is_new] = intern({.op = op, .shape = trace::to_shape(shape), .operands = {source}});

  const Cut* const cut = cut_of(source);
  if (is_new && cut != nullptr && spend(cut->cells)) {
    const int dim = cut->dim + rank(shape) - rank(from.shape);
    set_cut(id, dim, each_piece(*cut, [&](NodeId piece) {
              return expand(piece, trace::with_extent(shape, dim, nodes_[piece].shape[cut->dim]));
            }));
  }
  return id;
}

NodeId Rewriter::piece(NodeId source, Range range) {
  const GraphNode& from = nodes_[source];
  const Shape shape = trace::with_extent(from.shape, range.dim, range.length);
  if (range.length == 0) return filled(from.op.dtype, shape, 0);
  if (range.length == 1) range.step = 1;
  if (range.step == 1 && shape == from.shape) return source;

  if (from.op.primitive == Primitive::piece && from.op.dim == range.dim && from.op.step == 1) {
    range.start += from.amount;
    return piece(from.operands[0], range);
  }
  if (from.op.primitive == Primitive::expand) {
    const Shape& narrow = nodes_[from.operands[0]].shape;
    const int own_dim = range.dim - (rank(shape) - rank(narrow));
    if (own_dim < 0 || narrow[own_dim] == 1) return expand(from.operands[0], shape);
  }
  if (const Cut* const cut = cut_of(source)) {
    if (const std::optional<NodeId> pieces = cut_piece(*cut, range)) return *pieces;
  }
  const trace::Op op{
      .primitive = Primitive::piece, .dtype = from.op.dtype, .dim = static_cast<int8_t>(range.dim), .step = range.step};
  return intern({.op = op, .shape = shape, .operands = {source}, .amount = range.start}).first;
}

std::optional<NodeId> Rewriter::cut_piece(const Cut& cut, const Range& range) {
  if (range.dim != cut.dim) {
    if (!spend(cut.cells)) return std::nullopt;
    return cat(each_piece(cut, [&](NodeId each) { return piece(each, range); }), cut.dim);
  }
  if (range.step != 1) return std::nullopt;

  const Size end = range.start + range.length;
  const std::optional<Boundaries::Run> run = cut.boundaries.run_between(range.start, end, facts_);
  if (!run || !spend(run->last - run->first - 1)) return std::nullopt;
  NodeIds pieces;
  for (int64_t i = run->first; i < run->last; ++i) {
    const Size& start = cut.boundaries.start(i);
    const Size& from = i == run->first ? range.start : start;
    const Size& to = i + 1 == run->last ? end : cut.boundaries.end(i);
    pieces.push_back(piece(cut.pieces[i], {.dim = cut.dim, .start = from - start, .length = to - from}));
  }
  return cat(pieces, cut.dim);
}

NodeId Rewriter::cat(const NodeIds& pieces, int dim) {
  NodeIds flat;
  Size extent = 0;
  for (const NodeId next : pieces) {
    extent += nodes_[next].shape[dim];
    const Cut* const cut = cut_of(next);
    if (cut != nullptr && cut->dim == dim && cut->pieces.size() <= tuning::kMostFlattenedPieces && spend(cut->cells)) {
      for (const NodeId inner : cut->pieces) append_piece(flat, inner, dim);
    } else {
      append_piece(flat, next, dim);
    }
  }
  const GraphNode& first = nodes_[pieces.front()];
  if (extent == 0) return filled(first.op.dtype, trace::with_extent(first.shape, dim, 0), 0);
  if (flat.size() == 1) return flat.front();

  const trace::Op op{.primitive = Primitive::cat, .dtype = first.op.dtype, .dim = static_cast<int8_t>(dim)};
  const auto [id, is_new] = intern({.op = op, .shape = trace::with_extent(first.shape, dim, extent), .operands = flat});
  if (is_new && cut_budget_ > 0) set_cut(id, dim, std::move(flat));
  return id;
}

// Neighbouring pieces of one source join up again, which is how a cat cancels a split.
void Rewriter::append_piece(NodeIds& pieces, NodeId next, int dim) {
  if (nodes_[next].shape[dim] == 0) return;
  const auto is_plain_piece = [&](const GraphNode& node) {
    return node.op.primitive == Primitive::piece && node.op.dim == dim && node.op.step == 1 &&
           cut_of(node.operands[0]) == nullptr;
  };
  if (cut_budget_ > 0 && !pieces.empty()) {
    const GraphNode& left = nodes_[pieces.back()];
    const GraphNode& right = nodes_[next];
    if (is_plain_piece(left) && is_plain_piece(right) && left.operands == right.operands &&
        left.amount + left.shape[dim] == right.amount) {
      pieces.back() =
          piece(left.operands[0], {.dim = dim, .start = left.amount, .length = left.shape[dim] + right.shape[dim]});
      // Symbolic lengths may add up to 0.
      if (nodes_[pieces.back()].shape[dim] == 0) pieces.pop_back();
      return;
    }
  }
  pieces.push_back(next);
}

NodeId Rewriter::reduce(ScalarOp op, NodeId source, trace::DimSet dims) {
  const GraphNode& from = nodes_[source];
  const Shape shape = trace::reduced_shape(from.shape, dims, true);
  if (shape == from.shape) return source;
  if (is_empty(from.shape)) return filled(from.op.dtype, shape, identity_bits(op, from.op.dtype));

  const Cut* const cut = cut_of(source);
  if (cut != nullptr && is_worth_cutting(from.shape, cut->cells)) {
    const NodeIds parts = each_piece(*cut, [&](NodeId piece) { return reduce(op, piece, dims); });
    return trace::contains(dims, cut->dim) ? combine(op, parts) : cat(parts, cut->dim);
  }
  const trace::Op reduction{
      .primitive = Primitive::reduce, .scalar_op = op, .dtype = from.op.dtype, .payload = trace::Payload::dims(dims)};
  return intern({.op = reduction, .shape = shape, .operands = {source}}).first;
}

NodeId Rewriter::combine(ScalarOp op, NodeIds operands) {
  const ScalarType dtype = nodes_[operands.front()].op.dtype;
  while (operands.size() > 1) {
    NodeIds halved;
    for (size_t i = 0; i + 1 < operands.size(); i += 2)
      halved.push_back(pointwise(op, dtype, {operands[i], operands[i + 1]}));
    if (operands.size() % 2 == 1) halved.push_back(operands.back());
    operands = std::move(halved);
  }
  return operands.front();
}

trace::Graph Rewriter::finish(const trace::Graph& interface) const { return sorted_graph(nodes_, interface); }

}  // namespace weft::jit
