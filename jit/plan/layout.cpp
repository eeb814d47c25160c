#include "jit/plan/layout.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "jit/plan/plan.hpp"
#include "jit/schedule/loop_order.hpp"
#include "jit/schedule/offset_allocator.hpp"
#include "kernels/memory.hpp"

namespace weft::jit {
namespace {

using kernels::ceil_div;
using Order = SmallVector<int32_t, 32>;  // Of a kernel's strands.

// More than any machine has, and far enough from overflow for sums and small multiples.
constexpr int64_t kMostBytes = int64_t{1} << 48;

int64_t checked(int64_t bytes) {
  if (bytes > kMostBytes) throw kernels::OutOfMemory(bytes, "");
  return bytes;
}

int64_t reserve(int64_t& top, int64_t bytes) {
  return std::exchange(top, checked(top + kernels::round_up(checked(bytes), kernels::kAlignment)));
}

class LayoutBuilder {
 public:
  LayoutBuilder(const Plan& plan, std::span<int64_t> symbols, Layout& layout)
      : plan_(plan), schedule_(*plan.schedule), symbols_(symbols), chooser_(schedule_, symbols), layout_(layout) {}

  void run(const Phase& phase) {
    layout_.launches.clear();
    layout_.strands.clear();
    layout_.tasks.clear();
    layout_.reductions.clear();
    layout_.offsets.assign(phase.place_count, 0);
    layout_.scratch_bytes = 0;
    layout_.threads = 1;
    const int64_t temporary_bytes = layout_.arena_bytes = place(phase.arena);
    for (size_t i = phase.first_launch; i < phase.end_launch; ++i) {
      arena_top_ = temporary_bytes;
      add_launch(schedule_.kernels[i], plan_.launches[i]);
      layout_.arena_bytes = std::max(layout_.arena_bytes, arena_top_);
    }
  }

 private:
  // Returns the bytes that the places need between them.
  int64_t place(const std::vector<Temporary>& temporaries) {
    OffsetAllocator allocator;
    for (const auto& [place, bytes, live] : temporaries)
      layout_.offsets[place] = checked(allocator.allocate(checked(value_at(bytes, symbols_)), live));
    return allocator.size();
  }

  void add_launch(const Kernel& kernel, const Launch& launch) {
    const size_t first_strand = layout_.strands.size();
    double cycles = 0;
    for (const Strand& strand : kernel.strands) {
      layout_.strands.push_back({.cuts = {}, .cycles = strand.is_cut_late() ? chooser_.cycles(strand) : strand.cycles});
      cycles += layout_.strands.back().cycles;
    }
    const KernelLoad load = chooser_.load_of(cycles);
    const std::span strands = std::span(layout_.strands).subspan(first_strand);
    int64_t tasks = 0;
    for (size_t i = 0; i < strands.size(); ++i) {
      strands[i].cuts = cut(kernel.strands[i], strands[i].cycles, load);
      tasks += strands[i].cuts.tasks;
      lay_out_scratch(launch.strands[i], strands[i]);
    }
    const auto threads = static_cast<int>(std::clamp<int64_t>(tasks, 1, load.threads));
    layout_.launches.push_back(
        {.first_strand = first_strand, .first_task = layout_.tasks.size(), .task_count = tasks, .threads = threads});
    layout_.threads = std::max(layout_.threads, threads);
    deal_tasks(strands, order_of(kernel, strands), threads);
  }

  // Ragged strands go largest first, so that the threads finish together.
  Order order_of(const Kernel& kernel, std::span<const StrandLayout> strands) const {
    Order order(strands.size());
    std::iota(order.begin(), order.end(), 0);
    const auto is_ragged = [&](const Strand& strand) { return chooser_.is_ragged(strand); };
    if (std::ranges::none_of(kernel.strands, is_ragged)) return order;
    std::ranges::sort(order, std::greater(), [&](int32_t strand) {
      return strands[strand].cycles / static_cast<double>(std::max<int64_t>(strands[strand].cuts.tasks, 1));
    });
    return order;
  }

  Cuts cut(const Strand& strand, double cycles, const KernelLoad& load) {
    if (!strand.is_cut_late()) {
      return {.units = strand.units.constant(),
              .block_units = strand.block_units.constant(),
              .columns = strand.columns.constant(),
              .block_columns = strand.block_columns.constant(),
              .tasks = strand.tasks};
    }
    const Cuts cuts = chooser_.cut(strand, cycles, load);
    symbols_[strand.block_symbol] = cuts.block_units;
    symbols_[strand.block_symbol + 1] = cuts.block_columns;
    return cuts;
  }

  // Threads start on equal runs of the list. Each strand's first task comes early, and its last late, so a thread
  // keeps to the same rows from one kernel to the next.
  void deal_tasks(std::span<const StrandLayout> strands, const Order& order, int threads) {
    for (int thread = 0; thread < threads; ++thread) {
      for (int32_t turn = 0; turn < std::ssize(order); ++turn) {
        const int32_t strand = order[turn];
        const int64_t tasks = strands[strand].cuts.tasks;
        const int64_t share = tasks > 1 ? thread : (thread + threads - (turn % threads)) % threads;
        for (int64_t task = ceil_div(share * tasks, threads); task < ceil_div((share + 1) * tasks, threads); ++task)
          layout_.tasks.push_back({.strand = strand, .index = static_cast<int32_t>(task)});
      }
    }
  }

  void lay_out_scratch(const StrandProgram& program, StrandLayout& result) {
    const Cuts& cuts = result.cuts;
    int64_t top = cuts.tasks > 0 ? place(program.scratch) : 0;
    result.first_reduction = layout_.reductions.size();
    for (const DeferredReduction& reduction : program.reductions) {
      const Instruction& instruction = reduction.instruction;
      const Partials partials{.op = instruction.op,
                              .dtype = instruction.dtype,
                              .count = checked(value_at(reduction.count, symbols_)),
                              .fields = reduction.fields};
      const int64_t stride = kernels::round_up(checked(partials.total_bytes()), kernels::kAlignment);
      layout_.offsets[reduction.partials] = reserve(top, partials.count * elementSize(partials.dtype));
      layout_.reductions.push_back({.partials = partials,
                                    .blocks_per_fold = blocks_per_fold(reduction, cuts),
                                    .totals_offset = reserve(arena_top_, stride * cuts.tasks),
                                    .totals_stride = stride});
    }
    result.product_scratch_bytes = cuts.tasks > 0 ? product_scratch(program, cuts) : 0;
    result.product_scratch_offset = reserve(top, result.product_scratch_bytes);
    layout_.scratch_bytes = std::max(layout_.scratch_bytes, top);
  }

  int64_t blocks_per_fold(const DeferredReduction& reduction, const Cuts& cuts) const {
    const Instruction& instruction = reduction.instruction;
    if (instruction.dtype != kFloat32 || instruction.op != ScalarOp::add || cuts.tasks == 0) return INT64_MAX;
    const Stage& stage = schedule_.stages[reduction.stage];
    Ints extents = chooser_.extents_of(stage);
    extents[0] = extents[0] / cuts.units * cuts.block_units;
    return std::max<int64_t>(1, kAccurateChain / std::max<int64_t>(1, chain_length(stage, instruction, extents)));
  }

  int64_t product_scratch(const StrandProgram& program, const Cuts& cuts) const {
    int64_t bytes = 0;
    for (const Call& call : program.calls) {
      const auto* const product = std::get_if<ProductCall>(&call);
      if (product == nullptr) continue;
      const kernels::Product largest = product->block(cuts.block_units, cuts.block_columns, symbols_);
      if (largest.m <= 0 || largest.n <= 0 || largest.k <= 0) continue;
      const kernels::Multiplier& multiplier = *product->multiplier;
      bytes = std::max(
          bytes, product->indirect ? window_scratch_bytes(multiplier, largest) : multiplier.scratch_bytes(largest));
    }
    return bytes;
  }

  const Plan& plan_;
  const Schedule& schedule_;
  std::span<int64_t> symbols_;
  BlockChooser chooser_;
  Layout& layout_;
  int64_t arena_top_ = 0;  // Of the launch that is being laid out.
};

}  // namespace

void lay_out(const Plan& plan, const Phase& phase, std::span<int64_t> symbols, Layout& layout) {
  LayoutBuilder(plan, symbols, layout).run(phase);
}

}  // namespace weft::jit
