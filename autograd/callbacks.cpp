#include "autograd/callbacks.hpp"

#include <atomic>
#include <mutex>

namespace weft::ad {
namespace {

std::vector<std::shared_ptr<Hook>> hooks_of(GradNode& grad_node) {
  const std::scoped_lock lock(grad_node.lock);
  if (!grad_node.callbacks) return {};
  return grad_node.callbacks->hooks;
}

}  // namespace

Ref<GradNode> custom_grad_node(std::shared_ptr<CustomVjp> vjp, ArrayRef<Variable> inputs) {
  static constexpr Vjp kCustom{
      .saved = {},
      .apply = [](const VjpContext& at) { return at.grad_node.callbacks->custom_vjp->apply(at); },
      .has_effects = true};
  Ref<GradNode> grad_node = tuple_grad_node(kCustom, inputs);
  grad_node->callbacks = std::make_unique<Callbacks>(Callbacks{.custom_vjp = std::move(vjp)});
  return grad_node;
}

unsigned add_hook(GradNode& grad_node, Hook hook) {
  auto shared = std::make_shared<Hook>(std::move(hook));
  const std::scoped_lock lock(grad_node.lock);
  if (!grad_node.callbacks) grad_node.callbacks = std::make_unique<Callbacks>();
  grad_node.callbacks->hooks.push_back(std::move(shared));
  grad_node.has_hooks.store(true, std::memory_order_relaxed);
  return static_cast<unsigned>(grad_node.callbacks->hooks.size() - 1);
}

bool remove_hook(GradNode& grad_node, unsigned position) {
  std::shared_ptr<Hook> removed;  // Destroyed after the lock is released.
  const std::scoped_lock lock(grad_node.lock);
  if (!grad_node.callbacks || position >= grad_node.callbacks->hooks.size()) return false;
  removed.swap(grad_node.callbacks->hooks[position]);
  return true;
}

void copy_hooks(GradNode& source, GradNode& target) {
  std::vector<std::shared_ptr<Hook>> hooks = hooks_of(source);
  if (hooks.empty()) return;
  target.callbacks = std::make_unique<Callbacks>(Callbacks{.hooks = std::move(hooks)});
  target.has_hooks.store(true, std::memory_order_relaxed);
}

Variable run_hooks(GradNode& grad_node, Variable gradient, bool create_graph) {
  for (const std::shared_ptr<Hook>& hook : hooks_of(grad_node)) {
    if (hook) gradient = (*hook)(gradient, create_graph);
  }
  return gradient;
}

void set_retaining_sink(GradNode& grad_node, std::weak_ptr<GradientSink> sink) {
  const std::scoped_lock lock(grad_node.lock);
  grad_node.sink = std::move(sink);
  grad_node.has_hooks.store(true, std::memory_order_relaxed);
}

std::shared_ptr<GradientSink> retaining_sink(GradNode& grad_node) {
  if (grad_node.is_leaf()) return nullptr;
  const std::scoped_lock lock(grad_node.lock);
  return grad_node.sink.lock();
}

}  // namespace weft::ad
