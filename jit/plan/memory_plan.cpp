#include "jit/plan/memory_plan.hpp"

#include <algorithm>
#include <map>

#include "jit/schedule/reach.hpp"

namespace weft::jit {
namespace {

struct Lifetime {
  PlaceId place = kAtBase;
  Size bytes = 0;
  int32_t first = 0;
  int32_t last = 0;
};

std::vector<MemoryEvent> events_of(std::vector<Lifetime> lifetimes) {
  std::ranges::stable_sort(lifetimes, {}, &Lifetime::first);
  std::vector<MemoryEvent> events;
  events.reserve(2 * lifetimes.size());
  std::multimap<int32_t, const Lifetime*> live;
  for (const Lifetime& next : lifetimes) {
    for (; !live.empty() && live.begin()->first < next.first; live.erase(live.begin()))
      events.push_back({.bytes = live.begin()->second->bytes, .place = live.begin()->second->place, .releases = true});
    events.push_back({.bytes = next.bytes, .place = next.place});
    live.emplace(next.last, &next);
  }
  return events;
}

struct Usage {
  StrandProgram* strand = nullptr;  // Of its first use.
  bool is_local = true;             // To one block of that strand.
  int32_t last_write = kNone;       // A kernel.
  Lifetime in_kernels{};
  Lifetime in_stages{};
};

// The bytes of `buffer` that one block touches, if those are its own slab of it.
std::optional<Size> block_bytes(const Strand& strand, bool is_tiled, const Stage& stage, const Operand& operand,
                                const Buffer& buffer, const SizeFacts& facts) {
  if (!operand.access.shifts.empty()) return std::nullopt;
  if (!strand.may_cut_rows() && !strand.may_cut_columns()) return buffer.bytes;
  const int64_t size = elementSize(operand.dtype);
  if (is_tiled) {
    const Shape matrix{strand.units, strand.columns};
    const Operand whole{.access = dense_access(matrix)};
    const bool is_whole = buffer.bytes == trace::numel(matrix) * size && touches_same_elements(operand, whole, 2);
    return is_whole ? std::optional(strand.block_units * strand.block_columns * size) : std::nullopt;
  }
  const std::optional<Reach> reach = reach_of(stage, operand, strand.units, facts);
  const bool is_slab = reach && reach->step * strand.units * size == buffer.bytes && facts.is_at_most(0, reach->low) &&
                       facts.is_below(reach->high, reach->step);
  return is_slab ? std::optional(strand.block_units * reach->step * size) : std::nullopt;
}

class MemoryPlanner {
 public:
  MemoryPlanner(const Schedule& schedule, const SizeFacts& facts, int32_t input_count, Plan& plan)
      : schedule_(schedule),
        facts_(facts),
        first_output_base_(kFixedBases + input_count),
        plan_(plan),
        usage_(schedule.buffers.size()) {}

  std::vector<Anchor> run() && {
    find_usage();
    find_invariant_launches();
    find_phases();
    plan_.output_count = static_cast<int32_t>(std::ranges::count(schedule_.buffers, BufferKind::output, &Buffer::kind));
    plan_.base_count = first_output_base_ + plan_.output_count;
    in_arena_.resize(plan_.phases.size());
    for (const Reuse& reuse : schedule_.reuses) reused_input_[reuse.output] = schedule_.buffers[reuse.input].index;

    std::vector<Anchor> starts;
    starts.reserve(usage_.size());
    for (BufferId id = 0; id < std::ssize(usage_); ++id) starts.push_back(settle(id));
    for (size_t i = 0; i < in_arena_.size(); ++i) plan_.phases[i].arena = events_of(std::move(in_arena_[i]));
    for (auto& [strand, lifetimes] : in_scratch_) strand->scratch = events_of(std::move(lifetimes));
    add_symbol_reads(starts);
    return starts;
  }

 private:
  void find_usage() {
    plan_.launches.resize(schedule_.kernels.size());
    for (int32_t kernel = 0; kernel < std::ssize(schedule_.kernels); ++kernel) {
      const std::vector<Strand>& strands = schedule_.kernels[kernel].strands;
      Launch& launch = plan_.launches[kernel];
      launch.strands.resize(strands.size());
      for (size_t i = 0; i < strands.size(); ++i) note_uses(kernel, strands[i], launch.strands[i]);
    }
  }

  void note_uses(int32_t kernel, const Strand& strand, StrandProgram& program) {
    const bool is_tiled = schedule_.stages[strand.stages.front()].is_tiled;
    for (int32_t position = 0; position < std::ssize(strand.stages); ++position) {
      const Stage& stage = schedule_.stages[strand.stages[position]];
      for (const Operand& operand : stage.operands) {
        if (operand.buffer == kNone) continue;
        const Buffer& buffer = schedule_.buffers[operand.buffer];
        Usage& used = usage_[operand.buffer];
        if (used.strand == nullptr)
          used = {.strand = &program, .in_kernels = {.first = kernel}, .in_stages = {.first = position}};
        used.in_kernels.last = kernel;
        used.in_stages.last = position;
        if (operand.writes()) used.last_write = kernel;
        used.is_local = used.is_local && used.strand == &program && buffer.kind == BufferKind::temporary;
        if (!used.is_local) continue;
        const std::optional<Size> bytes = block_bytes(strand, is_tiled, stage, operand, buffer, facts_);
        used.is_local = bytes.has_value();
        used.in_stages.bytes = bytes.value_or(0);
      }
    }
  }

  // What they write must last from one iteration of a loop to the next.
  void find_invariant_launches() {
    const auto is_invariant = [&](const Strand& strand) {
      return std::ranges::all_of(strand.stages, [&](StageId id) {
        const Stage& stage = schedule_.stages[id];
        return stage.kind == StageKind::pack && schedule_.buffers[stage.operands.back().buffer].is_invariant;
      });
    };
    for (const Kernel& kernel : schedule_.kernels) {
      if (!std::ranges::all_of(kernel.strands, is_invariant)) break;
      ++plan_.invariant_launches;
    }
    for (size_t id = 0; id < usage_.size(); ++id) {
      if (schedule_.buffers[id].is_invariant)
        usage_[id].in_kernels.last = static_cast<int32_t>(plan_.launches.size()) - 1;
    }
  }

  // The kernels that write over inputs compute no size, so they are all in the last phase.
  void find_phases() {
    std::vector<bool> finishes_source(plan_.launches.size());
    for (size_t id = 0; id < usage_.size(); ++id) {
      if (schedule_.buffers[id].is_source) finishes_source.at(usage_[id].last_write) = true;
    }
    plan_.phases.emplace_back();
    for (size_t kernel = 0; kernel < plan_.launches.size(); ++kernel) {
      if (kernel > 0 && finishes_source[kernel - 1]) plan_.phases.emplace_back().first_launch = kernel;
      plan_.phases.back().end_launch = kernel + 1;
      phase_of_.push_back(plan_.phases.size() - 1);
    }
  }

  Anchor settle(BufferId id) {
    const Buffer& buffer = schedule_.buffers[id];
    const Usage& used = usage_[id];
    Phase& phase = used.strand == nullptr ? plan_.phases.back() : plan_.phases[phase_of_[used.in_kernels.first]];
    switch (buffer.kind) {
      case BufferKind::scalars: return {.base = kScalarBase};
      case BufferKind::input: return {.base = kFixedBases + buffer.index};
      case BufferKind::size:
        if (used.strand == nullptr) return {};
        phase.size_writes.push_back({.element = plan_.size_count++, .value = buffer.value});
        return {.base = kSizeBase, .offset = phase.size_writes.back().element * elementSize(kInt64)};
      case BufferKind::output: {
        const auto reuse = reused_input_.find(id);
        phase.allocations.push_back({.base = first_output_base_ + buffer.index,
                                     .bytes = buffer.bytes,
                                     .reused_input = reuse == reused_input_.end() ? kNone : reuse->second});
        return {.base = phase.allocations.back().base};
      }
      case BufferKind::temporary: break;
    }
    return used.strand == nullptr ? Anchor() : settle_temporary(buffer, used, phase);
  }

  Anchor settle_temporary(const Buffer& buffer, const Usage& used, Phase& phase) {
    const size_t last_phase = phase_of_[used.in_kernels.last];
    if (last_phase != phase_of_[used.in_kernels.first]) {
      phase.allocations.push_back({.base = plan_.base_count, .bytes = buffer.bytes});
      plan_.phases[last_phase].releases.push_back(plan_.base_count);
      return {.base = plan_.base_count++};
    }
    Lifetime& lifetime = used.is_local ? in_scratch_[used.strand].emplace_back(used.in_stages)
                                       : in_arena_[last_phase].emplace_back(used.in_kernels);
    lifetime.place = phase.place_count++;
    if (!used.is_local) lifetime.bytes = buffer.bytes;
    return {.base = used.is_local ? kScratchBase : kArenaBase, .place = lifetime.place};
  }

  void add_symbol_reads(const std::vector<Anchor>& starts) {
    plan_.symbol_count = static_cast<int32_t>(schedule_.symbols.size()) + schedule_.block_symbols;
    for (int32_t symbol = 0; symbol < std::ssize(schedule_.symbols); ++symbol) {
      const SymbolSource& source = schedule_.symbols[symbol];
      const bool is_computed = schedule_.buffers[source.buffer].is_source;
      const size_t phase = is_computed ? phase_of_[usage_[source.buffer].last_write] + 1 : 0;
      if (phase == plan_.phases.size()) continue;
      plan_.phases[phase].symbol_reads.push_back(
          {.symbol = symbol, .base = starts[source.buffer].base, .element = source.element});
    }
  }

  const Schedule& schedule_;
  const SizeFacts& facts_;
  int32_t first_output_base_;
  Plan& plan_;
  std::vector<Usage> usage_;      // By buffer.
  std::vector<size_t> phase_of_;  // By kernel.
  std::map<BufferId, int32_t> reused_input_;
  std::vector<std::vector<Lifetime>> in_arena_;  // By phase.
  std::map<StrandProgram*, std::vector<Lifetime>> in_scratch_;
};

}  // namespace

std::vector<Anchor> plan_memory(const Schedule& schedule, const SizeFacts& facts, int32_t input_count, Plan& plan) {
  return MemoryPlanner(schedule, facts, input_count, plan).run();
}

}  // namespace weft::jit
