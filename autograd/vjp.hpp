// The gradient of each primitive.
#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <functional>

#include "autograd/variable.hpp"

namespace weft::ad {

struct SavedValues {
  std::bitset<3> operands;
  bool result = false;

  bool any() const { return operands.any() || result; }
};

// What the rule will read, given which operands have a history.
SavedValues saved_values(const GradNode& grad_node);

// One op, as its rule sees it. The saved values carry their histories only if the gradient is to have one.
struct VjpContext {
  const GradNode& grad_node;
  std::array<Variable, 3> saved;  // By operand.
  Variable result;
  Variable gradient;   // Of the result.
  size_t operand = 0;  // Whose gradient is wanted. It has a history.
  bool create_graph = false;

  const Shape& operand_shape() const { return grad_node.operands[operand].grad_node->shape; }
};

// The gradient of a composite op, where that is cheaper or safer than its parts' gradients.
struct Vjp {
  SavedValues saved;
  Variable (*gradient)(const VjpContext& context);
  const char* name = "CompositeBackward";
};

// `result`, made from the value of `operand`, with `rule` as its history. The rule finds `dim` in the history's op.
Variable with_vjp(const Vjp& rule, const Variable& result, const Variable& operand, int dim = 0);

// The gradients of a composite op with settings, or with up to three operands, all of which are saved. They are written
// with differentiable ops, for higher derivatives. One that is not needed may be left out.
using Gradients = std::array<Variable, 3>;
using Formula = std::function<Gradients(const VjpContext& context, std::bitset<3> is_needed)>;

constexpr Vjp formula_rule(const char* name, bool saves_result = false) {
  return {.saved = {.operands = 0b111, .result = saves_result}, .gradient = nullptr, .name = name};
}

// `result`, made from the values of `operands`. `rule` comes from formula_rule().
Variable with_formula(const Vjp& rule, const Variable& result, ArrayRef<Variable> operands, Formula formula);

// `result`, which also depends on the value whose history is `operand`, with a gradient of zeros. That may be null.
Variable with_zero_gradient(const Variable& result, const Ref<GradNode>& operand);

// `gradient`, as the VJP of an op that is piecewise linear. Its derivative by the op's operand is zero, not missing.
Variable with_zero_curvature(const VjpContext& context, const Variable& gradient);

// `input`, for such an op that has no VJP of its own.
Variable piecewise_linear_input(const Variable& input);

// `result` is a linear function of `input` alone, so the values that were saved between them are constants, such as
// masks and weights. Backward passes then leave them, as PyTorch's op saves nothing that a second pass could miss.
void keep_saved_constants(const Variable& result, const Variable& input);

// A history for a tensor to keep as its own: this one, unless another tensor has it. Then it is a new one,
// which passes its gradient on. Otherwise the two tensors would share their hooks, and each other's gradients.
Ref<GradNode> claim_grad_node(Ref<GradNode> grad_node);

// The history of `value` once it is written over `previous`, whose gradient is then zero. Either may have none.
Ref<GradNode> replacing_grad_node(const Variable& value, const Ref<GradNode>& previous);

// For a piece or a slice, it covers only the range that was read.
Variable operand_gradient(const VjpContext& context);

}  // namespace weft::ad
