// Lowers the primitives that take a start offset: slice, regions and overwrite. If the start is symbolic, or may be
// assumed under a guard, they become pieces and cats. If it is a scalar that varies, they become dynamic slices,
// scatters and selects.
#pragma once

#include <vector>

#include "jit/simplify/rewriter.hpp"
#include "jit/simplify/simplify.hpp"

namespace weft::jit {

// Every node given here has operands from `out`.
class SliceRewriter {
 public:
  SliceRewriter(Rewriter& out, const Arguments& arguments, std::vector<Guard>& guards)
      : out_(out), arguments_(arguments), guards_(guards) {}

  bool can_assume(int64_t scalar) const { return !arguments_.varies[scalar]; }
  // The scalar's value, under a new guard.
  int64_t assume(int64_t scalar);

  // A piece has siblings if the graph uses other pieces of its source.
  NodeId piece(GraphNode node, bool has_siblings);
  NodeId slice(GraphNode node, bool has_siblings);
  NodeId regions(const GraphNode& node);
  // For an overwrite that an IntervalMap cannot handle.
  NodeId overwrite(const GraphNode& node);

 private:
  bool is_symbolic(NodeId start) const { return out_[start].op.primitive == Primitive::size; }
  bool is_known(NodeId start) const { return is_symbolic(start) || can_assume(out_[start].op.position()); }
  Size known(NodeId start) { return is_symbolic(start) ? out_[start].amount : assume(out_[start].op.position()); }
  NodeId sum_of_layers(ShapeRef shape, const std::vector<Range>& ranges, const NodeIds& values);
  NodeId interleaved_regions(const GraphNode& node, const Size& row_count);
  NodeId scattered_regions(const GraphNode& node);
  NodeId selected_overwrite(const GraphNode& node);
  NodeId in_rising_order(NodeId value, const trace::Op& op);
  NodeId along(NodeId vector, int dim, const Shape& shape);
  NodeId iota(const Size& length);
  NodeId integer(ScalarOp op, NodeId a, NodeId b) { return out_.pointwise(op, kInt64, {a, b}); }

  Rewriter& out_;
  const Arguments& arguments_;
  std::vector<Guard>& guards_;
};

}  // namespace weft::jit
