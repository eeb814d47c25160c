#include "jit/simplify/unbroadcast.hpp"

#include <utility>

namespace weft::jit {
namespace {

using trace::DimSet;
using trace::numel;

DimSet unit_dims(ShapeRef shape) {
  DimSet dims = 0;
  for (int dim = 0; dim < rank(shape); ++dim) {
    if (shape[dim] == 1) dims |= trace::only_dim(dim);
  }
  return dims;
}

DimSet dims_between(int first, int last) { return trace::all_dims(last) & ~trace::all_dims(first); }

Shape with_units(ShapeRef shape, DimSet dims) { return trace::reduced_shape(shape, dims, true); }

// A reshape maps runs of dims to runs of dims. A run that is wholly broadcast stays so.
NodeId reshaped_unbroadcast(Rewriter& out, NodeId unbroadcast, ShapeRef from, ShapeRef to) {
  const DimSet repeated = unit_dims(out[unbroadcast].shape);
  DimSet repeated_before = 0;
  DimSet repeated_after = 0;
  int from_first = 0;
  int to_first = 0;
  for (int to_last = 1; to_last <= rank(to); ++to_last) {
    const Size elements = numel(to.slice(0, to_last));
    int from_last = from_first;
    while (from_last <= rank(from) && numel(from.slice(0, from_last)) != elements) ++from_last;
    if (from_last > rank(from)) continue;
    if (const DimSet run = dims_between(from_first, from_last); (run & repeated) == run) {
      repeated_before |= run;
      repeated_after |= dims_between(to_first, to_last);
    }
    from_first = from_last;
    to_first = to_last;
  }
  return out.reshape(out.expand(unbroadcast, with_units(from, repeated_before)), with_units(to, repeated_after));
}

// For an op that acts on the `touched` dims and is elementwise along the others.
NodeId unbroadcast_across(Rewriter& out, GraphNode node, const NodeIds& unbroadcasts, DimSet touched) {
  DimSet repeated = ~touched;
  for (const NodeId unbroadcast : unbroadcasts) repeated &= unit_dims(out[unbroadcast].shape);
  for (size_t i = 0; i < unbroadcasts.size(); ++i)
    node.operands[i] = out.expand(unbroadcasts[i], with_units(out[node.operands[i]].shape, repeated));
  node.shape = with_units(node.shape, repeated);
  return out.make(std::move(node));
}

}  // namespace

std::optional<NodeId> find_unbroadcast(Rewriter& out, const GraphNode& node, const NodeIds& unbroadcasts) {
  const trace::Op& op = node.op;
  if (op.primitive == Primitive::expand) return out.with_rank(unbroadcasts[0], rank(node.shape));
  if (unbroadcasts == node.operands) return std::nullopt;
  switch (op.primitive) {
    case Primitive::pointwise: return out.pointwise(op.scalar_op, op.dtype, unbroadcasts);
    case Primitive::reshape: return reshaped_unbroadcast(out, unbroadcasts[0], out[node.operands[0]].shape, node.shape);
    case Primitive::permute: return out.permute(unbroadcasts[0], op.order(rank(node.shape)));
    case Primitive::piece:
    case Primitive::slice:
      if (out[unbroadcasts[0]].shape[op.dim] == 1) return unbroadcasts[0];
      return unbroadcast_across(out, node, {unbroadcasts[0]}, trace::only_dim(op.dim));
    case Primitive::cat: return unbroadcast_across(out, node, unbroadcasts, trace::only_dim(op.dim));
    case Primitive::reduce: return unbroadcast_across(out, node, unbroadcasts, op.dims());
    default: return std::nullopt;
  }
}

}  // namespace weft::jit
