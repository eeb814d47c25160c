#include "jit/simplify/passes.hpp"

#include <algorithm>

#include "trace/builders.hpp"

namespace weft::jit {

Graph without_unsigned(Graph trace) {
  const auto is_unsigned = [](const GraphNode& node) { return isBarebonesUnsignedType(node.op.dtype); };
  if (std::ranges::none_of(trace.nodes, is_unsigned)) return trace;
  for (GraphNode& node : trace.nodes) {
    node.op.dtype = trace::signed_dtype(node.op.dtype);
    if (is_op(node, ScalarOp::bitcast) && trace[node.operands[0]].op.dtype == node.op.dtype)
      node.op = {.primitive = Primitive::reshape, .dtype = node.op.dtype};
  }
  return trace;
}

}  // namespace weft::jit
