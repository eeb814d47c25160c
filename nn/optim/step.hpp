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

inline void* state_key(const Tensor& parameter) { return parameter.unsafeGetTensorImpl(); }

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

/// A count of updates is `on_device` for a parameter on a GPU, and `on_host` for one on the CPU.
inline void move_count_beside(const Tensor& parameter, int64_t& on_host, Tensor& on_device) {
  if (parameter.is_cpu() && on_device.defined()) on_host = std::exchange(on_device, Tensor()).item<int64_t>();
  if (parameter.is_cuda() && !on_device.defined()) on_device = full({}, on_host, parameter.options().dtype(kFloat64));
}

/// A tensor of a parameter's state, which starts as zeros.
inline const Tensor& started(Tensor& tensor, const Tensor& parameter) {
  if (!tensor.defined()) tensor = zeros_like(parameter);
  return tensor;
}

inline void check_not_negative(const char* optimizer, std::initializer_list<std::pair<const char*, double>> settings) {
  for (const auto& [name, value] : settings)
    WEFT_CHECK(value >= 0, optimizer, ": ", name, " must be at least 0, but is ", value);
}

inline Tensor decayed_gradient(const Tensor& parameter, double weight_decay) {
  return weight_decay == 0 ? parameter.grad() : parameter.grad().add(parameter, weight_decay);
}

/// A parameter that has a gradient, and its state.
template <class State>
struct Member {
  const Tensor& parameter;
  State& state;
  int64_t step;  ///< It includes this update. A tied parameter is listed twice, so its state may have counted further.
};

/// One step of an optimizer whose states count their updates. `update` takes a group's members and its options. If the
/// step throws, the counts are put back.
template <class Options, class State, class Update>
Tensor counted_step(Optimizer& optimizer, const char* name, const Optimizer::LossClosure& closure,
                    const Update& update) {
  Tensor loss = run_closure(closure);
  const NoGradGuard no_grad;
  std::vector<State*> advanced;
  advanced.reserve(optimizer.size());
  try {
    for (const OptimizerParamGroup& group : optimizer.param_groups()) {
      const auto& options = options_of<Options>(group, name);
      std::vector<Member<State>> members;
      members.reserve(group.params().size());
      for (const Tensor& parameter : group.params()) {
        if (!parameter.grad().defined()) continue;
        std::unique_ptr<OptimizerParamState>& entry = optimizer.state()[state_key(parameter)];
        if (entry == nullptr) entry = std::make_unique<State>();
        auto& state = static_cast<State&>(*entry);
        if constexpr (requires { state.device_step(); })
          move_count_beside(parameter, state.step(), state.device_step());
        if (parameter.is_cpu()) advanced.push_back(&state);
        members.push_back({parameter, state, ++state.step()});
      }
      update(members, options);
    }
    end_step();
  } catch (...) {
    for (State* state : advanced) --state->step();
    throw;
  }
  return loss;
}

}  // namespace weft::optim
