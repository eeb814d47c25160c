#include <bit>

#include "jit/cuda/jobs.hpp"
#include "jit/tuning/cuda.hpp"
#include "kernels/memory.hpp"

namespace weft::jit::cuda {
namespace {

using kernels::ceil_div;

// Upper bounds on the iterations over a loop's kept and reduced dims. A vector counts as one iteration.
struct Steps {
  int64_t results = 1;
  int64_t terms = 1;
};

// Uses enough threads to coalesce the loads, and more only while some would otherwise be idle.
int64_t threads_per_result(const Steps& steps, bool is_along_rows, int64_t threads) {
  const auto rounded_up = [](int64_t count) {
    return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::clamp<int64_t>(count, 1, kWarp))));
  };
  const int64_t largest = is_along_rows ? kThreads : kThreads / rounded_up(steps.results);
  int64_t group = is_along_rows ? rounded_up(steps.terms) : 1;
  while (group < largest && group < steps.terms && steps.results < threads / group) group *= 2;
  return group;
}

class FusionGroupWriter {
 public:
  FusionGroupWriter(TableWriter& table, const FusionGroupJob& group, int64_t most_blocks)
      : table_(table), group_(group), most_blocks_(most_blocks), is_chain_(group.loops.size() > 1) {}

  int64_t run() {
    const int64_t units = table_.sizes().most(group_.units);
    if (units == 0) return 0;
    if (is_chain_) choose_block_units(units);
    table_.add(std::ssize(group_.loops));
    table_.add(group_.units);
    table_.add(block_units_);
    int64_t blocks = 0;
    for (const LoopJob& loop : group_.loops) blocks = add_loop(loop);
    return is_chain_ ? std::min(ceil_div(units, block_units_), most_blocks_) : blocks;
  }

 private:
  Size rows_per_unit(const LoopJob& loop) const { return divide(loop.kernel->extents[0], group_.units).quotient; }

  // Within one block, if the fusion group is a chain.
  Steps steps_of(const LoopJob& loop) const {
    const Shape& extents = loop.kernel->extents;
    Steps steps;
    for (int dim = 0; dim < trace::rank(extents); ++dim) {
      int64_t extent = table_.sizes().most(dim == 0 ? rows_per_unit(loop) * block_units_ : extents[dim]);
      if (loop.form.has_vectors && dim == trace::rank(extents) - 1) extent = ceil_div(extent, kLanes);
      int64_t& count = loop.form.is_reduced(dim) ? steps.terms : steps.results;
      if (__builtin_mul_overflow(count, extent, &count) || count > Size::kLargest) count = Size::kLargest;
    }
    return steps;
  }

  // Each thread gets at least one step of the largest loop, and more only once there are blocks enough.
  void choose_block_units(int64_t units) {
    int64_t per_unit = 1;
    for (const LoopJob& loop : group_.loops) {
      const Steps steps = steps_of(loop);
      per_unit =
          std::max(per_unit, std::min(steps.results, tuning::kMostBlocks) * std::min(steps.terms, tuning::kMostBlocks));
    }
    const int64_t fewest = ceil_div(kThreads, per_unit);
    block_units_ = std::clamp(units / tuning::kBlocksThatFill, fewest, fewest * tuning::kMostStepsPerThread);
    // Vectors stay aligned, in a loop whose rows are the units themselves.
    if (block_units_ > kLanes) block_units_ = kernels::round_up(block_units_, kLanes);
  }

  // Returns the number of blocks that the loop needs if it is alone in its fusion group.
  int64_t add_loop(const LoopJob& loop) {
    table_.add(loop.form_number);
    const int32_t count_word = table_.next_word();
    table_.add(0);
    table_.add(rows_per_unit(loop));
    for (const Size& size : ShapeRef(loop.form.sizes).slice(1)) table_.add(size);
    for (const Operand& operand : loop.kernel->operands) table_.add_start(operand);
    const Steps steps = steps_of(loop);
    const int64_t blocks =
        loop.form.reductions > 0 ? add_team(loop, steps) : std::min(ceil_div(steps.results, kThreads), most_blocks_);
    table_.set(count_word, table_.next_word() - count_word - 1);
    return blocks;
  }

  int64_t add_team(const LoopJob& loop, const Steps& steps) {
    const bool is_along_rows = loop.form.is_reduced(trace::rank(loop.kernel->extents) - 1);
    const int64_t group =
        threads_per_result(steps, is_along_rows, is_chain_ ? kThreads : kThreads * tuning::kBlocksThatFill);
    const int64_t width = kThreads / group;
    const int64_t tiles = ceil_div(steps.results, width);
    const int64_t spare_blocks =
        is_chain_ ? 1 : std::min(2 * tuning::kBlocksThatFill, most_blocks_) / std::max<int64_t>(tiles, 1);
    const int64_t parts = std::min(spare_blocks, steps.terms / group / tuning::kFewestTermsPerThread);
    const int64_t counters = parts > 1 ? table_.take_counters(tiles) : -1;
    table_.add(group);
    table_.add(counters < 0 ? 1 : parts);
    if (counters < 0) return std::min(tiles, most_blocks_);
    const int64_t totals = tiles * loop.form.reductions * parts * width;
    table_.add_address(kArenaBase, table_.take_scratch(totals * elementSize(kInt64)));
    table_.add_address(kCounterBase, counters);
    return tiles * parts;
  }

  TableWriter& table_;
  const FusionGroupJob& group_;
  int64_t most_blocks_;
  bool is_chain_;
  int64_t block_units_ = 1;
};

}  // namespace

BatchCalls add_loops(TableWriter& table, const Batch& batch) {
  const GridLaunch launch = table.add_launch(batch.device_kernel, batch.groups.size(), [&](size_t job) {
    const FusionGroupJob& group = batch.groups[job];
    return FusionGroupWriter(table, group, most_blocks(table, batch, *group.loops.front().kernel)).run();
  });
  return {.gemms = {}, .launches = {launch}};
}

}  // namespace weft::jit::cuda
