#include "nn/optim/step.hpp"

#include <map>
#include <ranges>

namespace weft::optim {

int64_t* step_count_of(OptimizerParamState& state) {
  for (const Field& field : state.fields()) {
    const auto* const number = std::get_if<int64_t*>(&field.value);
    if (number != nullptr && std::string_view(field.name) == "step") return *number;
  }
  return nullptr;
}

void Optimizer::confirm_steps() {
  std::map<const void*, int64_t> counts;
  for (const auto& [key, steps] : unconfirmed_) {
    const auto [count, is_new] = counts.try_emplace(steps.cancelled.unsafeGetTensorImpl());
    if (is_new) count->second = steps.cancelled.defined() ? steps.cancelled.item<int64_t>() : 0;
  }
  for (const auto& [key, steps] : std::exchange(unconfirmed_, {})) {
    const auto state = state_.find(key);
    if (state == state_.end()) continue;
    const int64_t cancelled = counts.at(steps.cancelled.unsafeGetTensorImpl());
    if (steps.made_state && cancelled == steps.queued) {
      state_.erase(state);
    } else if (int64_t* const count = step_count_of(*state->second)) {
      *count -= cancelled;
    }
  }
}

std::vector<Tensor> Step::gradients_of(Optimizer& optimizer) {
  std::vector<Tensor> gradients;
  gradients.reserve(optimizer.size());
  for (const OptimizerParamGroup& group : optimizer.param_groups()) {
    for (const Tensor& parameter : group.params()) {
      if (!parameter.grad().defined()) continue;
      gradients.push_back(parameter.grad());
      const auto steps = optimizer.unconfirmed_.find(state_key(parameter));
      const bool has_moved = steps != optimizer.unconfirmed_.end() && steps->second.cancelled.defined() &&
                             steps->second.cancelled.device() != parameter.device();
      if (has_moved) optimizer.confirm_steps();
    }
  }
  return gradients;
}

Step::Step(Optimizer& optimizer) : optimizer_(optimizer), writes_(gradients_of(optimizer)) {
  advanced_.reserve(optimizer.size());
}

Step::Member Step::advance(const Tensor& parameter, OptimizerParamState& state, int64_t* count, bool is_new) {
  advanced_.push_back({.key = state_key(parameter), .count = count, .made_state = is_new});
  if (count != nullptr) ++*count;
  Optimizer::UnconfirmedSteps steps{.queued = 0, .cancelled = {}, .made_state = is_new};
  if (parameter.is_cuda()) {
    Optimizer::UnconfirmedSteps& kept = optimizer_.unconfirmed_.try_emplace(state_key(parameter), steps).first->second;
    ++kept.queued;
    steps = kept;
  }
  const int64_t uncounted = std::max<int64_t>(steps.queued, 1) + (steps.made_state ? 0 : 1);
  return {.parameter = parameter,
          .state = state,
          .count = count != nullptr ? *count : uncounted,
          .cancelled = steps.cancelled};
}

void Step::finish() {
  if (const Tensor is_cancelled = writes_.is_cancelled(); is_cancelled.defined()) {
    const Tensor added = is_cancelled.to(kFloat64);
    std::map<const void*, Tensor> successors;
    for (const Advanced& each : advanced_) {
      // A tied parameter comes twice, and has been counted twice.
      Tensor& total = cancelled_.try_emplace(each.key, optimizer_.unconfirmed_.at(each.key).cancelled).first->second;
      Tensor& successor = successors[total.unsafeGetTensorImpl()];
      if (!successor.defined()) successor = total.defined() ? total + added : added;
      total = successor;
    }
  }
  writes_.finish();
}

Step::~Step() {
  const AtomicStep::Outcome outcome = writes_.outcome();
  if (outcome == AtomicStep::Outcome::up_to_gpu) {
    for (auto& [key, cancelled] : cancelled_)
      optimizer_.unconfirmed_.find(key)->second.cancelled = std::move(cancelled);
  }
  if (outcome != AtomicStep::Outcome::not_applied) return;
  for (const Advanced& each : advanced_ | std::views::reverse) {
    if (each.count != nullptr) --*each.count;
    const auto steps = optimizer_.unconfirmed_.find(each.key);
    if (steps != optimizer_.unconfirmed_.end() && --steps->second.queued == 0) optimizer_.unconfirmed_.erase(steps);
    if (each.made_state) optimizer_.state_.erase(each.key);
  }
}

}  // namespace weft::optim
