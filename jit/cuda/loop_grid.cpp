#include "jit/cuda/loop_grid.hpp"

#include <algorithm>
#include <bit>

#include "jit/cuda/device_code.hpp"
#include "jit/tuning/cuda.hpp"
#include "kernels/memory.hpp"

namespace weft::jit::cuda {

using kernels::ceil_div;

// Each thread gets at least one step of the largest loop, and more only once there are blocks enough. A power of two
// lets the threads share the rows evenly.
LoopGrid::LoopGrid(const FusionGroupJob& group, const KnownSizes& sizes) : group_(group), sizes_(sizes) {
  if (group.loops.size() == 1) return;
  int64_t per_unit = 1;
  for (const LoopJob& loop : group.loops) {
    const Steps steps = steps_of(loop);
    per_unit =
        std::max(per_unit, std::min(steps.results, tuning::kMostBlocks) * std::min(steps.terms, tuning::kMostBlocks));
  }
  const int64_t fewest = ceil_div(kThreads, per_unit);
  const int64_t most = std::max(fewest, kThreads * tuning::kMostStepsPerThread / per_unit);
  const int64_t units = std::clamp(sizes.most(group.units) / tuning::kBlocksThatFill, fewest, most);
  block_units_ = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(units)));
}

Steps LoopGrid::steps_of(const LoopJob& loop) const {
  const Shape& extents = loop.kernel->extents;
  Steps steps;
  for (int dim = 0; dim < trace::rank(extents); ++dim) {
    int64_t extent = sizes_.most(dim == 0 ? group_.rows_per_unit(*loop.kernel) * block_units_ : extents[dim]);
    if (dim == trace::rank(extents) - 1) extent = ceil_div(extent, loop.form.lanes);
    int64_t& count = loop.form.is_reduced(dim) ? steps.terms : steps.results;
    if (__builtin_mul_overflow(count, extent, &count) || count > Size::kLargest) count = Size::kLargest;
  }
  return steps;
}

// Uses enough threads to coalesce the loads, and more only while some would otherwise be idle.
int64_t LoopGrid::threads_per_result(const LoopJob& loop) const {
  const Steps steps = steps_of(loop);
  const int64_t side_by_side = std::min<int64_t>(kWarp, tuning::kCoalescedElements / loop.form.lanes);
  const auto rounded_up = [&](int64_t count) {
    return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::clamp<int64_t>(count, 1, side_by_side))));
  };
  const int64_t threads = loop.form.is_in_chain ? kThreads : kThreads * tuning::kBlocksThatFill;
  const int64_t largest = loop.reduces_rows() ? kThreads : kThreads / rounded_up(steps.results);
  int64_t group = loop.reduces_rows() ? rounded_up(steps.terms) : 1;
  while (group < largest && group < steps.terms && steps.results < threads / group) group *= 2;
  return group;
}

}  // namespace weft::jit::cuda
