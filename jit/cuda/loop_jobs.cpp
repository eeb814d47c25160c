#include <cmath>

#include "jit/cuda/jobs.hpp"
#include "jit/cuda/loop_grid.hpp"
#include "jit/tuning/cuda.hpp"
#include "kernels/memory.hpp"

namespace weft::jit::cuda {
namespace {

using kernels::ceil_div;

class FusionGroupWriter {
 public:
  FusionGroupWriter(TableWriter& table, const FusionGroupJob& group, int64_t most_blocks)
      : table_(table), group_(group), grid_(group, table.sizes()), most_blocks_(most_blocks) {}

  int64_t run() {
    const int64_t units = table_.sizes().most(group_.units);
    if (units == 0) return 0;
    table_.add(std::ssize(group_.loops));
    table_.add(group_.units);
    table_.add(grid_.block_units());
    int64_t blocks = 0;
    for (const LoopJob& loop : group_.loops) blocks = add_loop(loop);
    return group_.loops.size() > 1 ? std::min(ceil_div(units, grid_.block_units()), most_blocks_) : blocks;
  }

 private:
  // Returns the number of blocks that the loop needs if it is alone in its fusion group.
  int64_t add_loop(const LoopJob& loop) {
    table_.add(loop.form_number);
    const int32_t count_word = table_.next_word();
    table_.add(0);
    table_.add(group_.rows_per_unit(*loop.kernel));
    if (!loop.form.is_specialized) {
      for (const Size& size : ShapeRef(loop.form.sizes).slice(1)) table_.add(size);
    }
    for (const Operand& operand : loop.kernel->operands) table_.add_start(operand);
    const Steps steps = grid_.steps_of(loop);
    const int64_t blocks =
        loop.form.reductions > 0 ? add_team(loop, steps) : blocks_for(ceil_div(steps.results, kThreads));
    table_.set(count_word, table_.next_word() - count_word - 1);
    return blocks;
  }

  // Once there are blocks enough, each takes several rounds of work, to repay finding its job.
  int64_t blocks_for(int64_t rounds) const {
    const int64_t blocks = std::max(ceil_div(rounds, tuning::kRoundsPerBlock), 2 * tuning::kBlocksThatFill);
    return rounds == 0 ? 0 : ceil_div(rounds, ceil_div(rounds, std::min(blocks, most_blocks_)));
  }

  int64_t add_team(const LoopJob& loop, const Steps& steps) {
    const int64_t group = grid_.threads_per_result(loop);
    const int64_t width = kThreads / group;
    const int64_t tiles = ceil_div(steps.results, width);
    const int64_t spare_blocks =
        loop.form.is_in_chain ? 1 : std::min(2 * tuning::kBlocksThatFill, most_blocks_) / std::max<int64_t>(tiles, 1);
    // One block sums the parts. Past the square root of the terms, that takes longer than computing one.
    const auto balanced = static_cast<int64_t>(std::sqrt(static_cast<double>(steps.terms)));
    const int64_t parts = std::min({spare_blocks, balanced, steps.terms / group / tuning::kFewestTermsPerThread});
    const int64_t counters = parts > 1 ? table_.take_counters(tiles) : -1;
    table_.add(group);
    table_.add(counters < 0 ? 1 : parts);
    if (counters < 0) return std::min(tiles, most_blocks_);
    const int64_t totals = tiles * loop.form.reductions * parts * width * (loop.reduces_rows() ? 1 : loop.form.lanes);
    table_.add_address(kArenaBase, table_.take_scratch(totals * elementSize(kInt64)));
    table_.add_address(kCounterBase, counters);
    return tiles * parts;
  }

  TableWriter& table_;
  const FusionGroupJob& group_;
  LoopGrid grid_;
  int64_t most_blocks_;
};

}  // namespace

BatchCalls add_loops(TableWriter& table, const Batch& batch) {
  const GridLaunch launch = table.add_launch(batch.device_kernel, batch.groups.size(), [&](size_t job) {
    const FusionGroupJob& group = batch.groups[job];
    return FusionGroupWriter(table, group, most_blocks(table, batch, *group.loops.front().kernel)).run();
  });
  return {.launches = {launch}};
}

}  // namespace weft::jit::cuda
