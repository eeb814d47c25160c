#include "runtime/tensor/early_reads.hpp"

#include <utility>

#include "autograd/backward.hpp"
#include "runtime/evaluation/external_calls.hpp"
#include "runtime/settings/settings.hpp"
#include "runtime/tensor/memory_access.hpp"
#include "runtime/tensor/seeds.hpp"
#include "weft/autograd.hpp"

namespace weft::runtime {
namespace {

struct Habit {
  bool has_read = false;     // A pending loss, since this thread's last backward pass.
  bool reads_first = false;  // The first that it read before that pass was the one that it differentiated.
};

thread_local constinit Habit habit;

}  // namespace

void evaluate_with_gradients_if_loss(const Tensor& tensor) {
  const Value value = storage_value(*tensor.impl());
  if (!value || is_ready(value)) return;
  const Ref<autograd::History> history = tensor.impl()->history();
  // A read must not run an ordered call that it does not need.
  if (!history || history->is_leaf() || last_ordered_call()) return;
  if (history->was_differentiated) return evaluate_with_step_so_far(value);

  if (std::exchange(habit.has_read, true)) return;
  history->was_read_first = true;
  if (!habit.reads_first || !GradMode::is_enabled() || !trace::is_constant(shape_of(tensor))) return;
  autograd::Rehearsed rehearsed = rehearse(make_seeds("backward", {tensor}, {}, false).front(), uses_fragments());
  rehearsed.gradients.push_back(value);
  evaluate_with_error_codes(rehearsed.gradients, value.node().device, {.fleeting = rehearsed.saved});
}

bool finish_backward_if_rehearsed(const Tensor& loss, bool retain_graph) {
  const Ref<autograd::History> history = loss.impl()->history();
  if (!history) return false;
  if (std::exchange(habit.has_read, false)) habit.reads_first = history->was_read_first;
  history->was_differentiated.store(true, std::memory_order_relaxed);
  const Value value = storage_value(*loss.impl());
  // A loss that was rehearsed is ready, unless it has been written to since.
  return value && is_ready(value) && accumulate_rehearsed(*history, retain_graph);
}

}  // namespace weft::runtime
