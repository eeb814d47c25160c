#include "jit/plan/executor.hpp"

#include <algorithm>
#include <cstring>

#include "jit/counters.hpp"
#include "kernels/memory.hpp"
#include "kernels/threads.hpp"
#include "trace/primitive.hpp"

namespace weft::jit {
namespace {

using Extents = std::array<int64_t, trace::kMaxRank + 1>;

// Addresses are plain integers here, since generated code takes addresses and positions alike.
int64_t address_of(const void* pointer) { return reinterpret_cast<intptr_t>(pointer); }
std::byte* pointer_to(int64_t address) {
  return reinterpret_cast<std::byte*>(address);
}  // NOLINT(performance-no-int-to-ptr)

// Calls `body` at each point of the outer loops, with each argument's start moved there.
template <class Body>
void for_each_point(std::span<const int64_t> extents, const std::vector<int64_t>& strides,
                    std::span<PortArgument> arguments, const Body& body) {
  body();
  if (extents.empty()) return;
  Extents position{};
  for (size_t dim = extents.size(); dim-- > 0;) {
    const bool wraps = ++position[dim] == extents[dim];
    const int64_t steps = wraps ? 1 - extents[dim] : 1;
    for (size_t i = 0; i < arguments.size(); ++i) arguments[i].start += steps * strides[(dim * arguments.size()) + i];
    if (wraps) {
      position[dim] = 0;
    } else {
      body();
      dim = extents.size();
    }
  }
}

// One thread's view of a run. Calling it on a Call runs the current block of that call.
class Worker {
 public:
  Worker(std::span<const int64_t> bases, std::byte* scratch, PortArgument* arguments)
      : bases_(bases), scratch_(scratch), arguments_(arguments) {}

  void run_task(const StrandProgram& strand, int64_t task) {
    const Strand& cuts = strand.cuts;
    const int64_t column_blocks = cuts.column_blocks();
    const int64_t blocks = cuts.row_blocks() * column_blocks;
    const int64_t first = blocks * task / cuts.tasks;
    const int64_t count = (blocks * (task + 1) / cuts.tasks) - first;
    product_scratch_ = scratch_ + strand.product_scratch_offset;
    for (int64_t done = 0; done < count; ++done) {
      first_unit_ = (first + done) / column_blocks * cuts.block_units;
      first_column_ = (first + done) % column_blocks * cuts.block_columns;
      units_ = std::min(cuts.block_units, cuts.units - first_unit_);
      columns_ = std::min(cuts.block_columns, cuts.columns - first_column_);

      for (const DeferredReduction& reduction : strand.reductions) {
        if (done % reduction.blocks_per_fold == 0) reduction.partials.clear(scratch_ + reduction.scratch_offset);
      }
      for (const Call& call : strand.calls) std::visit(*this, call);
      for (const DeferredReduction& reduction : strand.reductions) {
        if ((done + 1) % reduction.blocks_per_fold != 0 && done + 1 != count) continue;
        reduction.partials.fold(scratch_ + reduction.scratch_offset,
                                totals(reduction) + (task * reduction.totals_stride), done < reduction.blocks_per_fold);
      }
    }
  }

  void finish_reductions(const StrandProgram& strand) const {
    for (const DeferredReduction& reduction : strand.reductions) {
      std::byte* const result = pointer_to(bases_[reduction.result.base] + reduction.result.offset);
      reduction.partials.finish(totals(reduction), strand.cuts.tasks, reduction.totals_stride, reduction.result_dtype,
                                result);
    }
  }

  void operator()(const LoopCall& call) const {
    const std::span arguments(arguments_, call.ports.size());
    for (size_t i = 0; i < arguments.size(); ++i) {
      const LoopCall::Binding& port = call.ports[i];
      arguments[i] = {.start = start(port.anchor), .row_stride = port.row_stride, .column_stride = port.column_stride};
    }
    Extents extents;
    std::ranges::copy(call.extents, extents.begin());
    if (call.unit_dim != kNone) extents[call.unit_dim] = units_ * call.rows_per_unit;
    if (call.column_dim != kNone) extents[call.column_dim] = columns_;
    const size_t outer = call.extents.size() - 2;
    for_each_point({extents.data(), outer}, call.outer_strides, arguments,
                   [&] { (*call.loop)(arguments_, extents[outer], extents[outer + 1]); });
  }

  void operator()(const ProductCall& call) const {
    const std::span arguments(arguments_, call.anchors.size());
    for (size_t i = 0; i < arguments.size(); ++i) arguments[i].start = start(call.anchors[i]);
    kernels::Product product = call.product;
    Extents batch;
    std::ranges::copy(call.batch, batch.begin());
    (call.batch.empty() ? product.m : batch[0]) = units_ * call.rows_per_unit;
    if (call.is_tiled) product.n = columns_;
    for_each_point({batch.data(), call.batch.size()}, call.batch_strides, arguments, [&] {
      product.a.data = pointer_to(arguments[0].start);
      product.b.data = pointer_to(arguments[1].start);
      product.c.data = pointer_to(arguments[2].start);
      call.multiplier->multiply(product, product_scratch_);
    });
  }

  void operator()(const PackCall& call) const {
    const int64_t panel = call.multiplier->tile_columns();
    kernels::Matrix source = call.source;
    source.data = pointer_to(start(call.anchors[0]));
    call.multiplier->pack(source, call.k, std::min(units_ * panel, call.n - (first_unit_ * panel)),
                          pointer_to(start(call.anchors[1])));
  }

  void operator()(const RoutineCall& call) const {
    const Shape shape = trace::with_extent(call.extents, 0, units_ * call.rows_per_unit);
    kernels::RoutineArguments arguments{
        .dtype = call.dtype, .shape = shape, .arrays = {}, .indexed_stride = call.indexed_stride};
    for (size_t i = 0; i < call.anchors.size(); ++i) {
      arguments.arrays[i] = {.data = pointer_to(start(call.anchors[i])), .strides = call.strides[i]};
    }
    if (call.cleared_bytes > 0) std::memset(arguments.arrays.back().data, 0, call.cleared_bytes);
    kernels::run(call.routine, arguments);
  }

 private:
  int64_t start(const Anchor& anchor) const {
    const int64_t base = anchor.base == kScratchBase ? address_of(scratch_) : bases_[anchor.base];
    return base + anchor.offset + (first_unit_ * anchor.per_unit) + (first_column_ * anchor.per_column);
  }

  std::byte* totals(const DeferredReduction& reduction) const {
    return pointer_to(bases_[kArenaBase] + reduction.totals_offset);
  }

  std::span<const int64_t> bases_;
  std::byte* scratch_;
  PortArgument* arguments_;
  std::byte* product_scratch_ = nullptr;
  int64_t first_unit_ = 0, units_ = 0, first_column_ = 0, columns_ = 0;
};

// Everything is allocated here, before anything is written.
class Run {
 public:
  Run(const Plan& plan, std::span<const Data> inputs, std::span<const uint64_t> scalars, std::vector<Data>& outputs)
      : plan_(plan),
        outputs_(outputs),
        worker_bytes_(
            plan.scratch_bytes +
            kernels::round_up(static_cast<int64_t>(plan.most_ports * sizeof(PortArgument)), kernels::kAlignment)),
        memory_(kernels::allocate(plan.arena_bytes + (worker_bytes_ * plan.threads))) {
    bases_.reserve(kFixedBases + inputs.size() + plan.outputs.size() + plan.shifted_bases.size());
    bases_.resize(kFixedBases);
    bases_[kScalarBase] = address_of(scalars.data());
    bases_[kArenaBase] = address_of(memory_.get());
    for (const Data& input : inputs) bases_.push_back(address_of(input.get()));
    outputs.clear();
    for (const PlanOutput& output : plan.outputs) {
      outputs.push_back(output.reused_input == kNone ? kernels::allocate(output.bytes) : inputs[output.reused_input]);
      bases_.push_back(address_of(outputs.back().get()));
    }
    for (const ShiftedBase& shifted : plan.shifted_bases) {
      bases_.push_back(bases_[shifted.base] +
                       (static_cast<int64_t>(scalars[shifted.scalar]) * shifted.bytes_per_index));
    }
  }

  void launch(const Launch& launch) const {
    const auto run_task = [&](int64_t id, int thread) {
      const Task& task = launch.tasks[id];
      worker(thread).run_task(launch.strands[task.strand], task.index);
    };
    if (launch.threads > 1) {
      kernels::parallel_for(std::ssize(launch.tasks), launch.threads, run_task);
    } else {
      for (int64_t id = 0; id < std::ssize(launch.tasks); ++id) run_task(id, 0);
    }
    for (const StrandProgram& strand : launch.strands) worker(0).finish_reductions(strand);
  }

  std::optional<FailedCheck> first_failed_check() const {
    for (int32_t witness = 0; witness < plan_.witness_count; ++witness) {
      int64_t value = 0;
      std::memcpy(&value, outputs_[outputs_.size() - plan_.witness_count + witness].get(), sizeof value);
      if (value != trace::kNoFault) return FailedCheck{.witness = witness, .value = value};
    }
    return std::nullopt;
  }

 private:
  Worker worker(int thread) const {
    std::byte* const scratch = memory_.get() + plan_.arena_bytes + (thread * worker_bytes_);
    return {{bases_.data(), bases_.size()}, scratch, reinterpret_cast<PortArgument*>(scratch + plan_.scratch_bytes)};
  }

  const Plan& plan_;
  const std::vector<Data>& outputs_;
  int64_t worker_bytes_;
  Data memory_;
  SmallVector<int64_t, 32> bases_;
};

}  // namespace

std::optional<FailedCheck> execute(const Plan& plan, std::span<const Data> inputs, std::span<const uint64_t> scalars,
                                   std::vector<Data>& outputs) {
  const Run run(plan, inputs, scalars, outputs);
  counters.kernels_launched.add(std::ssize(plan.launches));
  counters.kernels_interpreted.add(plan.interpreted_launches);
  counters.loops_run.add(plan.call_count);

  for (size_t i = 0; i < plan.launches_before_checks; ++i) run.launch(plan.launches[i]);
  if (const std::optional<FailedCheck> failed = run.first_failed_check()) return failed;
  for (size_t i = plan.launches_before_checks; i < plan.launches.size(); ++i) run.launch(plan.launches[i]);
  outputs.resize(outputs.size() - plan.witness_count);
  return std::nullopt;
}

}  // namespace weft::jit
