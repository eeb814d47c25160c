#include "jit/plan/separate_places.hpp"

#include <utility>

#include "kernels/memory.hpp"

namespace weft::jit {
namespace {

class Blocks {
 public:
  explicit Blocks(int64_t base) : base_(base) {}

  // Returns the new block's offset from the base.
  int64_t add(int64_t bytes) { return address_of(blocks_.emplace_back(kernels::allocate(bytes)).get()) - base_; }

  void add_places(const std::vector<Temporary>& temporaries, std::span<const int64_t> symbols, Layout& layout) {
    for (const Temporary& temporary : temporaries)
      layout.offsets[temporary.place] = add(value_at(temporary.bytes, symbols));
  }

  std::vector<trace::Data> release() && { return std::move(blocks_); }

 private:
  int64_t base_;
  std::vector<trace::Data> blocks_;
};

}  // namespace

std::vector<trace::Data> separate_arena(const Phase& phase, int64_t arena, std::span<const int64_t> symbols,
                                        Layout& layout) {
  Blocks blocks(arena);
  blocks.add_places(phase.arena, symbols, layout);
  for (size_t i = 0; i < layout.groups.size(); ++i) {
    const size_t end = i + 1 < layout.groups.size() ? layout.groups[i + 1].first_reduction : layout.reductions.size();
    for (size_t reduction = layout.groups[i].first_reduction; reduction < end; ++reduction) {
      ReductionLayout& own = layout.reductions[reduction];
      own.totals_stride = own.partials.total_bytes();
      own.totals_offset = blocks.add(own.totals_stride * layout.groups[i].cuts.tasks);
    }
  }
  return std::move(blocks).release();
}

void run_task_separately(const Bindings& bindings, const FusionGroupProgram& group, const FusionGroupLayout& layout,
                         int64_t task, std::byte* scratch) {
  Blocks blocks(address_of(scratch));
  Layout places = bindings.layout;
  blocks.add_places(group.scratch, bindings.symbols, places);
  for (size_t i = 0; i < group.reductions.size(); ++i) {
    const Partials& partials = places.reductions[layout.first_reduction + i].partials;
    places.offsets[group.reductions[i].partials] = blocks.add(partials.count * elementSize(partials.dtype));
  }
  FusionGroupLayout own = layout;
  own.matmul_scratch_offset = blocks.add(layout.matmul_scratch_bytes);
  run_task({.options = bindings.options, .layout = places, .bases = bindings.bases, .symbols = bindings.symbols}, group,
           own, task, scratch);
}

}  // namespace weft::jit
