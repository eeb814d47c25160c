#include "jit/cuda/plan.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "jit/cuda/gpu_kernel.hpp"
#include "jit/cuda/loop_source.hpp"
#include "jit/tuning/cuda.hpp"
#include "trace/symbol.hpp"

namespace weft::jit::cuda {
namespace {

// The fusion groups that one device kernel will run, and the distinct loops among them.
class LoopBatch {
 public:
  bool is_full() const { return instructions_ > tuning::kMostInstructionsInDeviceKernel; }
  bool is_empty() const { return groups_.empty(); }

  void add(FusionGroupJob job) {
    for (LoopJob& loop : job.loops) {
      const auto [known, is_new] = numbers_.try_emplace(loop_source(job, loop), texts_.size());
      if (is_new) {
        texts_.push_back(&known->first);
        instructions_ += tuning::kInstructionsInAnyLoop + (loop.kernel->body.size() * loop.form.lanes);
      }
      loop.form_number = known->second;
    }
    groups_.push_back(std::move(job));
  }

  DeviceKernelSource device_kernel() const { return loop_device_kernel(texts_); }
  std::vector<FusionGroupJob> take_groups() { return std::move(groups_); }

 private:
  std::vector<FusionGroupJob> groups_;
  std::unordered_map<std::string, int32_t> numbers_;  // By text.
  std::vector<const std::string*> texts_;
  size_t instructions_ = 0;
};

class PlanBuilder {
 public:
  explicit PlanBuilder(Plan& plan) : plan_(plan), schedule_(*plan.schedule) {}

  void add_region(const Launch& launch) {
    ParallelRegion& region = plan_.regions.emplace_back();
    LoopBatch loops;
    const auto finish_loops = [&] {
      if (!loops.is_empty())
        region.batches.push_back({.device_kernel = id_of(loops.device_kernel()), .groups = loops.take_groups()});
      loops = LoopBatch();
    };
    for (const FusionGroup& group : launch.groups) {
      const Kernel& first = schedule_.kernels[group.kernels.front()];
      if (first.kind != KernelKind::loop) {
        add_kernel(first, region);
      } else if (!add_specialized(group, region)) {
        loops.add(job_for(plan_, group, false));
        if (loops.is_full()) finish_loops();
      }
    }
    finish_loops();
  }

  DeviceKernelId id_of(DeviceKernelSource device_kernel) {
    const auto [known, is_new] = ids_.try_emplace(device_kernel.text, plan_.device_kernels.size());
    if (is_new) plan_.device_kernels.push_back(std::move(device_kernel));
    return known->second;
  }

 private:
  void add_kernel(const Kernel& kernel, ParallelRegion& region) {
    const GpuKernel* const own = as_gpu_kernel(kernel);
    std::optional<DeviceKernelSource> source =
        own != nullptr ? own->device_kernel(kernel, plan_) : library_device_kernel(kernel, plan_);
    (source ? batch_for(id_of(std::move(*source)), region) : region.batches.emplace_back()).kernels.push_back(&kernel);
  }

  // A specialized fusion group has a device kernel to itself, with no more registers than it needs. Equal layers then
  // share that, whatever runs beside each.
  bool add_specialized(const FusionGroup& group, ParallelRegion& region) {
    if (!is_worth_specializing(schedule_, group)) return false;
    LoopBatch alone;
    alone.add(job_for(plan_, group, true));
    DeviceKernelSource source = alone.device_kernel();
    const auto runs_it = [&](const Batch& batch) {
      return !batch.groups.empty() && plan_.device_kernels[batch.device_kernel].name == source.name;
    };
    const auto loop_batches =
        std::ranges::count(region.batches, false, [](const Batch& batch) { return batch.groups.empty(); });
    if (std::ranges::none_of(region.batches, runs_it) &&
        std::cmp_greater_equal(loop_batches, tuning::kMostSpecializedInRegion))
      return false;
    if (!ids_.contains(source.text) && specialized_++ >= tuning::kMostSpecializedInPlan) return false;
    batch_for(id_of(std::move(source)), region).groups.push_back(std::move(alone.take_groups().front()));
    return true;
  }

  static Batch& batch_for(DeviceKernelId device_kernel, ParallelRegion& region) {
    const auto known = std::ranges::find(region.batches, device_kernel, &Batch::device_kernel);
    return known != region.batches.end() ? *known : region.batches.emplace_back(Batch{.device_kernel = device_kernel});
  }

  Plan& plan_;
  const Schedule& schedule_;
  std::unordered_map<std::string, DeviceKernelId> ids_;  // By text.
  size_t specialized_ = 0;
};

// Whether `bytes` depends on a size that only the device knows.
bool is_ragged(const Schedule& schedule, const Size& bytes) {
  bool found = false;
  for_each_leaf(bytes, [&](const trace::Symbol& leaf) {
    found = found || schedule.buffers[schedule.symbols[leaf.id].buffer].kind != BufferKind::scalars;
  });
  return found;
}

// The largest power of two, up to `most`, that is sure to divide `bytes`.
int64_t alignment_within(int64_t most, const Size& bytes) {
  while (!is_multiple(bytes, most)) most /= 2;
  return most;
}

// Memory is allocated for a size's upper bound. Split n rows into ragged pieces, and each piece is bounded by n, but so
// is their sum. So ragged temporaries with the same live range share one allocation, end to end.
void allocate_temporaries(Plan& plan) {
  const Schedule& schedule = *plan.schedule;
  BufferAssignment& buffers = plan.buffers;
  const auto is_full = [](const Size& bytes) {
    return !bytes.is_constant() && bytes.polynomial().terms.size() > tuning::kMostTermsInSharedSize;
  };
  std::map<std::tuple<int32_t, int32_t, int64_t>, size_t> open;  // Allocations, by live range and alignment.
  for (size_t id = 0; id < schedule.buffers.size(); ++id) {
    const Buffer& buffer = schedule.buffers[id];
    const BufferUse& use = buffers.uses[id];
    Address& address = plan.addresses.emplace_back(Address{.base = use.base});
    if (buffer.kind == BufferKind::input && !plan.has_aligned_inputs) address.alignment = 1;
    if (buffer.kind != BufferKind::temporary || !use.is_used()) continue;
    if (!is_ragged(schedule, buffer.bytes)) {
      address.base = buffers.add_allocation(buffer.bytes, use.live).base;
      continue;
    }
    const int64_t alignment = alignment_within(kVectorBytes, buffer.bytes);
    const auto [entry, is_new] = open.try_emplace({use.live.first, use.live.last, alignment});
    if (is_new || is_full(buffers.allocations[entry->second].bytes)) {
      entry->second = buffers.allocations.size();
      buffers.add_allocation(0, use.live);
    }
    Allocation& shared = buffers.allocations[entry->second];
    address = {.base = shared.base,
               .offset = std::exchange(shared.bytes, shared.bytes + buffer.bytes),
               .alignment = alignment};
  }
}

}  // namespace

int64_t Plan::alignment_of(const Operand& operand, ShapeRef steps) const {
  const int64_t element = elementSize(operand.dtype);
  int64_t alignment =
      alignment_within(std::max(addresses[operand.buffer].alignment, element), operand.access.offset * element);
  for (const Shift& shift : operand.access.shifts) alignment = alignment_within(alignment, shift.stride * element);
  for (const Size& step : steps) alignment = alignment_within(alignment, step * element);
  return alignment;
}

Plan build_plan(std::shared_ptr<const Schedule> schedule, int32_t input_count, bool has_aligned_inputs) {
  Plan plan;
  plan.options = schedule->target.options;
  plan.schedule = std::move(schedule);
  plan.has_aligned_inputs = has_aligned_inputs;
  plan.buffers = assign_buffers(*plan.schedule, kFixedBases, input_count);
  allocate_temporaries(plan);
  PlanBuilder builder(plan);
  for (const Launch& launch : plan.schedule->launches) builder.add_region(launch);
  std::ranges::stable_sort(plan.buffers.allocations, {}, [](const Allocation& each) { return each.live.first; });
  std::erase_if(plan.buffers.symbol_reads, [](const SymbolRead& read) { return read.base == kNone; });
  for (const SymbolRead& read : plan.buffers.symbol_reads) {
    if (read.launch < std::ssize(plan.regions)) plan.regions[read.launch].follows_device_size = true;
  }
  if (!plan.buffers.symbol_reads.empty()) plan.sizes_device_kernel = builder.id_of(sizes_device_kernel());
  return plan;
}

}  // namespace weft::jit::cuda
