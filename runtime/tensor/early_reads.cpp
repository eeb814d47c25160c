#include "runtime/tensor/early_reads.hpp"

#include <optional>
#include <utility>

#include "jit/memory_budget.hpp"
#include "runtime/evaluation/external_calls.hpp"
#include "runtime/settings/settings.hpp"
#include "runtime/tensor/memory_access.hpp"
#include "runtime/tensor/seeds.hpp"
#include "weft/atomic_step.hpp"
#include "weft/autograd.hpp"

namespace weft::runtime {
namespace {

struct ReadPattern {
  bool has_read = false;  // A pending loss has been read since this thread's last backward pass.
  // In the last step, the first loss that was read was then differentiated. Empty in the first step.
  std::optional<bool> reads_first;
  bool has_optimizer = false;
};

thread_local constinit ReadPattern read_pattern;

// The operand that this node multiplies or divides by something that needs no gradient, if it does.
Ref<ad::GradNode> scaled_operand(const ad::GradNode& grad_node) {
  const bool is_product = grad_node.vjp == nullptr && grad_node.op.primitive == trace::Primitive::pointwise &&
                          is_any_of(grad_node.op.scalar_op, trace::ScalarOp::mul, trace::ScalarOp::div);
  if (!is_product) return {};
  const Ref<ad::GradNode>& left = grad_node.operands[0].grad_node;
  const Ref<ad::GradNode>& right = grad_node.operands[1].grad_node;
  if (left && right) return {};
  return left ? left : right;
}

// A loop that accumulates often reads its loss, and then differentiates `loss / count`.
Ref<ad::GradNode> loss_that_was_read(const Ref<ad::GradNode>& root) {
  Ref<ad::GradNode> loss = root;
  while (loss && !loss->was_read_first) loss = scaled_operand(*loss);
  return loss;
}

}  // namespace

void evaluate_with_gradients_if_loss(const Tensor& tensor) {
  const Value value = storage_value(*tensor.impl());
  if (!value || is_ready(value)) return;
  const Ref<ad::GradNode> grad_node = tensor.impl()->grad_node();
  // A read must not run an ordered call that it does not need.
  if (!grad_node || grad_node->is_leaf() || last_ordered_call()) return;
  if (grad_node->was_differentiated) return evaluate_with_step_so_far(value);

  if (std::exchange(read_pattern.has_read, true)) return;
  grad_node->was_read_first = true;
  // A forward pass that runs alone stores all its activations, which would set the peak of the whole run.
  const bool expects_backward =
      read_pattern.reads_first.value_or(read_pattern.has_optimizer || jit::memory_budget != 0);
  if (!expects_backward || !GradMode::is_enabled() || !trace::is_constant(shape_of(tensor))) return;
  ad::Speculation speculation =
      speculate_backward(make_seeds("backward", {tensor}, {}, false).front(), caches_backward_passes());
  speculation.gradients.push_back(value);
  evaluate_with_error_codes(speculation.gradients, value.node().device, speculation.saved);
}

bool finish_speculative_backward(const ad::Seed& seed, const ad::BackwardOptions& options) {
  const Ref<ad::GradNode>& grad_node = seed.grad_node;
  const Ref<ad::GradNode> read = loss_that_was_read(grad_node);
  if (std::exchange(read_pattern.has_read, false)) read_pattern.reads_first = read != nullptr;
  grad_node->was_differentiated.store(true, std::memory_order_relaxed);
  return read && commit_speculation(seed, read, options);
}

}  // namespace weft::runtime

void weft::detail::expect_training() { runtime::read_pattern.has_optimizer = true; }
