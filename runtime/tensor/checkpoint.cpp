// The values that a region saves for its backward pass are still pending when it ends. So checkpointing only swaps them
// for copies, which the forward pass does not depend on. When the region's gradient is known, they are copied once
// more, behind barriers that wait for it.
#include "weft/checkpoint.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "autograd/callbacks.hpp"
#include "autograd/vjp.hpp"
#include "runtime/evaluation/evaluate.hpp"
#include "runtime/tensor/arguments.hpp"
#include "runtime/tensor/tensor_impl.hpp"
#include "trace/builders.hpp"
#include "trace/clone.hpp"

namespace weft {
namespace runtime {
namespace {

using ad::GradNode;

// A half-open range of serial numbers, which may wrap.
struct Serials {
  uint32_t first = 0;
  uint32_t end = 0;

  bool contains(uint32_t serial) const { return serial - first < end - first; }
};

template <class Visit>
void for_each_saved_value(GradNode& grad_node, const Visit& visit) {
  const std::scoped_lock lock(grad_node.lock);
  for (Variable& operand : grad_node.operands) {
    if (operand.value) visit(operand.value);
  }
  if (grad_node.result) visit(grad_node.result);
}

class Checkpoint final : public ad::CustomVjp {
 public:
  Checkpoint(const ad::Variables& outputs, Serials nodes, Serials grad_nodes) : nodes_(nodes) {
    std::unordered_set<const GradNode*> seen;
    const auto visit = [&](const Variable& variable) {
      const Ref<GradNode>& found = variable.grad_node;
      if (found && grad_nodes.contains(found->sequence_number) && seen.insert(found.get()).second)
        grad_nodes_.push_back(found);
    };
    std::ranges::for_each(outputs, visit);
    for (size_t next = 0; next < grad_nodes_.size();) std::ranges::for_each(grad_nodes_[next++]->operands, visit);

    // The next layer keeps the outputs anyway.
    const auto is_copied = [&](const trace::Node& node) {
      return nodes.contains(node.serial) &&
             std::ranges::none_of(outputs, [&](const Variable& output) { return &output.value.node() == &node; });
    };
    replace_saved_values(is_copied, [](const Value& source) {
      // A forward pass that runs by itself must store the region's inputs, however cheap they are.
      if (source.rank() > 0) source.node().was_computed.store(true, std::memory_order_relaxed);
      return source;
    });
  }

  std::string name() const override { return "CheckpointBackward"; }

  ad::Gradients apply(const ad::VjpContext& context) override {
    ad::Gradients gradients;
    for (size_t i = 0; i < context.grad_node.operands.size(); ++i) gradients.push_back(context.gradient_of(i));
    if (is_started_.exchange(true)) return gradients;
    const auto is_copied = [nodes = nodes_](const trace::Node& node) { return nodes.contains(node.serial); };
    replace_saved_values(is_copied, [&](const Value& source) { return after(gradients, source); });
    grad_nodes_.clear();
    return gradients;
  }

 private:
  static Value after(const ad::Gradients& gradients, const Value& source) {
    const trace::DeviceId device = source.node().device;
    if (source.rank() == 0 || device == trace::kUnplaced || isComplexType(source.dtype())) return source;
    std::vector<Value> dependencies;
    for (const Variable& gradient : gradients) {
      if (gradient && gradient.value.node().device == device && !isComplexType(gradient.dtype()))
        dependencies.push_back(gradient.value);
    }
    return trace::barrier(source, dependencies);
  }

  void replace_saved_values(const std::function<bool(const trace::Node&)>& is_copied,
                            const std::function<Value(const Value&)>& source) {
    std::vector<Value> saved;
    for (const Ref<GradNode>& grad_node : grad_nodes_)
      for_each_saved_value(*grad_node, [&](const Value& value) { saved.push_back(value); });
    std::unordered_map<const trace::Node*, Value> copy_of;
    {
      const auto lock = lock_nodes();
      nodes_.first = trace::next_serial();
      for (size_t i = 0; const Value& copy : trace::clone_pending(saved, is_copied, source))
        copy_of.emplace(&saved[i++].node(), copy);
      nodes_.end = trace::next_serial();
    }
    for (const Ref<GradNode>& grad_node : grad_nodes_)
      for_each_saved_value(*grad_node, [&](Value& value) { value = copy_of.at(&value.node()); });
  }

  std::vector<Ref<GradNode>> grad_nodes_;  // Those of the region.
  Serials nodes_;                          // Those that compute its saved values.
  std::atomic<bool> is_started_{false};
};

}  // namespace
}  // namespace runtime

namespace autograd::detail {

CheckpointedRegion::CheckpointedRegion()
    : first_node_(trace::next_serial()), first_grad_node_(ad::grad_nodes_made() + 1) {}

void CheckpointedRegion::finish(const std::vector<Tensor*>& outputs) const {
  if (!GradMode::is_enabled()) return;
  std::vector<Tensor*> tracked;
  ad::Variables variables;
  for (Tensor* const output : outputs) {
    if (!output->requires_grad()) continue;
    tracked.push_back(output);
    variables.push_back(runtime::read(*output));
  }
  if (tracked.empty()) return;
  runtime::note_checkpoint();
  const auto checkpoint = std::make_shared<runtime::Checkpoint>(
      variables, runtime::Serials{.first = first_node_, .end = trace::next_serial()},
      runtime::Serials{.first = first_grad_node_, .end = ad::grad_nodes_made() + 1});
  const trace::Ref<ad::GradNode> start = custom_grad_node(checkpoint, variables);
  for (size_t i = 0; i < tracked.size(); ++i) {
    const trace::Value& value = variables[i].value;
    *tracked[i] =
        runtime::TensorImpl::make(ad::Variable(value, result_grad_node(start, i, value.dtype(), value.shape())),
                                  runtime::memory_order(*tracked[i]));
  }
}

}  // namespace autograd::detail
}  // namespace weft
