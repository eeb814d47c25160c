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
using Order = SmallVector<int32_t, 32>;  // Of a launch's fusion groups.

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
    layout_.groups.clear();
    layout_.tasks.clear();
    layout_.reductions.clear();
    layout_.offsets.assign(phase.slot_count, 0);
    layout_.scratch_bytes = 0;
    layout_.threads = 1;
    const int64_t temporary_bytes = layout_.arena_bytes = assign_offsets(phase.arena);
    for (size_t i = phase.first_launch; i < phase.end_launch; ++i) {
      arena_top_ = temporary_bytes;
      add_launch(schedule_.launches[i], plan_.launches[i]);
      layout_.arena_bytes = std::max(layout_.arena_bytes, arena_top_);
    }
  }

 private:
  // Sets the offsets of the temporaries, and returns the bytes that they need in all.
  int64_t assign_offsets(const std::vector<Temporary>& temporaries) {
    OffsetAllocator allocator;
    for (const auto& [slot, bytes, live] : temporaries)
      layout_.offsets[slot] = checked(allocator.allocate(checked(value_at(bytes, symbols_)), live));
    const MemoryTuning& tuning = schedule_.target.memory;
    if (!symbols_.empty() || allocator.size() < tuning.fewest_bytes_placed_by_size ||
        temporaries.size() > tuning.most_placed_by_size)
      return allocator.size();
    std::vector<ArenaBuffer> buffers;
    buffers.reserve(temporaries.size());
    for (const Temporary& each : temporaries) buffers.push_back({.bytes = each.bytes.constant(), .live = each.live});
    const int64_t size = place_by_size(buffers);
    if (size >= allocator.size()) return allocator.size();
    for (size_t i = 0; i < buffers.size(); ++i) layout_.offsets[temporaries[i].slot] = buffers[i].offset;
    return size;
  }

  void add_launch(const Launch& launch, const LaunchProgram& program) {
    const size_t first_group = layout_.groups.size();
    double cycles = 0;
    for (const FusionGroup& group : launch.groups) {
      layout_.groups.push_back(
          {.cuts = {}, .cycles = group.is_cut_at_run_time() ? chooser_.cycles(group) : group.cycles});
      cycles += layout_.groups.back().cycles;
    }
    const LaunchCost cost = chooser_.cost_of(cycles);
    const std::span groups = std::span(layout_.groups).subspan(first_group);
    int64_t tasks = 0;
    for (size_t i = 0; i < groups.size(); ++i) {
      groups[i].cuts = cut(launch.groups[i], groups[i].cycles, cost);
      tasks += groups[i].cuts.tasks;
      lay_out_scratch(program.groups[i], groups[i]);
    }
    const auto threads = static_cast<int>(std::clamp<int64_t>(tasks, 1, cost.threads));
    layout_.launches.push_back({.first_group = first_group, .first_task = layout_.tasks.size(), .threads = threads});
    layout_.threads = std::max(layout_.threads, threads);
    deal_tasks(groups, order_of(launch, groups), threads);
    layout_.launches.back().task_count =
        std::ssize(layout_.tasks) - static_cast<int64_t>(layout_.launches.back().first_task);
  }

  // Ragged fusion groups go largest first, so that the threads finish together.
  Order order_of(const Launch& launch, std::span<const FusionGroupLayout> groups) const {
    Order order(groups.size());
    std::iota(order.begin(), order.end(), 0);
    const auto is_ragged = [&](const FusionGroup& group) { return chooser_.is_ragged(group); };
    if (std::ranges::none_of(launch.groups, is_ragged)) return order;
    std::ranges::sort(order, std::greater(), [&](int32_t group) {
      return groups[group].cycles / static_cast<double>(std::max<int64_t>(groups[group].cuts.tasks, 1));
    });
    return order;
  }

  Cuts cut(const FusionGroup& group, double cycles, const LaunchCost& cost) {
    if (!group.is_cut_at_run_time()) {
      return {.units = group.units.constant(),
              .block_units = group.block_units.constant(),
              .columns = group.columns.constant(),
              .block_columns = group.block_columns.constant(),
              .tasks = group.tasks};
    }
    const Cuts cuts = chooser_.cut(group, cycles, cost);
    symbols_[group.block_symbol] = cuts.block_units;
    symbols_[group.block_symbol + 1] = cuts.block_columns;
    return cuts;
  }

  // Thread t gets the t-th part of every fusion group, so it works on the same rows from one launch to the next, and
  // finds them in its cache. Each thread starts on an equal share of the task list, so a shorter share is padded.
  // Otherwise the shares would drift, and one thread might start with two long tasks.
  void deal_tasks(std::span<const FusionGroupLayout> groups, const Order& order, int threads) {
    const auto for_each_task = [&](int thread, const auto& visit) {
      for (int32_t turn = 0; turn < std::ssize(order); ++turn) {
        const int32_t group = order[turn];
        const int64_t tasks = groups[group].cuts.tasks;
        const int64_t share = tasks > 1 ? thread : (thread + threads - (turn % threads)) % threads;
        for (int64_t task = ceil_div(share * tasks, threads); task < ceil_div((share + 1) * tasks, threads); ++task)
          visit(Task{.group = group, .index = static_cast<int32_t>(task)});
      }
    };
    size_t longest = 0;
    for (int thread = 0; thread < threads && threads > 1; ++thread) {
      size_t count = 0;
      for_each_task(thread, [&](const Task& /*task*/) { longest = std::max(longest, ++count); });
    }
    for (int thread = 0; thread < threads; ++thread) {
      const size_t end = layout_.tasks.size() + longest;
      for_each_task(thread, [&](const Task& task) { layout_.tasks.push_back(task); });
      if (layout_.tasks.size() < end) layout_.tasks.resize(end, {.group = kNone});
    }
  }

  void lay_out_scratch(const FusionGroupProgram& program, FusionGroupLayout& result) {
    const Cuts& cuts = result.cuts;
    int64_t top = cuts.tasks > 0 ? assign_offsets(program.scratch) : 0;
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
    for (const PrivatizedSum& sum : program.sums)
      layout_.offsets[sum.copies] =
          reserve(arena_top_, checked(value_at(sum.bytes, symbols_)) * std::max<int64_t>(cuts.tasks - 1, 0));
    result.kernel_scratch_bytes = cuts.tasks > 0 ? kernel_scratch(program, cuts) : 0;
    result.kernel_scratch_offset = reserve(top, result.kernel_scratch_bytes);
    layout_.scratch_bytes = std::max(layout_.scratch_bytes, top);
  }

  int64_t blocks_per_fold(const DeferredReduction& reduction, const Cuts& cuts) const {
    const Instruction& instruction = reduction.instruction;
    if (instruction.dtype != kFloat32 || instruction.op != ScalarOp::add || cuts.tasks == 0) return INT64_MAX;
    const Kernel& kernel = schedule_.kernels[reduction.kernel];
    Ints extents = chooser_.extents_of(kernel);
    extents[0] = extents[0] / cuts.units * cuts.block_units;
    return std::max<int64_t>(1, kAccurateChain / std::max<int64_t>(1, chain_length(kernel, instruction, extents)));
  }

  int64_t kernel_scratch(const FusionGroupProgram& program, const Cuts& cuts) const {
    int64_t bytes = 0;
    for (const Call& call : program.calls) {
      if (const auto* const library = std::get_if<LibraryCall>(&call))
        bytes = std::max(bytes, library->library->scratch_bytes(symbols_));
      const auto* const matmul = std::get_if<MatmulCall>(&call);
      if (matmul == nullptr) continue;
      const kernels::Matmul largest = matmul->block(cuts.block_units, cuts.block_columns, symbols_);
      if (largest.m <= 0 || largest.n <= 0 || largest.k <= 0) continue;
      const kernels::Multiplier& multiplier = *matmul->multiplier;
      bytes = std::max(bytes, matmul->indirect ? matmul->indirect_at(symbols_).scratch_bytes(largest)
                                               : multiplier.scratch_bytes(largest));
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
