#include "jit/simplify/narrow_forms.hpp"

#include "jit/tuning/simplify.hpp"
#include "kernels/matmul_narrow.hpp"

namespace weft::jit {

std::optional<NodeId> NarrowForms::form_of(NodeId id) {
  GraphNode node = out_[id];
  if (kernels::is_narrow_operand(node.op.dtype) && !is_op(node, ScalarOp::cast)) return id;
  if (is_op(node, ScalarOp::cast)) {
    const ScalarType from = out_[node.operands[0]].op.dtype;
    const bool is_exact = kernels::is_narrow_operand(from) && (node.op.dtype == kFloat32 || from == kInt8);
    if (is_exact) return form_of(node.operands[0]);
    return kernels::is_narrow_operand(node.op.dtype) ? std::optional(id) : std::nullopt;
  }
  if (node.op.primitive == Primitive::cat) {
    // Cats may nest without limit, and the stack may not.
    if (cat_depth_ == tuning::kDeepestView) return std::nullopt;
    ++cat_depth_;
    if (!narrow_cats_.contains(id)) narrow_cats_.emplace(id, narrow_cat(node));
    --cat_depth_;
    return narrow_cats_.at(id);
  }
  if (!is_view(node.op.primitive) || node.op.primitive == Primitive::barrier) return std::nullopt;
  const std::optional<NodeId> source = form_of(node.operands[0]);
  if (!source) return std::nullopt;
  node.operands[0] = *source;
  node.op.dtype = out_[*source].op.dtype;
  return out_.make(std::move(node));
}

// Pieces of one narrow dtype, perhaps padded with zeros.
std::optional<NodeId> NarrowForms::narrow_cat(const GraphNode& cat) {
  NodeIds pieces = cat.operands;
  std::optional<ScalarType> dtype;
  for (NodeId& piece : pieces) {
    if (trace::is_zeros(out_, piece)) continue;
    const std::optional<NodeId> narrow = form_of(piece);
    if (!narrow || out_[*narrow].op.dtype != dtype.value_or(out_[*narrow].op.dtype)) return std::nullopt;
    piece = *narrow;
    dtype = out_[piece].op.dtype;
  }
  if (!dtype) return std::nullopt;
  for (NodeId& piece : pieces) {
    if (trace::is_zeros(out_, piece)) piece = out_.filled(*dtype, out_[piece].shape, 0);
  }
  return out_.cat(pieces, cat.op.dim);
}

}  // namespace weft::jit
