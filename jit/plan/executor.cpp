#include "jit/plan/executor.hpp"

#include "jit/counters.hpp"
#include "jit/plan/separate_places.hpp"
#include "jit/plan/worker.hpp"
#include "kernels/memory.hpp"
#include "kernels/threads.hpp"

namespace weft::jit {
namespace {

// A phase allocates everything before it writes anything, and only the last writes over inputs.
class Run {
 public:
  Run(const Plan& plan, std::span<const Data> inputs, std::span<const uint64_t> scalars, std::vector<Data>& allocations)
      : plan_(plan),
        inputs_(inputs),
        scalars_(scalars),
        allocations_(allocations),
        first_allocated_base_(kFixedBases + inputs.size()),
        bases_(plan.base_count),
        symbols_(plan.symbol_count),
        sizes_(plan.size_count) {
    bases_[kScalarBase] = address_of(scalars.data());
    bases_[kSizeBase] = address_of(sizes_.data());
    for (size_t i = 0; i < inputs.size(); ++i) bases_[kFixedBases + i] = address_of(inputs[i].get());
    allocations.assign(plan.base_count - first_allocated_base_, nullptr);
  }

  void run(const Phase& phase, const KernelLog* log) {
    read_sizes(phase);
    const Bindings bindings{.options = plan_.options,
                            .layout = layout_of(phase),
                            .bases = {bases_.data(), bases_.size()},
                            .symbols = symbols()};
    const Data memory = allocate(phase, bindings.layout);
    std::vector<Data> places;
    if (separates_places_) places = separate_arena(phase, bases_[kArenaBase], symbols(), late_layout_);

    for (size_t i = phase.first_launch; i < phase.end_launch; ++i) {
      const Clock::time_point start = log != nullptr ? Clock::now() : Clock::time_point();
      launch(plan_.launches[i], bindings.layout.launches[i - phase.first_launch], bindings);
      if (log != nullptr) [[unlikely]]
        add_to_log(*log, static_cast<int32_t>(i), start);
    }
    for (const int32_t base : phase.releases) allocations_[base - first_allocated_base_] = nullptr;
  }

 private:
  std::span<const int64_t> symbols() const { return {symbols_.data(), symbols_.size()}; }
  int64_t int64_at(size_t base, int64_t element) const {
    return reinterpret_cast<const int64_t*>(pointer_to(bases_[base]))[element];
  }

  void read_sizes(const Phase& phase) {
    for (const SymbolRead& read : phase.symbol_reads) symbols_[read.symbol] = int64_at(read.base, read.element);
    for (const SizeWrite& write : phase.size_writes) sizes_[write.element] = value_at(write.value, symbols());
  }

  // Separating the places changes the layout, so then this run has a copy.
  const Layout& layout_of(const Phase& phase) {
    if (!phase.layout) {
      lay_out(plan_, phase, {symbols_.data(), symbols_.size()}, late_layout_);
      return late_layout_;
    }
    if (!separates_places_) return *phase.layout;
    late_layout_ = *phase.layout;
    return late_layout_;
  }

  // Returns the arena, which each thread's scratch follows.
  Data allocate(const Phase& phase, const Layout& layout) {
    const auto argument_bytes = static_cast<int64_t>(plan_.most_ports * sizeof(PortArgument));
    worker_bytes_ = layout.scratch_bytes + kernels::round_up(argument_bytes, kernels::kAlignment);
    Data memory = kernels::allocate(layout.arena_bytes + (worker_bytes_ * layout.threads));
    bases_[kArenaBase] = address_of(memory.get());
    for (const Allocation& allocation : phase.allocations) {
      Data& data = allocations_[allocation.base - first_allocated_base_];
      const int32_t input = allocation.reused_input;
      data = input == kNone ? kernels::allocate(value_at(allocation.bytes, symbols())) : inputs_[input];
      bases_[allocation.base] = address_of(data.get());
    }
    for (const ShiftedBase& shifted : phase.shifted_bases) {
      const auto start = static_cast<int64_t>(scalars_[shifted.scalar]);
      bases_[shifted.base] = bases_[shifted.from] + (start * value_at(shifted.bytes_per_index, symbols()));
    }
    return memory;
  }

  void launch(const Launch& launch, const LaunchLayout& layout, const Bindings& bindings) const {
    const StrandLayout* const strands = bindings.layout.strands.data() + layout.first_strand;
    std::byte* const scratch = pointer_to(bases_[kArenaBase] + bindings.layout.arena_bytes);
    const auto run = [&](int64_t id, int thread) {
      const Task& task = bindings.layout.tasks[layout.first_task + id];
      (separates_places_ ? run_task_separately : run_task)(bindings, launch.strands[task.strand], strands[task.strand],
                                                           task.index, scratch + (thread * worker_bytes_));
    };
    if (layout.threads > 1) {
      kernels::parallel_for(layout.task_count, layout.threads, std::cref(run));
    } else {
      for (int64_t id = 0; id < layout.task_count; ++id) run(id, 0);
    }
    for (size_t i = 0; i < launch.strands.size(); ++i) {
      if (!launch.strands[i].reductions.empty()) finish_reductions(bindings, launch.strands[i], strands[i], scratch);
    }
  }

  void add_to_log(const KernelLog& log, int32_t kernel, Clock::time_point start) const {
    log.runs.push_back({.kernel = kernel,
                        .start = start,
                        .end = Clock::now(),
                        .work = log.meter.work(kernel, symbols()),
                        .bytes_in_use = kernels::bytes_in_use()});
  }

  const Plan& plan_;
  std::span<const Data> inputs_;
  std::span<const uint64_t> scalars_;
  std::vector<Data>& allocations_;  // By base, from the first output's on.
  size_t first_allocated_base_;
  SmallVector<int64_t, 32> bases_;
  SmallVector<int64_t, 16> symbols_;
  SmallVector<int64_t, 4> sizes_;
  Layout late_layout_;
  int64_t worker_bytes_ = 0;
  bool separates_places_ = kernels::has_checking_allocator();
};

}  // namespace

void execute(const Plan& plan, std::span<const Data> inputs, std::span<const uint64_t> scalars,
             std::vector<Data>& outputs, const KernelLog* log) {
  counters.kernels_launched.add(std::ssize(plan.launches));
  counters.kernels_interpreted.add(plan.interpreted_launches);
  counters.loops_run.add(plan.call_count);

  Run run(plan, inputs, scalars, outputs);
  for (const Phase& phase : plan.phases) run.run(phase, log);
  outputs.resize(plan.output_count);
}

}  // namespace weft::jit
