#include "weft/execution.hpp"
#include "jit/counters.hpp"
#include "jit/memory_budget.hpp"
#include "jit/plan/packed_weights.hpp"
#include "kernels/cuda/event.hpp"
#include "kernels/memory.hpp"
#include "runtime/evaluation/plan_cache.hpp"
#include "runtime/evaluation/reads.hpp"
#include "runtime/settings/cause.hpp"
#include "runtime/settings/settings.hpp"
#include "runtime/tensor/memory_access.hpp"

namespace weft {

template <>
void eval(const std::vector<Tensor>& tensors) {
  const runtime::Cause cause("eval()");
  trace::SmallVector<trace::Value, 8> values;
  std::vector<trace::Value> checks;
  for (const Tensor& tensor : tensors) {
    if (!tensor.defined()) continue;
    runtime::Storage& storage = *tensor.impl()->storage();
    if (const std::scoped_lock lock(storage.lock); storage.value) values.push_back(storage.stored_form());
    tensor.impl()->append_checks(checks);
  }
  values.insert(values.end(), checks.begin(), checks.end());
  runtime::read_without_waiting(values);
}

int64_t memory_budget() {
  runtime::current_options();  // Reads the environment.
  return jit::memory_budget;
}

void set_memory_budget(int64_t bytes) {
  WEFT_CHECK(bytes >= 0, "set_memory_budget: the budget must not be negative, but it is ", bytes);
  if (bytes == memory_budget()) return;
  jit::memory_budget = bytes;
  jit::PackedForms::release_all();
  runtime::clear_plan_cache();
}

Stats stats() {
  const jit::Counters& counters = jit::counters;
  return {.ops_recorded = counters.ops_recorded.get(),
          .evaluations = counters.evaluations.get(),
          .plans_built = counters.plans_built.get(),
          .kernels_compiled = counters.kernels_compiled.get(),
          .kernels_launched = counters.kernels_launched.get(),
          .kernels_interpreted = counters.kernels_interpreted.get(),
          .loops_run = counters.loops_run.get(),
          .graphs_replayed = counters.graphs_replayed.get(),
          .syncs = kernels::cuda::sync_count(),
          .peak_bytes = kernels::peak_bytes(),
          .compile_seconds = static_cast<double>(counters.compile_nanoseconds.get()) * 1e-9};
}

void reset_stats() {
  jit::Counters& counters = jit::counters;
  for (jit::Counter* counter : {&counters.ops_recorded, &counters.evaluations, &counters.plans_built,
                                &counters.kernels_compiled, &counters.kernels_launched, &counters.kernels_interpreted,
                                &counters.loops_run, &counters.graphs_replayed, &counters.compile_nanoseconds}) {
    counter->reset();
  }
  kernels::cuda::reset_sync_count();
  kernels::reset_peak_bytes();
}

}  // namespace weft
