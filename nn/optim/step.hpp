// What every optimizer's `step` is made of.
//
// An update keeps to two rules.
// - Whatever changes from step to step is a scalar operand, worked out on the host, so every step has the same trace.
// - No handle to an old value or a temporary outlives the update, so `end_step()` can write in place.
#pragma once

#include "weft/atomic_step.hpp"
#include "weft/core.hpp"
#include "weft/ops/updates.hpp"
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

/// A tensor of a parameter's state, which starts as zeros.
inline const Tensor& started(Tensor& tensor, const Tensor& parameter) {
  if (!tensor.defined()) tensor = zeros_like(parameter);
  return tensor;
}

inline void check_not_negative(const char* optimizer, std::initializer_list<std::pair<const char*, double>> settings) {
  for (const auto& [name, value] : settings)
    WEFT_CHECK(value >= 0, optimizer, ": ", name, " must be at least 0, but is ", value);
}

/// The count of updates in a state, or null if it keeps none.
int64_t* step_count_of(OptimizerParamState& state);

/// One all-or-nothing step of an optimizer, which also keeps its states and their counts in line with what was applied.
class Step {
 public:
  /// A parameter that has a gradient.
  struct Member {
    const Tensor& parameter;
    OptimizerParamState& state;
    /// The number of updates so far, this one included, assuming that a GPU cancelled none. A tied parameter is listed
    /// twice, so its state's own count may be higher. SGD's state has no count, and needs only to tell the first step
    /// from later ones: there, all confirmed steps together count as one.
    int64_t count;
    /// How many of those a GPU has cancelled, as a float64 of rank 0. Undefined if none can have been.
    Tensor cancelled;
  };

  explicit Step(Optimizer& optimizer);
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;
  ~Step();

  /// Counts an update of each parameter of the group that has a gradient, and makes its state if it has none.
  template <class State>
  std::vector<Member> advance(const OptimizerParamGroup& group) {
    std::vector<Member> members;
    members.reserve(group.params().size());
    for (const Tensor& parameter : group.params()) {
      if (!parameter.grad().defined()) continue;
      std::unique_ptr<OptimizerParamState>& entry = optimizer_.state_[state_key(parameter)];
      const bool is_new = entry == nullptr;
      if (is_new) entry = std::make_unique<State>();
      int64_t* count = nullptr;
      if constexpr (requires(State state) { state.step(); }) count = &static_cast<State&>(*entry).step();
      members.push_back(advance(parameter, *entry, count, is_new));
    }
    return members;
  }

  void finish();

 private:
  struct Advanced {
    void* key;
    int64_t* count;  // Null if the state keeps none.
    bool made_state;
  };

  Member advance(const Tensor& parameter, OptimizerParamState& state, int64_t* count, bool is_new);
  static std::vector<Tensor> gradients_of(Optimizer& optimizer);

  Optimizer& optimizer_;
  NoGradGuard no_grad_;
  AtomicStep writes_;
  std::vector<Advanced> advanced_;
  std::unordered_map<void*, Tensor> cancelled_;  // With this step, if its outcome is up to a GPU.
};

using weft::detail::UpdatedTensors;

/// Batches consecutive members with the same step count, which can share one op. For each batch, calls `update` with
/// `tensors_of` every member, and with the last member.
template <class TensorsOf, class Update>
void for_each_run(const std::vector<Step::Member>& members, const TensorsOf& tensors_of, const Update& update) {
  std::vector<std::invoke_result_t<TensorsOf, const Step::Member&>> run;
  run.reserve(members.size());
  for (size_t i = 0; i < members.size(); ++i) {
    const Step::Member& member = members[i];
    run.push_back(tensors_of(member));
    if (i + 1 < members.size() && members[i + 1].count == member.count &&
        members[i + 1].cancelled.is_same(member.cancelled))
      continue;
    update(run, member);
    run.clear();
  }
}

/// `update` takes the step, a group and its options.
template <class Options, class Update>
Tensor run_step(Optimizer& optimizer, const char* name, const Optimizer::LossClosure& closure, const Update& update) {
  Tensor loss = run_closure(closure);
  Step step(optimizer);
  for (const OptimizerParamGroup& group : optimizer.param_groups())
    update(step, group, options_of<Options>(group, name));
  step.finish();
  return loss;
}

}  // namespace weft::optim
