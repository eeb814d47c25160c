#include "jit/simplify/sparse_scatter.hpp"

#include "jit/tuning/simplify.hpp"
#include "trace/sparsity.hpp"

namespace weft::jit {

std::optional<NodeId> as_gather_if_sparse(Rewriter& out, const GraphNode& scatter, bool at_any_size) {
  const Shape& shape = scatter.shape;
  const GraphNode& index = out[scatter.operands[1]];
  if (scatter.op.dim != 0 || rank(shape) != 2 || index.op.primitive != Primitive::expand || is_empty(index.shape) ||
      !shape[0].is_constant() || is_empty(shape))
    return std::nullopt;
  const Size& count = index.shape[0];
  const NodeId rows = index.operands[0];
  const Shape list{count, 1};
  const int64_t row_bytes = size_hint(shape[1]) * elementSize(scatter.op.dtype);
  const bool pays = row_bytes >= tuning::kShortestSparseRow && trace::is_sparse_scatter(index.shape, shape) &&
                    shape[0].constant() >= tuning::kFewestSparseBytes / row_bytes;
  if (out[rows].shape != list || !(pays || at_any_size)) return std::nullopt;

  const auto make = [&](Primitive primitive, ScalarType dtype, Shape result, NodeIds operands) {
    trace::Op op{.primitive = primitive, .dtype = dtype};
    if (primitive == Primitive::scatter_reduce) op.scalar_op = ScalarOp::max;
    return out.make({.op = op, .shape = std::move(result), .operands = std::move(operands)});
  };
  // Each row's slot is the last place where the list names it, counted from 1. Slot 0 stays zero.
  const NodeId places = out.pointwise(ScalarOp::add, kInt64, {make(Primitive::iota, kInt64, list, {}), out.number(1)});
  const NodeId last_places = make(Primitive::scatter_reduce, kInt64, {shape[0], 1}, {places, rows});
  const NodeId slots = out.pointwise(ScalarOp::max, kInt64, {last_places, out.number(0)});
  const NodeId listed_slots = out.expand(make(Primitive::gather, kInt64, list, {last_places, rows}), index.shape);
  const NodeId totals =
      make(Primitive::scatter_add, scatter.op.dtype, {count + 1, shape[1]}, {scatter.operands[0], listed_slots});
  return make(Primitive::gather, scatter.op.dtype, shape, {totals, out.expand(slots, shape)});
}

}  // namespace weft::jit
