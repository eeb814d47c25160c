#include "weft/atomic_step.hpp"

#include <algorithm>

#include "runtime/evaluation/deferred_errors.hpp"
#include "runtime/evaluation/reads.hpp"
#include "runtime/settings/cause.hpp"
#include "runtime/tensor/devices.hpp"
#include "runtime/tensor/memory_access.hpp"
#include "weft/progress.hpp"

namespace weft {
namespace {

using runtime::UndoLog;
using trace::Status;
using trace::Value;

// A status that fails if the gradient must not be applied. A gradient computed after a cancelled write is not poisoned,
// but it read a stale value. So if it depends on a cancellable write, any unreported error counts.
Status status_of_gradient(const Value& gradient) {
  const trace::Node& node = gradient.node();
  if (node.cancellable_in_step < runtime::step_number()) return node.status;
  return either(node.status, runtime::unreported_errors(node.device));
}

Status condition_for(TensorList gradients) {
  std::vector<Value> values;
  values.reserve(gradients.size());
  for (const Tensor& gradient : gradients) {
    if (Value value = runtime::storage_value(*gradient.impl())) values.push_back(std::move(value));
  }
  const auto is_elsewhere = [&](const Tensor& each) { return each.device() != gradients.front().device(); };
  Status condition;
  if (std::ranges::none_of(gradients, is_elsewhere)) {
    for (const Value& value : values) condition = either(condition, status_of_gradient(value));
    return condition;
  }
  // One device cannot cancel another's writes, so the host waits for the checks.
  const runtime::Cause cause("an optimizer with parameters on several devices");
  for (Value& value : values) value = trace::depending_on(value, status_of_gradient(value));
  runtime::evaluate_or_throw(values);
  return nullptr;
}

Status after_vote(const detail::Vote& vote, const Status& condition) {
  const Value ballot = trace::placed(trace::depending_on(trace::constant(kBool, 1), condition), trace::kHost);
  return vote.cast(runtime::wrap(runtime::Variable(ballot))).impl()->read(false).value.node().status;
}

constinit std::atomic<detail::Voter> process_voter{nullptr};

}  // namespace

void detail::set_voter(Voter voter) { process_voter = voter; }

namespace optim {

struct AtomicStep::State {
  UndoLog log;
  detail::Vote vote;
  bool has_run = false;

  bool undo() {
    stop_logging();
    if (has_run || !log.undo()) return false;
    if (vote.withdraw) std::exchange(vote.withdraw, nullptr)();
    return true;
  }

  bool is_on_gpu() const { return log.condition && log.condition->code.node().device > trace::kHost; }
  void stop_logging() {
    if (UndoLog::current() == &log) UndoLog::current() = nullptr;
  }
};

AtomicStep::AtomicStep(TensorList gradients) : state_(std::make_unique<State>()) {
  WEFT_CHECK(UndoLog::current() == nullptr, "AtomicStep: this thread is inside one already");
  state_->log.condition = condition_for(gradients);
  const detail::Voter voter = process_voter;
  if (optional<detail::Vote> vote = voter != nullptr ? voter(gradients) : nullopt) {
    state_->vote = std::move(*vote);
    state_->log.condition = after_vote(state_->vote, state_->log.condition);
    // A GPU's writes cannot be cancelled from the host, so the vote comes first.
    if (std::ranges::any_of(gradients, &Tensor::is_cuda) && state_->log.condition) {
      const Status outcome = std::exchange(state_->log.condition, nullptr);
      runtime::data_of(with_status(outcome->code, outcome));
    }
  }
  if (state_->log.condition) state_->log.is_cancelled = has_failed(state_->log.condition);
  runtime::report_cancellation(state_->log.condition);
  UndoLog::current() = &state_->log;
}

AtomicStep::~AtomicStep() { state_->undo(); }

Tensor AtomicStep::is_cancelled() const {
  return state_->is_on_gpu() ? runtime::wrap(runtime::Variable(has_failed(state_->log.condition))) : Tensor();
}

void AtomicStep::finish() {
  state_->stop_logging();
  state_->log.is_cancelled = {};
  runtime::end_step(&state_->log);
  state_->has_run = true;
}

AtomicStep::Outcome AtomicStep::outcome() {
  if (state_->undo()) return Outcome::not_applied;
  if (state_->is_on_gpu()) return Outcome::up_to_gpu;
  const Status& condition = state_->log.condition;
  return has_passed(condition) || !is_ready(condition->code) ? Outcome::applied : Outcome::not_applied;
}

}  // namespace optim
}  // namespace weft
