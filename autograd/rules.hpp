// The gradient of each primitive.
#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <functional>

#include "autograd/traced.hpp"

namespace weft::autograd {

struct SavedValues {
  std::bitset<3> operands;
  bool result = false;

  bool any() const { return operands.any() || result; }
};

// What the rule will read, given which operands have a history.
SavedValues saved_values(const History& history);

// One op, as its rule sees it. The saved values carry their histories only if the gradient is to have one.
struct Application {
  const History& history;
  std::array<Traced, 3> saved;  // By operand.
  Traced result;
  Traced gradient;     // Of the result.
  size_t operand = 0;  // Whose gradient is wanted. It has a history.
  bool create_graph = false;

  const Shape& operand_shape() const { return history.operands[operand].history->shape; }
};

// The gradient of a composite op, where that is cheaper or safer than its parts' gradients.
struct CompositeRule {
  SavedValues saved;
  Traced (*gradient)(const Application& application);
  const char* name = "CompositeBackward";
};

// `result`, made from the value of `operand`, with `rule` as its history. The rule finds `dim` in the history's op.
Traced with_rule(const CompositeRule& rule, const Traced& result, const Traced& operand, int dim = 0);

// The gradients of a composite op with settings, or with up to three operands, all of which are saved. They are written
// with differentiable ops, for higher derivatives. One that is not needed may be left out.
using Gradients = std::array<Traced, 3>;
using Formula = std::function<Gradients(const Application& application, std::bitset<3> is_needed)>;

constexpr CompositeRule formula_rule(const char* name, bool saves_result = false) {
  return {.saved = {.operands = 0b111, .result = saves_result}, .gradient = nullptr, .name = name};
}

// `result`, made from the values of `operands`. `rule` comes from formula_rule().
Traced with_formula(const CompositeRule& rule, const Traced& result, ArrayRef<Traced> operands, Formula formula);

// `result`, which also depends on the value whose history is `operand`, with a gradient of zeros. That may be null.
Traced with_zero_gradient(const Traced& result, const Ref<History>& operand);

// `gradient`, as the VJP of an op that is piecewise linear. Its derivative by the op's operand is zero, not missing.
Traced with_zero_curvature(const Application& application, const Traced& gradient);

// `input`, for such an op that has no VJP of its own.
Traced piecewise_linear_input(const Traced& input);

// `result` is a linear function of `input` alone, so the values that were saved between them are constants, such as
// masks and weights. Backward passes then leave them, as PyTorch's op saves nothing that a second pass could miss.
void keep_saved_constants(const Traced& result, const Traced& input);

// A history for a tensor to keep as its own: this one, unless another tensor has it. Then it is a new one,
// which passes its gradient on. Otherwise the two tensors would share their hooks, and each other's gradients.
Ref<History> claim_history(Ref<History> history);

// The history of `value` once it is written over `previous`, whose gradient is then zero. Either may have none.
Ref<History> replacing_history(const Traced& value, const Ref<History>& previous);

// For a piece or a slice, it covers only the range that was read.
Traced operand_gradient(const Application& application);

}  // namespace weft::autograd
