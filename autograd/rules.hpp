// The gradient of each primitive.
#pragma once

#include <array>
#include <bitset>
#include <cstddef>

#include "autograd/variable.hpp"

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
  std::array<Variable, 3> saved;  // By operand.
  Variable result;
  Variable gradient;  // Of the result.
};

// The gradient of a composite op of one operand, where that is cheaper or safer than its parts' gradients.
struct CompositeRule {
  SavedValues saved;
  Variable (*gradient)(const Application& application);
};

// `result`, made from the value of `operand`, with `rule` as its history. The rule finds `dim` in the history's op.
Variable with_rule(const CompositeRule& rule, const Variable& result, const Variable& operand, int dim = 0);

// The gradient of one operand that has a history. For a piece or a slice, it covers only the range that was read.
Variable operand_gradient(const Application& application, size_t operand);

}  // namespace weft::autograd
