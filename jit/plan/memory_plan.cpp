#include "jit/plan/memory_plan.hpp"

#include <algorithm>

#include "jit/schedule/footprint.hpp"

namespace weft::jit {
namespace {

// How the fusion group that first uses a buffer uses it.
struct FusionGroupUse {
  FusionGroupProgram* group = nullptr;
  bool is_local = true;  // Nothing else uses it, and each block has a part of its own.
  Temporary block{};
};

void sort_by_first_use(std::vector<Temporary>& temporaries) {
  std::ranges::stable_sort(temporaries, {}, [](const Temporary& temporary) { return temporary.live.first; });
}

// The bytes of `buffer` that one block touches, if each block touches only its own contiguous part.
std::optional<Size> block_bytes(const FusionGroup& group, bool is_tiled, const Kernel& kernel, const Operand& operand,
                                const Buffer& buffer, const SizeFacts& facts) {
  if (!operand.access.shifts.empty()) return std::nullopt;
  if (!group.may_cut_rows() && !group.may_cut_columns()) return buffer.bytes;
  const int64_t size = elementSize(operand.dtype);
  if (is_tiled) {
    const Shape matrix{group.units, group.columns};
    const Operand whole{.access = dense_access(matrix)};
    const bool is_whole = buffer.bytes == trace::numel(matrix) * size && touches_same_elements(operand, whole, 2);
    return is_whole ? std::optional(group.block_units * group.block_columns * size) : std::nullopt;
  }
  const std::optional<Footprint> footprint = footprint_of(kernel, operand, group.units, facts);
  const bool is_slab = footprint && footprint->step * group.units * size == buffer.bytes &&
                       facts.is_at_most(0, footprint->low) && facts.is_below(footprint->high, footprint->step);
  return is_slab ? std::optional(group.block_units * footprint->step * size) : std::nullopt;
}

class MemoryPlanner {
 public:
  MemoryPlanner(const Schedule& schedule, const SizeFacts& facts, int32_t input_count, Plan& plan)
      : schedule_(schedule),
        facts_(facts),
        plan_(plan),
        buffers_(assign_buffers(schedule, kFixedBases, input_count)),
        group_uses_(schedule.buffers.size()),
        owners_(schedule.buffers.size(), kNone) {}

  std::vector<Anchor> run() && {
    add_launches();
    count_invariant_launches();
    add_phases();
    if (schedule_.target.uses(Pass::in_place)) find_overwrites();
    std::vector<Anchor> starts;
    starts.reserve(schedule_.buffers.size());
    for (BufferId id = 0; id < std::ssize(schedule_.buffers); ++id)
      starts.push_back(owners_[id] == kNone ? allocate(id) : Anchor());
    for (BufferId id = 0; id < std::ssize(schedule_.buffers); ++id) {
      starts[id] = starts[owner_of(id)];
    }

    for (const Allocation& allocation : buffers_.allocations) {
      phase_of(allocation.live.first).allocations.push_back(allocation);
      if (!allocation.is_output) phase_of(allocation.live.last).releases.push_back(allocation.base);
    }
    for (Phase& phase : plan_.phases) sort_by_first_use(phase.arena);
    for (LaunchProgram& program : plan_.launches) {
      for (FusionGroupProgram& group : program.groups) sort_by_first_use(group.scratch);
    }
    plan_.output_count = buffers_.output_count;
    plan_.base_count = buffers_.base_count;
    plan_.symbol_count = static_cast<int32_t>(schedule_.symbols.size()) + schedule_.block_symbols;
    return starts;
  }

 private:
  void add_launches() {
    plan_.launches.reserve(schedule_.launches.size());
    for (const Launch& launch : schedule_.launches) {
      LaunchProgram& program = plan_.launches.emplace_back();
      program.groups.resize(launch.groups.size());
      for (size_t i = 0; i < launch.groups.size(); ++i) note_uses(launch.groups[i], program.groups[i]);
    }
  }

  void note_uses(const FusionGroup& group, FusionGroupProgram& program) {
    const bool is_tiled = schedule_.kernels[group.kernels.front()].is_tiled;
    for (int32_t position = 0; position < std::ssize(group.kernels); ++position) {
      const Kernel& kernel = schedule_.kernels[group.kernels[position]];
      for (const Operand& operand : kernel.operands) {
        if (operand.buffer == kNone) continue;
        const Buffer& buffer = schedule_.buffers[operand.buffer];
        FusionGroupUse& use = group_uses_[operand.buffer];
        if (use.group == nullptr) use = {.group = &program, .block = {.live = {.first = position}}};
        use.is_local = use.is_local && use.group == &program && buffer.kind == BufferKind::temporary;
        if (!use.is_local) continue;
        const std::optional<Size> bytes = block_bytes(group, is_tiled, kernel, operand, buffer, facts_);
        use.is_local = bytes.has_value();
        use.block.bytes = bytes.value_or(0);
        use.block.live.last = position;
      }
    }
  }

  void count_invariant_launches() {
    const auto is_invariant = [&](const FusionGroup& group) {
      return std::ranges::all_of(group.kernels, [&](KernelId id) {
        const Kernel& kernel = schedule_.kernels[id];
        return kernel.kind == KernelKind::pack && schedule_.buffers[kernel.operands.back().buffer].is_invariant;
      });
    };
    for (const Launch& launch : schedule_.launches) {
      if (!std::ranges::all_of(launch.groups, is_invariant)) break;
      ++plan_.invariant_launches;
    }
  }

  // A phase begins after each launch that computes a size, unless that is the last. The launches that write over inputs
  // compute no size, so they are all in the last phase.
  void add_phases() {
    std::vector<SymbolRead>& reads = buffers_.symbol_reads;
    std::ranges::stable_sort(reads, {}, &SymbolRead::launch);
    plan_.phases.emplace_back();
    for (SymbolRead& read : reads) {
      if (const auto launch = static_cast<size_t>(read.launch); launch > plan_.phases.back().first_launch) {
        if (launch == plan_.launches.size()) break;
        plan_.phases.back().end_launch = launch;
        plan_.phases.emplace_back().first_launch = launch;
      }
      if (read.base == kNone) read.base = kScalarBase;
      plan_.phases.back().symbol_reads.push_back(read);
    }
    plan_.phases.back().end_launch = plan_.launches.size();
  }

  // A loop writes its result over a temporary that it is the last to read, element by element, as a running sum does.
  void find_overwrites() {
    std::vector<int32_t> writes(schedule_.buffers.size());
    std::vector<int32_t> last_reads(schedule_.buffers.size());  // In the buffer's last launch.
    for_each_kernel([&](const Kernel& kernel, int32_t launch) {
      for (const Operand& operand : kernel.operands) {
        if (operand.buffer == kNone) continue;
        if (operand.writes()) ++writes[operand.buffer];
        if (launch == buffers_.uses[operand.buffer].live.last) ++last_reads[operand.buffer];
      }
    });
    for_each_kernel([&](const Kernel& kernel, int32_t launch) {
      for (auto write = kernel.operands.begin(); kernel.kind == KernelKind::loop && write != kernel.operands.end();
           ++write) {
        if (write->role != Role::write || writes[write->buffer] != 1 || !can_share(write->buffer)) continue;
        const BufferId read = buffer_to_overwrite(kernel, *write, launch, last_reads);
        if (read != kNone) overwrite(read, write->buffer, last_reads);
      }
    });
  }

  // Operands are in the order of the body, so those before `write` are read first. The oldest of them saves the most.
  BufferId buffer_to_overwrite(const Kernel& kernel, const Operand& write, int32_t launch,
                               const std::vector<int32_t>& last_reads) {
    const auto birth = [&](BufferId id) { return id == kNone ? INT32_MAX : buffers_.uses[owner_of(id)].live.first; };
    BufferId oldest = kNone;
    for (const Operand& read : std::span(kernel.operands.data(), &write)) {
      if (read.role != Role::read || schedule_.buffers[read.buffer].kind != BufferKind::temporary) continue;
      const bool dies_here = last_reads[read.buffer] == 1 && last_launch_of(read.buffer) == launch;
      const bool matches = read.dtype == write.dtype && touches_same_elements(read, write, rank(kernel.extents)) &&
                           schedule_.buffers[read.buffer].bytes == schedule_.buffers[write.buffer].bytes;
      if (dies_here && matches && can_share(read.buffer) && birth(read.buffer) < birth(oldest)) oldest = read.buffer;
    }
    return oldest;
  }

  void overwrite(BufferId read, BufferId written, std::vector<int32_t>& last_reads) {
    const BufferId first = owner_of(read);
    last_reads[read] = 0;
    if (schedule_.buffers[written].kind == BufferKind::output) {
      owners_[first] = written;
    } else {
      owners_[written] = first;
      buffers_.uses[first].live.last = last_launch_of(written);
    }
  }

  BufferId owner_of(BufferId id) const { return owners_[id] == kNone ? id : owner_of(owners_[id]); }

  template <class Visit>
  void for_each_kernel(const Visit& visit) const {
    for (int32_t launch = 0; launch < std::ssize(schedule_.launches); ++launch) {
      for (const FusionGroup& group : schedule_.launches[launch].groups) {
        for (const KernelId id : group.kernels) visit(schedule_.kernels[id], launch);
      }
    }
  }

  int32_t last_launch_of(BufferId id) const { return buffers_.uses[id].live.last; }

  // Whether it is in the arena, or is a new output, and is used within one phase.
  bool can_share(BufferId id) {
    const Buffer& buffer = schedule_.buffers[id];
    const LiveRange& live = buffers_.uses[id].live;
    const bool is_new_output =
        buffer.kind == BufferKind::output && buffers_.allocations[buffer.index].reused_input == kNone;
    return (buffer.kind == BufferKind::temporary || is_new_output) && !buffer.is_invariant &&
           !group_uses_[id].is_local && &phase_of(live.first) == &phase_of(live.last);
  }

  Phase& phase_of(int32_t launch) {
    return std::ranges::upper_bound(plan_.phases, static_cast<size_t>(launch), {}, &Phase::first_launch)[-1];
  }

  Anchor allocate(BufferId id) {
    const Buffer& buffer = schedule_.buffers[id];
    const BufferUse& use = buffers_.uses[id];
    if (buffer.kind == BufferKind::scalars) return {.base = kScalarBase};
    if (use.base != kNone) return {.base = use.base};
    if (!use.is_used()) return {};

    Phase& phase = phase_of(use.live.first);
    if (buffer.kind == BufferKind::size) {
      phase.size_writes.push_back({.element = plan_.size_count++, .value = buffer.value});
      return {.base = kSizeBase, .offset = phase.size_writes.back().element * elementSize(kInt64)};
    }
    if (&phase != &phase_of(use.live.last)) return {.base = buffers_.add_allocation(buffer.bytes, use.live).base};
    const SlotId slot = phase.slot_count++;
    if (const auto& [group, is_local, block] = group_uses_[id]; is_local) {
      group->scratch.push_back({.slot = slot, .bytes = block.bytes, .live = block.live});
      return {.base = kScratchBase, .slot = slot};
    }
    phase.arena.push_back({.slot = slot, .bytes = buffer.bytes, .live = use.live});
    return {.base = kArenaBase, .slot = slot};
  }

  const Schedule& schedule_;
  const SizeFacts& facts_;
  Plan& plan_;
  BufferAssignment buffers_;
  std::vector<FusionGroupUse> group_uses_;  // By buffer, as is the next.
  std::vector<BufferId> owners_;            // The buffer whose memory it shares, if any.
};

}  // namespace

std::vector<Anchor> plan_memory(const Schedule& schedule, const SizeFacts& facts, int32_t input_count, Plan& plan) {
  return MemoryPlanner(schedule, facts, input_count, plan).run();
}

}  // namespace weft::jit
