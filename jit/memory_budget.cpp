#include "jit/memory_budget.hpp"

#include <algorithm>
#include <numeric>

#include "jit/schedule/buffer_assignment.hpp"

namespace weft::jit {
namespace {

std::vector<int64_t> symbol_hints(const Plan& plan, const Schedule& schedule) {
  std::vector<int64_t> hints(plan.symbol_count);
  std::ranges::transform(schedule.symbols, hints.begin(), &SymbolSource::hint);
  return hints;
}

// What a run allocates, at these sizes.
int64_t bytes_needed(const Plan& plan, std::vector<int64_t> symbols) {
  int64_t allocated = 0;
  int64_t peak = 0;
  for (const Phase& phase : plan.phases) {
    Layout own;
    if (!phase.layout) lay_out(plan, phase, symbols, own);
    const Layout& layout = phase.layout ? *phase.layout : own;
    for (const Allocation& allocation : phase.allocations)
      allocated += allocation.reused_input == kNone ? value_at(allocation.bytes, symbols) : 0;
    const auto argument_bytes = static_cast<int64_t>(plan.most_ports * sizeof(PortArgument)) + kernels::kAlignment;
    peak = std::max(peak, allocated + layout.arena_bytes + ((layout.scratch_bytes + argument_bytes) * layout.threads));
  }
  return peak;
}

std::vector<OverBudget::Buffer> buffers_at_peak(const Plan& plan, const Intermediates& intermediates) {
  const Schedule& schedule = *intermediates.schedule;
  const std::vector<int64_t> symbols = symbol_hints(plan, schedule);
  const std::vector<BufferUse> uses = assign_buffers(schedule, 0, 0).uses;
  // A temporary that lives within one launch mostly needs only scratch.
  const auto bytes_at = [&](BufferId id, int32_t launch) {
    const Buffer& buffer = schedule.buffers[id];
    const LiveRange& live = uses[id].live;
    const bool is_new_output =
        buffer.kind == BufferKind::output && std::ranges::count(schedule.reuses, id, &Reuse::output) == 0;
    const bool is_alive = is_new_output || (buffer.kind == BufferKind::temporary && live.first < live.last &&
                                            live.first <= launch && launch <= live.last);
    return is_alive && buffer.node != kNone ? value_at(buffer.bytes, symbols) : 0;
  };
  std::vector<int64_t> changes(schedule.launches.size() + 1);
  for (BufferId id = 0; id < std::ssize(uses); ++id) {
    if (schedule.buffers[id].kind != BufferKind::temporary || !uses[id].is_used()) continue;
    changes[uses[id].live.first] += bytes_at(id, uses[id].live.first);
    changes[uses[id].live.last + 1] -= bytes_at(id, uses[id].live.first);
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  const auto peak = static_cast<int32_t>(std::ranges::max_element(changes) - changes.begin());
  std::vector<OverBudget::Buffer> buffers;
  for (BufferId id = 0; id < std::ssize(uses); ++id) {
    if (const int64_t bytes = bytes_at(id, peak); bytes > 0)
      buffers.push_back({.node = intermediates.simplified[schedule.buffers[id].node].origin, .bytes = bytes});
  }
  return buffers;
}

// One segment recomputes all that is cheap, and more recompute matmuls too. Blocking small values is tried apart, since
// it blurs the boundaries between layers, where segments are best cut.
std::vector<MemoryTuning> ever_leaner(const MemoryTuning& usual) {
  std::vector<MemoryTuning> tunings{usual};
  for (const int64_t segments : {1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64}) {
    for (const bool blocks_small_values : {false, true})
      tunings.push_back(MemoryTuning::for_budget(segments, blocks_small_values));
  }
  return tunings;
}

}  // namespace

bool fits_budget(const CompiledTrace& compiled, std::span<const uint64_t> scalars) {
  const int64_t budget = memory_budget.load(std::memory_order_relaxed);
  if (budget == 0 || compiled.cuda) return true;
  const Plan& plan = compiled.plan;
  std::vector<int64_t> symbols =
      plan.schedule ? symbol_hints(plan, *plan.schedule) : std::vector<int64_t>(plan.symbol_count);
  for (const Phase& phase : plan.phases) {
    for (const SymbolRead& read : phase.symbol_reads) {
      if (read.base == kScalarBase) symbols[read.symbol] = static_cast<int64_t>(scalars[read.element]);
    }
  }
  return kernels::bytes_in_use() + bytes_needed(plan, std::move(symbols)) <= budget;
}

CompiledTrace compile_within_budget(const Options& options,
                                    const std::function<CompiledTrace(const Target&, Intermediates&)>& compile,
                                    Intermediates& intermediates) {
  Target target(options);
  const int64_t budget = memory_budget;
  if (budget == 0 || options.is_cuda()) return compile(target, intermediates);
  const int64_t in_use = kernels::bytes_in_use();
  int64_t least = INT64_MAX;
  std::vector<OverBudget::Buffer> buffers;
  for (const MemoryTuning& tuning : ever_leaner(target.memory)) {
    target.memory = tuning;
    CompiledTrace compiled = compile(target, intermediates);
    const int64_t needed = in_use + bytes_needed(compiled.plan, symbol_hints(compiled.plan, *intermediates.schedule));
    if (needed <= budget) return compiled;
    if (needed < least) buffers = buffers_at_peak(compiled.plan, intermediates);
    least = std::min(least, needed);
  }
  throw OverBudget(str("out of memory: the budget is ", budget, " bytes, but this work needs at least ", least,
                       " (WEFT_MEMORY_MB=", kernels::ceil_div(least, int64_t{1} << 20), "), of which ", in_use,
                       " are in use already"),
                   std::move(buffers));
}

}  // namespace weft::jit
