// What every optimizer's `step` is made of.
//
// An update keeps to three rules.
// - Each tensor gets one write, which depends on the gradient. A fault in the gradient then drops the whole update.
// - Whatever changes from step to step is a scalar operand, worked out on the host, so every step has the same trace.
// - No handle to an old value or a temporary outlives the update, so `end_step()` can write in place.
#pragma once

#include "weft/core.hpp"
#include "weft/optim/optimizer.hpp"

namespace weft::optim {

/// The loss that `closure` returns, or an undefined tensor if there is no closure.
inline Tensor run_closure(const Optimizer::LossClosure& closure) {
  if (!closure) return {};
  const AutoGradMode grad_mode(true);
  return closure();
}

inline void* state_key(const Tensor& parameter) { return parameter.impl().get(); }

/// `set_options` accepts any type, so the type is checked at each use.
template <class Options>
const Options& options_of(const OptimizerParamGroup& group, const char* optimizer) {
  const auto* options = dynamic_cast<const Options*>(&group.options());
  WEFT_CHECK(options != nullptr, optimizer, ": a parameter group has another optimizer's options");
  return *options;
}

/// 1, as a float64 that faults if `gradient` does, though it reads no element. The host does not wait to learn whether
/// a GPU has dropped an update, so there a count of updates is a tensor, and is written from this.
inline Tensor one_unless_faulted(const Tensor& gradient) {
  return gradient.unsqueeze(0).narrow(0, 0, 0).sum(kFloat64) + 1;
}

inline Tensor decayed_gradient(const Tensor& parameter, double weight_decay) {
  return weight_decay == 0 ? parameter.grad() : parameter.grad().add(parameter, weight_decay);
}

}  // namespace weft::optim
