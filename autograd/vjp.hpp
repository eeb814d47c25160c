// Vector-Jacobian products. Each primitive has one. with_vjp() gives any other computation its own, where that is
// cheaper or more accurate than differentiating its parts.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "autograd/variable.hpp"

namespace weft::ad {

// What a VJP reads. Only these values are kept for the backward pass.
struct SavedValues {
  static constexpr uint32_t kAll = UINT32_MAX;

  uint32_t operands = 0;  // Bit i is for operand i. The last bit is for all the later ones too.
  bool result = false;

  bool has(size_t operand) const { return ((operands >> std::min<size_t>(operand, 31)) & 1U) != 0; }
  bool any() const { return operands != 0 || result; }
};

// One result of an op that has several. Both are null if no gradient reached it.
struct ResultGradient {
  Ref<GradNode> grad_node;
  Variable gradient;
};

// What a VJP is given. The values have GradNodes only under `create_graph`, so that the gradient gets one too.
struct VjpContext {
  GradNode& grad_node;
  Variables saved{};  // By operand. Null for those that were not saved.
  Variable result{};
  Variable gradient{};                      // Of the result, if there is only one.
  std::vector<ResultGradient> results{};    // Otherwise. It ends at the last that has a gradient.
  trace::SmallVector<bool, 8> is_needed{};  // By operand.
  bool retain_graph = false;
  bool create_graph = false;

  int32_t attribute() const { return grad_node.attribute; }
  const Shape& operand_shape(size_t operand) const { return grad_node.operands[operand].grad_node->shape; }
  Variable gradient_of(size_t position) const {
    if (results.empty()) return position == 0 ? gradient : Variable();
    return position < results.size() ? results[position].gradient : Variable();
  }
};

// By operand. One that is not needed may be null, or left off the end.
struct Gradients : Variables {
  using Variables::Variables;
  Gradients(Variables gradients) : Variables(std::move(gradients)) {}
  Gradients(Variable of_first_operand) : Variables{std::move(of_first_operand)} {}
};

struct Vjp {
  SavedValues saved;
  // It is written with differentiable ops, for higher derivatives.
  Gradients (*apply)(const VjpContext& context);
  const char* name = "CompositeBackward";
  // It evaluates, or runs user code. A pass through it can be neither cached nor speculated.
  bool has_effects = false;
  // What it returns is the values of a RowGradient, whose index is operand 1. The attribute says if that is sparse.
  bool gives_rows = false;
};

// Attaches `vjp` to `result`, which was computed from the values of `operands`. An operand with no GradNode only passes
// a value to the VJP, and `attribute` passes it a small number.
Variable with_vjp(const Vjp& vjp, const Variable& result, ArrayRef<Variable> operands, int32_t attribute = 0);

// For a multi-result op: one GradNode for the op, which is the operand of one GradNode for each result.
Ref<GradNode> tuple_grad_node(const Vjp& vjp, ArrayRef<Variable> operands);
Ref<GradNode> result_grad_node(Ref<GradNode> tuple, size_t position, ScalarType dtype, ShapeRef shape);
inline bool is_tuple(const GradNode& grad_node) { return grad_node.op.is_tuple(); }

// The value of `result`, with the gradient of `model`, which has its shape and dtype and is never computed.
inline Variable with_gradient_of(const Variable& result, const Variable& model) {
  return Variable(result.value, model.grad_node);
}

// `result`, with an added edge to `operand` that carries a gradient of zeros. `operand` may be null.
Variable with_zero_gradient(const Variable& result, const Ref<GradNode>& operand);
inline Variable with_zero_gradient(const Variable& result, const Variable& operand) {
  return with_zero_gradient(result, operand.grad_node);
}

// For the VJP of a piecewise linear op, such as abs: makes the second derivative zero, and not undefined.
Variable with_zero_curvature(const VjpContext& context, const Variable& gradient);

// The same for an op that has no VJP of its own: apply the op to what this returns.
Variable piecewise_linear_input(const Variable& input);

// `result` is linear in `input`, so the values saved between them are constants, such as masks. This stops backward
// passes from releasing them, since PyTorch's op saves nothing and so allows a second pass.
void keep_saved_constants(const Variable& result, const Variable& input);

// A new GradNode that passes its gradient on to `source`.
Ref<GradNode> alias_of(Ref<GradNode> source);

// A GradNode for a tensor to keep as its own: this one, or an alias if another tensor has it. Otherwise the two tensors
// would share their hooks, and each other's gradients.
Ref<GradNode> claim_grad_node(Ref<GradNode> grad_node);

// The GradNode of `value` once it is written over `previous`, whose gradient is then zero. Either may have none.
Ref<GradNode> replacing_grad_node(const Variable& value, const Ref<GradNode>& previous);

// What the node's VJP will read, given which operands require a gradient.
SavedValues saved_values(const GradNode& grad_node);

// A primitive's VJP. For a piece or a slice, it covers only the range that was read.
Variable primitive_gradient(const VjpContext& context, size_t operand);

}  // namespace weft::ad
