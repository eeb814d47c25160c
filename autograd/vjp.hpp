// Vector-Jacobian products. Each primitive has one. with_vjp() gives any other computation its own, where that is
// cheaper or more accurate than differentiating its parts.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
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
  // It computes, or runs the user's code. A pass through it can be neither cached nor run ahead of backward().
  bool has_effects = false;
};

// `result`, which was computed from the values of `operands`, and whose gradient goes to them through `vjp`. An operand
// with no GradNode serves to hand the VJP a value. `attribute` hands it a small number.
Variable with_vjp(const Vjp& vjp, const Variable& result, ArrayRef<Variable> operands, int32_t attribute = 0);

// For an op with several results. The node that this returns belongs to no value. Each result's leads to it.
Ref<GradNode> tuple_grad_node(const Vjp& vjp, ArrayRef<Variable> operands);
Ref<GradNode> result_grad_node(Ref<GradNode> tuple, size_t position, ScalarType dtype, ShapeRef shape);
inline bool is_tuple(const GradNode& grad_node) { return grad_node.op.is_tuple(); }

// The value of `result`, with the gradient of `model`, which has its shape and dtype and is never computed.
inline Variable with_gradient_of(const Variable& result, const Variable& model) {
  return Variable(result.value, model.grad_node);
}

// `result`, which also depends on the value that `operand` belongs to, with a gradient of zeros. That may be null.
Variable with_zero_gradient(const Variable& result, const Ref<GradNode>& operand);
inline Variable with_zero_gradient(const Variable& result, const Variable& operand) {
  return with_zero_gradient(result, operand.grad_node);
}

// `gradient`, as the VJP of an op that is piecewise linear. Its derivative by the op's operand is zero, not missing.
Variable with_zero_curvature(const VjpContext& context, const Variable& gradient);

// `input`, for such an op that has no VJP of its own.
Variable piecewise_linear_input(const Variable& input);

// `result` is a linear function of `input` alone, so the values that were saved between them are constants, such as
// masks and weights. Backward passes then leave them, as PyTorch's op saves nothing that a second pass could miss.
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
