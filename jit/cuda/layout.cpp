#include "jit/cuda/layout.hpp"

#include <algorithm>

#include "jit/cuda/gpu_kernel.hpp"
#include "jit/schedule/offset_allocator.hpp"
#include "jit/tuning/cuda.hpp"
#include "kernels/memory.hpp"

namespace weft::jit::cuda {
namespace {

// cuBLAS picks its fastest device kernels for matrices that are aligned to this.
constexpr int64_t kArenaAlignment = 256;

// The bytes that allocating for a size's upper bound may waste: a few times the largest buffer of known size.
int64_t slack_for(const Plan& plan, const KnownSizes& sizes) {
  constexpr int64_t kMostSlack = int64_t{1} << 40;
  int64_t largest = 0;
  for (const Buffer& buffer : plan.schedule->buffers) {
    if (sizes.knows(buffer.bytes)) largest = std::max(largest, std::min(sizes.most(buffer.bytes), kMostSlack));
  }
  return std::max(tuning::kLeastSlackBytes, tuning::kSlackPerKnownByte * largest);
}

bool has_too_many_points(const Schedule& schedule, int32_t region, const KnownSizes& sizes) {
  for (const FusionGroup& group : schedule.launches[region].groups) {
    for (const KernelId id : group.kernels) {
      const Kernel& kernel = schedule.kernels[id];
      if (!kernel.has_symbols) continue;
      double points = 1;
      for (const Size& extent : kernel.extents) points *= static_cast<double>(std::max<int64_t>(sizes.most(extent), 1));
      if (points <= static_cast<double>(trace::kMaxElements)) continue;
      if (!std::ranges::all_of(kernel.extents, [&](const Size& extent) { return sizes.knows(extent); })) return true;
      WEFT_CHECK(kernel.kind != KernelKind::loop,
                 "eval: a size that was known only at run time gives a tensor too many elements");
    }
  }
  return false;
}

int32_t find_end(const Plan& plan, int32_t first_region, const KnownSizes& sizes) {
  const Schedule& schedule = *plan.schedule;
  auto end = static_cast<int32_t>(plan.regions.size());
  if (!sizes.knows_all()) {
    const int64_t slack = slack_for(plan, sizes);
    int64_t slack_for_outputs = slack;
    for (const Allocation& allocation : plan.buffers.allocations) {
      if (allocation.live.first < first_region || allocation.reused_input != kNone) continue;
      const int64_t excess = sizes.most(allocation.bytes) - sizes.least(allocation.bytes);
      if (excess > (allocation.is_output ? slack_for_outputs : slack)) {
        end = allocation.live.first;
        break;
      }
      if (allocation.is_output) slack_for_outputs -= excess;
    }
  }
  for (int32_t region = first_region; region < end; ++region) {
    if (has_too_many_points(schedule, region, sizes)) end = region;
  }
  // A later layout may run out of memory, so this one must not end after a region that overwrites donated inputs.
  while (end > first_region && end < std::ssize(plan.regions) && schedule.launches[end - 1].may_overwrite_inputs) --end;
  return end;
}

// Returns the bytes that the arena's temporaries need between them.
int64_t assign_memory(const Plan& plan, int32_t first_region, const KnownSizes& sizes, Layout& layout) {
  const bool is_last = layout.end_region == std::ssize(plan.regions);
  OffsetAllocator arena;
  for (const Allocation& allocation : plan.buffers.allocations) {
    const LiveRange live = allocation.live;
    if (live.first >= layout.end_region && !is_last) break;
    const bool ends_here = !allocation.is_output && live.last >= first_region && live.last < layout.end_region;
    if (live.first < first_region) {
      if (ends_here) layout.releases.push_back(allocation.base);
      continue;
    }
    const int64_t bytes = allocation.reused_input == kNone ? sizes.most(allocation.bytes) : 0;
    kernels::check_allocation_size(bytes);
    if (ends_here) {
      const int64_t offset = arena.allocate(kernels::round_up(bytes, kArenaAlignment), live);
      kernels::check_allocation_size(offset);
      layout.arena_offsets[allocation.base] = offset;
    } else {
      layout.allocations.emplace_back(allocation).bytes = bytes;
    }
  }
  return arena.size();
}

BatchCalls add_batch(TableWriter& table, const Batch& batch) {
  table.begin_batch();
  if (!batch.groups.empty()) return add_loops(table, batch);
  const Kernel& first = *batch.kernels.front();
  if (const GpuKernel* const own = as_gpu_kernel(first)) return own->add_calls(table, batch);
  return first.kind == KernelKind::matmul ? add_matmuls(table, batch) : add_library_jobs(table, batch);
}

}  // namespace

Layout lay_out(const Plan& plan, int32_t first_region, const KnownSizes& sizes) {
  Layout layout;
  layout.end_region = find_end(plan, first_region, sizes);
  const int64_t temporary_bytes = assign_memory(plan, first_region, sizes, layout);
  TableWriter table(plan, sizes, layout.arena_offsets, temporary_bytes);

  // One grid launch computes the unknown words of all the regions up to the next size that the device produces.
  std::vector<Command> phase;
  const auto finish_phase = [&] {
    const std::optional<GridLaunch> formulas = table.add_formulas();
    if (formulas && !phase.empty()) layout.commands.push_back({.region = phase.front().region, .call = *formulas});
    layout.commands.insert(layout.commands.end(), phase.begin(), phase.end());
    phase.clear();
  };
  for (int32_t region = first_region; region < layout.end_region; ++region) {
    if (plan.regions[region].follows_device_size) finish_phase();
    for (const Batch& batch : plan.regions[region].batches) {
      const BatchCalls calls = add_batch(table, batch);
      for (const LibraryLaunch& call : calls.library_calls) phase.push_back({.region = region, .call = call});
      for (const GridLaunch& launch : calls.launches) {
        if (launch.blocks > 0) phase.push_back({.region = region, .call = launch});
      }
    }
  }
  finish_phase();
  layout.arena_bytes = table.arena_bytes();
  layout.table = table.take();
  return layout;
}

KnownSizes given_sizes(const Plan& plan, std::span<const uint64_t> scalars) {
  const Schedule& schedule = *plan.schedule;
  KnownSizes sizes(schedule.symbols.size());
  for (int32_t symbol = 0; symbol < std::ssize(schedule.symbols); ++symbol) {
    const SymbolSource& source = schedule.symbols[symbol];
    if (schedule.buffers[source.buffer].kind == BufferKind::scalars)
      sizes.set(symbol, static_cast<int64_t>(scalars[source.element]));
  }
  return sizes;
}

}  // namespace weft::jit::cuda
