#include "runtime/ops/gradients.hpp"

#include "autograd/rules.hpp"

namespace weft::runtime {
namespace {

using autograd::Application;
using autograd::Traced;

constexpr autograd::CompositeRule kFlat{.saved = {}, .gradient = [](const Application& at) {
                                          const autograd::History& operand = *at.history.operands[0].history;
                                          return autograd::zeros(operand.op.dtype, operand.shape);
                                        }};

}  // namespace

Traced with_zero_gradient(const Traced& result, const Traced& operand) {
  if (!operand.history || !isDifferentiableType(result.dtype())) return result;
  if (!result.history) return with_rule(kFlat, result, operand);
  const Traced never(trace::constant(kBool, 0));
  return with_gradient_of(result, select(never, with_rule(kFlat, zero_like(result), operand), result));
}

}  // namespace weft::runtime
