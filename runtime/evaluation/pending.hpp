// When to evaluate. Each thread lists the storages that it has left pending, without keeping them alive.
#pragma once

#include <memory>

#include "runtime/evaluation/storage.hpp"

namespace weft::runtime {

enum class Due : uint8_t {
  when_read,
  at_end_of_step,  // A write, a gradient, or a result of one element.
};

// Call after giving a storage a new value, without its lock. Outside fused mode, this computes the value.
void note_new_value(const std::shared_ptr<Storage>& storage, const trace::Value& value, Due due);

// Call with each ordered external node. Outside fused mode, this runs it.
void note_ordered_call(const trace::Value& call);

// Call with each gradient while a backward pass is recorded.
void note_gradient(const trace::Value& gradient);

// Evaluates `value`, and the gradients and one-element results that are due at the end of this thread's step.
void evaluate_with_step_so_far(const trace::Value& value);

// Call after a backward pass: a point that repeats, and so a good one at which to keep within the budget.
void note_end_of_backward();

}  // namespace weft::runtime
