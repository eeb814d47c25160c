#include "jit/plan/separate_slots.hpp"

#include "kernels/memory.hpp"

namespace weft::jit {
namespace {

// Adds an allocation to `owned`, and returns its offset from `base`.
int64_t allocate_slot(std::vector<trace::Data>& owned, int64_t base, int64_t bytes) {
  return address_of(owned.emplace_back(kernels::allocate(bytes)).get()) - base;
}

}  // namespace

std::vector<trace::Data> separate_arena(const Phase& phase, int64_t arena, std::span<const int64_t> symbols,
                                        Layout& layout) {
  std::vector<trace::Data> owned;
  for (const auto& [slot, bytes, live] : phase.arena)
    layout.offsets[slot] = allocate_slot(owned, arena, value_at(bytes, symbols));
  for (size_t i = 0; i < layout.groups.size(); ++i) {
    const size_t end = i + 1 < layout.groups.size() ? layout.groups[i + 1].first_reduction : layout.reductions.size();
    for (size_t reduction = layout.groups[i].first_reduction; reduction < end; ++reduction) {
      ReductionLayout& own = layout.reductions[reduction];
      own.totals_stride = own.partials.total_bytes();
      own.totals_offset = allocate_slot(owned, arena, own.totals_stride * layout.groups[i].cuts.tasks);
    }
  }
  return owned;
}

void run_task_separately(const Bindings& bindings, const FusionGroupProgram& group, const FusionGroupLayout& layout,
                         int64_t task, std::byte* scratch) {
  std::vector<trace::Data> owned;
  const int64_t base = address_of(scratch);
  Layout separated = bindings.layout;
  for (const auto& [slot, bytes, live] : group.scratch)
    separated.offsets[slot] = allocate_slot(owned, base, value_at(bytes, bindings.symbols));
  for (size_t i = 0; i < group.reductions.size(); ++i) {
    const Partials& partials = separated.reductions[layout.first_reduction + i].partials;
    separated.offsets[group.reductions[i].partials] =
        allocate_slot(owned, base, partials.count * elementSize(partials.dtype));
  }
  FusionGroupLayout own = layout;
  own.kernel_scratch_offset = allocate_slot(owned, base, layout.kernel_scratch_bytes);
  run_task({.options = bindings.options,
            .layout = separated,
            .bases = bindings.bases,
            .symbols = bindings.symbols,
            .journal = bindings.journal,
            .kept_weights = bindings.kept_weights},
           group, own, task, scratch);
}

}  // namespace weft::jit
