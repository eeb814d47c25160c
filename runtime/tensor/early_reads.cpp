#include "runtime/tensor/early_reads.hpp"

#include <utility>

#include "autograd/backward.hpp"
#include "runtime/evaluation/evaluate.hpp"
#include "runtime/evaluation/external_calls.hpp"
#include "runtime/tensor/memory_access.hpp"
#include "runtime/tensor/seeds.hpp"
#include "weft/autograd.hpp"

namespace weft::runtime {
namespace {

// What this thread did with its last losses. The addresses are only compared, and a wrong match costs only time.
struct Habit {
  const autograd::History* read = nullptr;  // And not yet differentiated.
  const autograd::History* differentiated = nullptr;
  bool reads_first = false;
};

thread_local constinit Habit habit;

}  // namespace

void evaluate_with_gradients_if_loss(const Tensor& tensor) {
  const Value value = storage_value(*tensor.impl());
  if (!value || is_settled(value)) return;
  const Ref<autograd::History> history = tensor.impl()->history();
  // A read must not run an ordered call that it does not need.
  if (!history || history->is_leaf() || last_ordered_call()) return;
  if (history.get() == std::exchange(habit.differentiated, nullptr)) return evaluate_with_step_so_far(value);

  if (std::exchange(habit.read, history.get()) != nullptr) habit.reads_first = false;
  if (!habit.reads_first || !GradMode::is_enabled() || !trace::is_constant(shape_of(tensor))) return;
  autograd::Rehearsed rehearsed = rehearse(make_seeds("backward", {tensor}, {}, false).front());
  rehearsed.gradients.push_back(value);
  evaluate_despite(rehearsed.gradients, rehearsed.saved);
}

bool finish_backward_if_rehearsed(const Tensor& loss, bool retain_graph) {
  const Ref<autograd::History> history = loss.impl()->history();
  if (!history) return false;
  if (const autograd::History* const read = std::exchange(habit.read, nullptr))
    habit.reads_first = read == history.get();
  const Value value = storage_value(*loss.impl());
  const bool is_pending = value && !is_settled(value);
  habit.differentiated = is_pending ? history.get() : nullptr;
  // A loss that was rehearsed is ready, unless it has been written to since.
  return value && is_ready(value) && accumulate_rehearsed(*history, retain_graph);
}

}  // namespace weft::runtime
