// Checks on the values of an operand: indices, labels, probabilities and divisors. On the CPU they throw at the call.
// A GPU is not waited for, so there they are deferred errors.
#pragma once

#include <optional>

#include "runtime/evaluation/deferred_errors.hpp"
#include "runtime/tensor/tensor_impl.hpp"

namespace weft::runtime {

enum class OnCpu : uint8_t {
  throws_at_call,  // Evaluates the operand if its range cannot be proved.
  may_defer,       // For an operand that gives a size, or is compared with one that depends on values.
};

// The values that an integer operand may hold.
struct IntegerLimits {
  Size lowest = 0;
  Size highest = 0;
  std::optional<int64_t> ignored{};  // This one is allowed too.
};

// The elements of `operand` as int64, all within the limits or ignored. Where the check is deferred, a bad one is 0.
Variable checked_integers(const Tensor& operand, const IntegerLimits& limits, ErrorMessage message,
                          OnCpu timing = OnCpu::throws_at_call);

// The same for indices into a dim of size `extent`. Negative ones are left as they are.
Variable checked_index(const char* op, const Tensor& index, const Size& extent, bool allows_negative,
                       std::optional<int64_t> ignored = {});

// Checks that every element of each operand is in [lowest, highest], and so is not NaN. Pass the result to
// depending_on().
trace::Status check_reals(ArrayRef<Variable> operands, double lowest, double highest, const char* op, const char* text);

// Checks that no element of the mask is true. `offenders`, if given, are the int64 values that the message may name.
trace::Status check_none(const Variable& mask, ErrorMessage message, OnCpu timing = OnCpu::throws_at_call,
                         const Variable& offenders = {});

// `value`, which is poisoned if the check fails.
inline Variable depending_on(Variable value, const trace::Status& check) {
  value.value = trace::depending_on(std::move(value.value), check);
  return value;
}

}  // namespace weft::runtime
