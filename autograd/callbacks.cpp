#include "autograd/callbacks.hpp"

#include <atomic>
#include <mutex>

namespace weft::autograd {
namespace {

using trace::Primitive;

std::vector<std::shared_ptr<Hook>> hooks_of(History& history) {
  const std::scoped_lock lock(history.lock);
  if (!history.callbacks) return {};
  return history.callbacks->hooks;
}

}  // namespace

Ref<History> call_history(std::shared_ptr<CustomRule> rule, std::span<const Ref<History>> inputs) {
  Ref<History> history = History::make(trace::Op{.primitive = Primitive::external}, ShapeRef());
  for (const Ref<History>& input : inputs) history->operands.emplace_back(Value(), input);
  history->callbacks = std::make_unique<Callbacks>(Callbacks{.hooks = {}, .rule = std::move(rule)});
  return history;
}

Ref<History> output_history(Ref<History> call, size_t position, ScalarType dtype, ShapeRef shape) {
  const trace::Op op{.primitive = Primitive::external_result, .dtype = dtype, .detail = static_cast<int64_t>(position)};
  Ref<History> history = History::make(op, shape);
  history->operands.emplace_back(Value(), std::move(call));
  return history;
}

unsigned add_hook(History& history, Hook hook) {
  auto shared = std::make_shared<Hook>(std::move(hook));
  const std::scoped_lock lock(history.lock);
  if (!history.callbacks) history.callbacks = std::make_unique<Callbacks>();
  history.callbacks->hooks.push_back(std::move(shared));
  history.is_watched.store(true, std::memory_order_relaxed);
  return static_cast<unsigned>(history.callbacks->hooks.size() - 1);
}

bool remove_hook(History& history, unsigned position) {
  std::shared_ptr<Hook> removed;  // Destroyed after the lock is released.
  const std::scoped_lock lock(history.lock);
  if (!history.callbacks || position >= history.callbacks->hooks.size()) return false;
  removed.swap(history.callbacks->hooks[position]);
  return true;
}

void copy_hooks(History& source, History& target) {
  std::vector<std::shared_ptr<Hook>> hooks = hooks_of(source);
  if (hooks.empty()) return;
  target.callbacks = std::make_unique<Callbacks>(Callbacks{.hooks = std::move(hooks), .rule = nullptr});
  target.is_watched.store(true, std::memory_order_relaxed);
}

Traced run_hooks(History& history, Traced gradient, bool create_graph) {
  for (const std::shared_ptr<Hook>& hook : hooks_of(history)) {
    if (hook) gradient = (*hook)(gradient, create_graph);
  }
  return gradient;
}

void set_retaining_sink(History& history, std::weak_ptr<GradientSink> sink) {
  const std::scoped_lock lock(history.lock);
  history.sink = std::move(sink);
  history.is_watched.store(true, std::memory_order_relaxed);
}

std::shared_ptr<GradientSink> retaining_sink(History& history) {
  if (history.is_leaf()) return nullptr;
  const std::scoped_lock lock(history.lock);
  return history.sink.lock();
}

}  // namespace weft::autograd
