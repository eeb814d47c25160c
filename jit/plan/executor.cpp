#include "jit/plan/executor.hpp"

#include "jit/counters.hpp"
#include "jit/plan/separate_slots.hpp"
#include "kernels/memory.hpp"
#include "kernels/threads.hpp"

namespace weft::jit {

// NOLINTNEXTLINE(*-member-init): an arena needs no clearing.
PlanRun::PlanRun(const Plan& plan, std::span<const uint64_t> scalars, std::span<const Data> kept_weights)
    : plan_(plan),
      scalars_(scalars),
      kept_weights_(kept_weights),
      bases_(plan.base_count),
      symbols_(plan.symbol_count),
      sizes_(plan.size_count),
      separates_slots_(kernels::has_checking_allocator()) {
  bases_[kScalarBase] = address_of(scalars.data());
  bases_[kSizeBase] = address_of(sizes_.data());
}

void PlanRun::prepare(const Phase& phase) {
  for (const SymbolRead& read : phase.symbol_reads)
    symbols_[read.symbol] = reinterpret_cast<const int64_t*>(pointer_to(bases_[read.base]))[read.element];
  for (const SizeWrite& write : phase.size_writes) sizes_[write.element] = value_at(write.value, symbols());

  // Separating the slots changes the layout, so this run then needs its own copy.
  layout_ = phase.layout && !separates_slots_ ? &*phase.layout : &own_layout_;
  if (!phase.layout) {
    lay_out(plan_, phase, {symbols_.data(), symbols_.size()}, own_layout_);
  } else if (separates_slots_) {
    own_layout_ = *phase.layout;
  }

  const auto argument_bytes = static_cast<int64_t>(plan_.most_ports * sizeof(PortArgument));
  worker_bytes_ = layout_->scratch_bytes + kernels::round_up(argument_bytes, kernels::kAlignment);
  const int64_t bytes = layout_->arena_bytes + (worker_bytes_ * layout_->threads);
  if (!arena_ && !separates_slots_ && bytes <= std::ssize(small_arena_)) {
    bind(kArenaBase, small_arena_.data());
  } else if (!arena_ || bytes > arena_bytes_) {
    arena_ = nullptr;
    arena_ = kernels::allocate(bytes);
    arena_bytes_ = bytes;
    bind(kArenaBase, arena_.get());
  }
  if (separates_slots_) separate_slots_ = separate_arena(phase, bases_[kArenaBase], symbols(), own_layout_);
}

void PlanRun::launch(const Phase& phase, size_t first_launch, const LaunchLog* log) {
  for (const ShiftedBase& shifted : phase.shifted_bases) {
    const auto start = static_cast<int64_t>(scalars_[shifted.scalar]);
    bases_[shifted.base] = bases_[shifted.from] + (start * value_at(shifted.bytes_per_index, symbols()));
  }
  for (size_t i = first_launch; i < phase.end_launch; ++i) {
    const Clock::time_point start = log != nullptr ? Clock::now() : Clock::time_point();
    run_tasks(plan_.launches[i], layout_->launches[i - phase.first_launch]);
    if (log == nullptr) [[likely]]
      continue;
    const auto number = static_cast<int32_t>(i);
    log->runs.push_back({.launch = number,
                         .start = start,
                         .end = Clock::now(),
                         .work = log->meter.work(number, symbols()),
                         .bytes_in_use = kernels::bytes_in_use()});
  }
}

void PlanRun::release_arena() {
  arena_ = nullptr;
  separate_slots_.clear();
}

void PlanRun::run_tasks(const LaunchProgram& launch, const LaunchLayout& layout) {
  const Bindings bindings{.options = plan_.options,
                          .layout = *layout_,
                          .bases = {bases_.data(), bases_.size()},
                          .symbols = symbols(),
                          .journal = journal_,
                          .kept_weights = kept_weights_};
  const FusionGroupLayout* const groups = bindings.layout.groups.data() + layout.first_group;
  std::byte* const scratch = pointer_to(bases_[kArenaBase] + bindings.layout.arena_bytes);
  const auto run = [&](int64_t id, int thread) {
    const Task& task = bindings.layout.tasks[layout.first_task + id];
    if (task.group == kNone) return;
    (separates_slots_ ? run_task_separately : run_task)(bindings, launch.groups[task.group], groups[task.group],
                                                        task.index, scratch + (thread * worker_bytes_));
  };
  if (layout.threads > 1) {
    kernels::parallel_for(layout.task_count, layout.threads, std::cref(run));
  } else {
    for (int64_t id = 0; id < layout.task_count; ++id) run(id, 0);
  }
  for (size_t i = 0; i < launch.groups.size(); ++i) {
    if (!launch.groups[i].reductions.empty() || !launch.groups[i].sums.empty())
      finish_reductions(bindings, launch.groups[i], groups[i], scratch);
  }
}

// Whole updates of inputs come last, when nothing can fail. Partial ones may come earlier, and so have a journal.
void execute(const Plan& plan, std::span<const Data> inputs, std::span<const uint64_t> scalars,
             std::vector<Data>& outputs, const LaunchLog* log, std::span<const Data> kept_weights) {
  counters.kernels_launched.add(std::ssize(plan.launches));
  if (plan.options.isa == kernels::Isa::portable) counters.kernels_interpreted.add(std::ssize(plan.launches));
  counters.loops_run.add(plan.call_count);

  PlanRun run(plan, scalars, kept_weights);
  for (size_t i = 0; i < inputs.size(); ++i) run.bind(kFixedBases + i, inputs[i].get());
  // The outputs come first, and then the temporaries that outlive a phase.
  const size_t first_output = kFixedBases + inputs.size();
  outputs.clear();
  outputs.resize(plan.base_count - first_output);
  const auto run_phase = [&](const Phase& phase) {
    run.prepare(phase);
    for (const Allocation& allocation : phase.allocations) {
      Data& data = outputs[allocation.base - first_output];
      const int32_t input = allocation.reused_input;
      data = input == kNone ? kernels::allocate(value_at(allocation.bytes, run.symbols())) : inputs[input];
      run.bind(allocation.base, data.get());
    }
    run.launch(phase, phase.first_launch, log);
    for (const int32_t base : phase.releases) outputs[base - first_output] = nullptr;
    run.release_arena();
  };
  try {
    std::ranges::for_each(plan.phases, run_phase);
  } catch (...) {
    run.roll_back();
    throw;
  }
  outputs.resize(plan.output_count);
}

}  // namespace weft::jit
