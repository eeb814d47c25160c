#include "jit/simplify/passes.hpp"

#include <algorithm>
#include <utility>

namespace weft::jit {
namespace {

Shape with_last_dim(ShapeRef shape, int64_t extent) {
  WEFT_CHECK(rank(shape) < trace::kMaxRank, "complex: a complex tensor may have at most ", trace::kMaxRank - 1,
             " dims");
  Shape longer = trace::to_shape(shape);
  longer.push_back(extent);
  return longer;
}

class PairRewriter {
 public:
  explicit PairRewriter(const Graph& trace) : trace_(trace) {}

  Graph run() && {
    std::vector<NodeId> rewritten(trace_.size());
    for (NodeId id = 0; id < trace_.size(); ++id) {
      GraphNode node = trace_[id];
      const bool reads_complex = !node.operands.empty() && isComplexType(trace_[node.operands[0]].op.dtype);
      for (NodeId& operand : node.operands) operand = rewritten[operand];
      origin_ = node.origin;
      rewritten[id] = rewrite(std::move(node), reads_complex);
    }
    Graph graph = interface_of(trace_, [&](NodeId id) { return rewritten[id]; });
    graph.nodes = std::move(result_.nodes);
    return graph;
  }

 private:
  NodeId rewrite(GraphNode node, bool reads_complex) {
    const bool is_cast = is_op(node, ScalarOp::cast);
    if (!isComplexType(node.op.dtype)) return is_cast && reads_complex ? cast_to_real(node) : add(std::move(node));

    node.op.dtype = toRealValueType(node.op.dtype);
    const bool is_number = node.op.primitive == Primitive::scalar || node.op.primitive == Primitive::constant;
    if (is_number || (is_cast && !reads_complex)) return with_zero_imaginary_part(add(std::move(node)));
    return on_pairs(std::move(node));
  }

  // Dims count from the front, so the new last dim leaves most nodes' attributes as they are.
  NodeId on_pairs(GraphNode node) {
    const Shape shape = std::exchange(node.shape, with_last_dim(node.shape, 2));
    const Primitive primitive = node.op.primitive;
    if (primitive == Primitive::permute) {
      trace::Ints order = node.op.order(rank(shape));
      order.push_back(rank(shape));
      node.op.payload = trace::Payload::order(order);
    } else if (primitive == Primitive::gather || primitive == Primitive::scatter_add) {
      node.operands[1] = for_both_parts(node.operands[1]);
    } else if (is_op(node, ScalarOp::select)) {
      node.operands[0] = for_both_parts(node.operands[0]);
    }
    return add(std::move(node));
  }

  // The imaginary part is dropped, except that either part makes a number true.
  NodeId cast_to_real(GraphNode cast) {
    const NodeId pairs = cast.operands[0];
    const auto part = [&](int64_t which) {
      const trace::Op op{.primitive = Primitive::piece,
                         .dtype = result_[pairs].op.dtype,
                         .dim = static_cast<int8_t>(rank(cast.shape))};
      const NodeId column =
          add({.op = op, .shape = with_last_dim(cast.shape, 1), .operands = {pairs}, .amount = which});
      const NodeId numbers = view({.primitive = Primitive::reshape}, column, cast.shape);
      return add({.op = cast.op, .shape = cast.shape, .operands = {numbers}});
    };
    if (cast.op.dtype != kBool) return part(0);
    cast.operands = {part(0), part(1)};
    cast.op.scalar_op = ScalarOp::bit_or;
    return add(std::move(cast));
  }

  NodeId with_zero_imaginary_part(NodeId real) {
    const GraphNode node = result_[real];
    const Shape column = with_last_dim(node.shape, 1);
    const NodeId zero =
        add({.op = {.primitive = Primitive::constant, .dtype = node.op.dtype}, .shape = {}, .operands = {}});
    const trace::Op cat{
        .primitive = Primitive::cat, .dtype = node.op.dtype, .dim = static_cast<int8_t>(rank(node.shape))};
    return add({.op = cat,
                .shape = with_last_dim(node.shape, 2),
                .operands = {view({.primitive = Primitive::reshape}, real, column),
                             view({.primitive = Primitive::expand}, zero, column)}});
  }

  NodeId for_both_parts(NodeId source) {
    const Shape shape = result_[source].shape;
    const NodeId column = view({.primitive = Primitive::reshape}, source, with_last_dim(shape, 1));
    return view({.primitive = Primitive::expand}, column, with_last_dim(shape, 2));
  }

  NodeId view(trace::Op op, NodeId source, const Shape& shape) {
    op.dtype = result_[source].op.dtype;
    return add({.op = op, .shape = shape, .operands = {source}});
  }

  NodeId add(GraphNode node) {
    // Between float32 and complex64, say, the real part needs no cast.
    if (is_op(node, ScalarOp::cast) && result_[node.operands[0]].op.dtype == node.op.dtype) return node.operands[0];
    node.origin = origin_;
    return result_.append(std::move(node));
  }

  const Graph& trace_;
  Graph result_;
  NodeId origin_ = -1;
};

}  // namespace

Graph without_complex(Graph trace) {
  if (std::ranges::none_of(trace.nodes, [](const GraphNode& node) { return isComplexType(node.op.dtype); }))
    return trace;
  return PairRewriter(trace).run();
}

}  // namespace weft::jit
