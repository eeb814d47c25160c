#include "jit/cuda/plan.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>
#include <utility>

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

  void add(const Schedule& schedule, const FusionGroup& group) {
    FusionGroupJob& job =
        groups_.emplace_back(FusionGroupJob{.units = group.kernels.size() > 1 ? group.units : 1, .loops = {}});
    for (const KernelId id : group.kernels) {
      const Kernel& kernel = schedule.kernels[id];
      LoopForm form = form_of(kernel, schedule.buffers);
      const auto [known, is_new] = numbers_.try_emplace(loop_source(kernel, form), texts_.size());
      if (is_new) {
        texts_.push_back(&known->first);
        instructions_ += tuning::kInstructionsInAnyLoop + kernel.body.size();
        reduces_ = reduces_ || form.reductions > 0;
      }
      job.loops.push_back({.kernel = &kernel, .form = std::move(form), .form_number = known->second});
    }
  }

  DeviceKernelSource device_kernel() const { return loop_device_kernel(texts_, reduces_); }
  std::vector<FusionGroupJob> take_groups() { return std::move(groups_); }

 private:
  std::vector<FusionGroupJob> groups_;
  std::unordered_map<std::string, int32_t> numbers_;  // By text.
  std::vector<const std::string*> texts_;
  size_t instructions_ = 0;
  bool reduces_ = false;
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
      if (first.kind == KernelKind::loop) {
        loops.add(schedule_, group);
        if (loops.is_full()) finish_loops();
      } else {
        batch_for(id_of(library_device_kernel(first)), region).kernels.push_back(&first);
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
  static Batch& batch_for(DeviceKernelId device_kernel, ParallelRegion& region) {
    const auto known = std::ranges::find(region.batches, device_kernel, &Batch::device_kernel);
    return known != region.batches.end() ? *known : region.batches.emplace_back(Batch{.device_kernel = device_kernel});
  }

  Plan& plan_;
  const Schedule& schedule_;
  std::unordered_map<std::string, DeviceKernelId> ids_;  // By text.
};

// Whether `bytes` depends on a size that only the device knows.
bool is_ragged(const Schedule& schedule, const Size& bytes) {
  bool found = false;
  for_each_leaf(bytes, [&](const trace::Symbol& leaf) {
    found = found || schedule.buffers[schedule.symbols[leaf.id].buffer].kind != BufferKind::scalars;
  });
  return found;
}

// Memory is allocated for a size's upper bound. Split n rows into ragged pieces, and each piece is bounded by n, but so
// is their sum. So ragged temporaries with the same live range share one allocation, end to end.
void allocate_temporaries(Plan& plan) {
  const Schedule& schedule = *plan.schedule;
  BufferAssignment& buffers = plan.buffers;
  const auto is_full = [](const Size& bytes) {
    return !bytes.is_constant() && bytes.polynomial().terms.size() > tuning::kMostTermsInSharedSize;
  };
  std::map<std::tuple<int32_t, int32_t, int64_t>, size_t> open;  // Allocations, by live range and element size.
  for (size_t id = 0; id < schedule.buffers.size(); ++id) {
    const Buffer& buffer = schedule.buffers[id];
    const BufferUse& use = buffers.uses[id];
    Address& address = plan.addresses.emplace_back(Address{.base = use.base});
    if (buffer.kind != BufferKind::temporary || !use.is_used()) continue;
    if (!is_ragged(schedule, buffer.bytes)) {
      address.base = buffers.add_allocation(buffer.bytes, use.live).base;
      continue;
    }
    const auto [entry, is_new] = open.try_emplace({use.live.first, use.live.last, use.element_bytes});
    if (is_new || is_full(buffers.allocations[entry->second].bytes)) {
      entry->second = buffers.allocations.size();
      buffers.add_allocation(0, use.live);
    }
    Allocation& shared = buffers.allocations[entry->second];
    address = {.base = shared.base, .offset = std::exchange(shared.bytes, shared.bytes + buffer.bytes)};
  }
}

}  // namespace

Plan build_plan(std::shared_ptr<const Schedule> schedule, int32_t input_count) {
  Plan plan;
  plan.options = schedule->target.options;
  plan.schedule = std::move(schedule);
  PlanBuilder builder(plan);
  for (const Launch& launch : plan.schedule->launches) builder.add_region(launch);
  plan.buffers = assign_buffers(*plan.schedule, kFixedBases, input_count);
  allocate_temporaries(plan);
  std::ranges::stable_sort(plan.buffers.allocations, {}, [](const Allocation& each) { return each.live.first; });
  std::erase_if(plan.buffers.symbol_reads, [](const SymbolRead& read) { return read.base == kNone; });
  for (const SymbolRead& read : plan.buffers.symbol_reads) {
    if (read.launch < std::ssize(plan.regions)) plan.regions[read.launch].follows_device_size = true;
  }
  if (!plan.buffers.symbol_reads.empty()) plan.sizes_device_kernel = builder.id_of(sizes_device_kernel());
  return plan;
}

}  // namespace weft::jit::cuda
