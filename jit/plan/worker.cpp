#include "jit/plan/worker.hpp"

#include <algorithm>
#include <cstring>

#include "jit/schedule/primitive_kernels.hpp"
#include "kernels/memory.hpp"
#include "kernels/routines.hpp"
#include "kernels/tuning.hpp"

namespace weft::jit {
namespace {

using Extents = std::array<int64_t, trace::kMaxRank + 1>;

// A visitor that runs the current block of each Call. No loop is called on an empty block. It is specialised for plans
// without symbols, since evaluating the arguments of a short loop costs nearly as much as running it.
template <bool kHasSymbols>
class Worker {
 public:
  Worker(const Bindings& bindings, const FusionGroupProgram& group, const FusionGroupLayout& layout, std::byte* scratch)
      : bindings_(bindings),
        group_(group),
        cuts_(layout.cuts),
        reductions_(bindings.layout.reductions.data() + layout.first_reduction, group.reductions.size()),
        scratch_(scratch),
        kernel_scratch_(scratch + layout.kernel_scratch_offset),
        arguments_(reinterpret_cast<PortArgument*>(scratch + bindings.layout.scratch_bytes)) {}

  void run_task(int64_t task) {
    // Most small launches are one block, and the divisions would take longer than it does.
    const bool is_one_block =
        cuts_.tasks == 1 && cuts_.units <= cuts_.block_units && cuts_.columns <= cuts_.block_columns;
    int64_t count = 1;
    if (!is_one_block) {
      const int64_t first = cuts_.blocks() * task / cuts_.tasks;
      count = (cuts_.blocks() * (task + 1) / cuts_.tasks) - first;
      first_unit_ = first / cuts_.column_blocks() * cuts_.block_units;
      first_column_ = first % cuts_.column_blocks() * cuts_.block_columns;
    }
    task_ = task;
    for (const PrivatizedSum& sum : group_.sums) clear(task, sum);
    for (int64_t done = 0; done < count; ++done, next_block()) {
      units_ = std::min(cuts_.block_units, cuts_.units - first_unit_);
      columns_ = std::min(cuts_.block_columns, cuts_.columns - first_column_);

      for (size_t i = 0; i < reductions_.size(); ++i) {
        if (done % reductions_[i].blocks_per_fold == 0) reductions_[i].partials.clear(partials(i));
      }
      for (const Call& call : group_.calls) std::visit(*this, call);
      for (size_t i = 0; i < reductions_.size(); ++i) {
        const ReductionLayout& reduction = reductions_[i];
        if ((done + 1) % reduction.blocks_per_fold != 0 && done + 1 != count) continue;
        reduction.partials.fold(partials(i), totals(reduction) + (task * reduction.totals_stride),
                                done < reduction.blocks_per_fold);
      }
    }
  }

  void finish_reductions() const {
    for (const PrivatizedSum& sum : group_.sums) {
      if (cuts_.tasks == 0) clear(0, sum);
      if (cuts_.tasks > 1)
        kernels::combine_arrays(kernel_combiner(sum.op), sum.dtype, length_of(sum), copy_for(1, sum), cuts_.tasks - 1,
                                copy_for(0, sum), bindings_.options.threads);
    }
    for (size_t i = 0; i < reductions_.size(); ++i) {
      const ReductionLayout& reduction = reductions_[i];
      const ScalarType dtype = group_.reductions[i].result_dtype;
      std::byte* const result = pointer(group_.reductions[i].result);
      if (cuts_.tasks > 0) {
        reduction.partials.finish(totals(reduction), cuts_.tasks, reduction.totals_stride, dtype, result);
      } else {
        Partials{.op = reduction.partials.op, .dtype = dtype, .count = reduction.partials.count}.clear(result);
      }
    }
  }

  void operator()(const LoopCall& call) const {
    if (value(call.skipped_unless_zero) != 0) return;
    Extents extents;
    for (int dim = 0; const Size& extent : call.extents) {
      if (dim == call.unit_dim) {
        extents[dim] = units_ * value(call.rows_per_unit);
      } else {
        extents[dim] = dim == call.column_dim ? columns_ : value(extent);
      }
      if (extents[dim++] == 0) return;
    }
    // The copy lets the compiler keep these fields in registers, though the stores below could alias them.
    const Worker self = *this;
    PortArgument* next = arguments_;
    for (const LoopCall::Binding& port : call.ports) {
      *next++ = {.start = self.start(port.anchor),
                 .row_stride = value(port.row_stride),
                 .column_stride = value(port.column_stride)};
    }
    const std::span arguments(arguments_, next);
    for (const LoopCall::RowGather& gather : call.row_gathers)
      prefetch(gather, units_ * value(call.rows_per_unit), arguments);
    const size_t outer = call.extents.size() - 2;
    for_each_point({extents.data(), outer}, call.outer_strides, arguments, [&] {
      if (call.tile_columns == 0) [[likely]]
        return (*call.loop)(arguments_, extents[outer], extents[outer + 1]);
      run_by_tiles(call, arguments, extents[outer], extents[outer + 1]);
    });
  }

  void operator()(const MatmulCall& call) const {
    kernels::Matmul matmul = call.block(units_, columns_, bindings_.symbols);
    if (matmul.m == 0 || matmul.n == 0) return;
    Extents batch;
    for (size_t dim = 0; dim < call.batch.size(); ++dim) {
      batch[dim] = dim == 0 ? units_ * value(call.rows_per_unit) : value(call.batch[dim]);
      if (batch[dim] == 0) return;
    }
    const std::span arguments(arguments_, 3);
    arguments[0].start = start(call.a.anchor);
    arguments[1].start = start(matmul.b_is_packed ? *call.packed_b : call.b.anchor);
    arguments[2].start = start(call.c.anchor);
    // A block of few rows or columns sums in another order if b is packed, and bits must not depend on what is kept.
    if (std::byte* const kept = kept_weight(call.weight);
        kept != nullptr && (matmul.b_is_packed || std::min(matmul.m, matmul.n) > kernels::tuning::kMostDotRows)) {
      matmul.b_is_packed = true;
      arguments[1].start = address_of(kept + call.multiplier->packed_bytes(matmul.k, first_column_));
    }
    // The multiplier walks the last dim of the batch itself.
    size_t outer = call.batch.size();
    kernels::Batch inner;
    if (outer > 0 && matmul.k > 0) {
      --outer;
      const Size* const strides = &call.batch_strides[outer * arguments.size()];
      inner = {.count = batch[outer],
               .a_stride = value(strides[0]),
               .b_stride = value(strides[1]),
               .c_stride = value(strides[2])};
    }
    for_each_point({batch.data(), outer}, call.batch_strides, arguments, [&] {
      matmul.a.data = pointer_to(arguments[0].start);
      matmul.b.data = pointer_to(arguments[1].start);
      matmul.c.data = pointer_to(arguments[2].start);
      if (matmul.k == 0) {
        clear_result(matmul, call.element_bytes);
      } else if (call.indirect) {
        call.indirect_at(bindings_.symbols)
            .multiply(matmul, first_unit_ * value(call.rows_per_unit), 0, kernel_scratch_);
      } else {
        call.multiplier->multiply_each(matmul, inner, kernel_scratch_);
      }
    });
  }

  void operator()(const PackCall& call) const {
    if (value(call.spare_rows) < 0 || value(call.k) == 0 || kept_weight(call.weight) != nullptr) return;
    const int64_t panel = call.multiplier->tile_columns();
    const kernels::Matrix source{.data = pointer(call.source.anchor),
                                 .row_stride = value(call.source.row_stride),
                                 .column_stride = value(call.source.column_stride)};
    call.multiplier->pack(source, value(call.k), std::min(units_ * panel, value(call.n) - (first_unit_ * panel)),
                          pointer(call.packed));
  }

  void operator()(const LibraryCall& call) const {
    Ints extents = trace::values_at(call.extents, bindings_.symbols);
    extents[0] = units_ * value(call.rows_per_unit);
    SmallVector<int64_t, 32> strides;
    for (const Shape& each : call.strides) {
      for (const Size& stride : each) strides.push_back(value(stride));
    }
    SmallVector<kernels::Strided, 4> arrays;
    for (size_t i = 0, first = 0; i < call.strides.size(); first += call.strides[i++].size())
      arrays.push_back({.data = pointer(call.anchors[i]), .strides = {strides.data() + first, call.strides[i].size()}});
    if (call.sum != kNone) arrays.back().data = copy_for(task_, group_.sums[call.sum]);
    const KernelBlock block{.extents = extents,
                            .first_row = first_unit_ * value(call.rows_per_unit),
                            .arrays = {arrays.data(), arrays.size()},
                            .symbols = bindings_.symbols,
                            .options = bindings_.options,
                            .scratch = kernel_scratch_,
                            .journal = call.overwrites_input ? &bindings_.journal : nullptr};
    std::ranges::count(extents, 0) > 0 ? call.library->run_if_empty(block) : call.library->run(block);
  }

 private:
  void next_block() {
    first_column_ += cuts_.block_columns;
    if (first_column_ < cuts_.columns) return;
    first_column_ = 0;
    first_unit_ += cuts_.block_units;
  }

  void prefetch(const LoopCall::RowGather& gather, int64_t rows, std::span<const PortArgument> arguments) const {
    const int64_t index_stride = value(gather.index_stride);
    const int64_t row_stride = value(gather.row_stride);
    for (int64_t row = 0; row < std::min(rows, kernels::tuning::kMostPrefetchedBytes / gather.row_bytes); ++row) {
      const int64_t index =
          *reinterpret_cast<const int64_t*>(pointer_to(arguments[gather.index_port].start + (row * index_stride)));
      kernels::prefetch_start(pointer_to(arguments[gather.table_port].start + (index * row_stride)), gather.row_bytes);
    }
  }

  static void run_by_tiles(const LoopCall& call, std::span<PortArgument> arguments, int64_t rows, int64_t columns) {
    const auto advance = [&](int64_t count) {
      for (PortArgument& argument : arguments) argument.start += count * argument.column_stride;
    };
    for (int64_t done = 0; done < columns; done += call.tile_columns) {
      const int64_t width = std::min(call.tile_columns, columns - done);
      (*call.loop)(arguments.data(), rows, width);
      advance(width);
    }
    advance(-columns);
  }

  int64_t value(const Size& size) const { return kHasSymbols ? value_at(size, bindings_.symbols) : size.constant(); }

  int64_t start(const Anchor& anchor) const {
    const int64_t base = anchor.base == kScratchBase ? address_of(scratch_) : bindings_.bases[anchor.base];
    return base + bindings_.layout.offsets[anchor.slot] + value(anchor.offset) +
           (first_unit_ * value(anchor.per_unit)) + (first_column_ * value(anchor.per_column));
  }
  std::byte* pointer(const Anchor& anchor) const { return pointer_to(start(anchor)); }

  std::byte* kept_weight(int32_t weight) const {
    return weight == kNone || bindings_.kept_weights.empty() ? nullptr : bindings_.kept_weights[weight].get();
  }

  int64_t length_of(const PrivatizedSum& sum) const { return value(sum.bytes) / elementSize(sum.dtype); }
  void clear(int64_t task, const PrivatizedSum& sum) const {
    clear_totals(sum.op, sum.dtype, length_of(sum), copy_for(task, sum));
  }
  std::byte* copy_for(int64_t task, const PrivatizedSum& sum) const {
    if (task == 0) return pointer(sum.result);
    return pointer({.base = kArenaBase, .slot = sum.copies}) + ((task - 1) * value(sum.bytes));
  }
  std::byte* partials(size_t reduction) const {
    return scratch_ + bindings_.layout.offsets[group_.reductions[reduction].partials];
  }
  std::byte* totals(const ReductionLayout& reduction) const {
    return pointer_to(bindings_.bases[kArenaBase] + reduction.totals_offset);
  }

  // Calls `body` at each point of the outer loops, with each argument's start moved there.
  template <class Body>
  void for_each_point(std::span<const int64_t> extents, const std::vector<Size>& strides,
                      std::span<PortArgument> arguments, const Body& body) const {
    body();
    if (extents.empty()) return;
    Extents position{};
    for (size_t dim = extents.size(); dim-- > 0;) {
      const bool wraps = ++position[dim] == extents[dim];
      const int64_t steps = wraps ? 1 - extents[dim] : 1;
      for (size_t i = 0; i < arguments.size(); ++i)
        arguments[i].start += steps * value(strides[(dim * arguments.size()) + i]);
      if (wraps) {
        position[dim] = 0;
      } else {
        body();
        dim = extents.size();
      }
    }
  }

  static void clear_result(const kernels::Matmul& matmul, int64_t element_bytes) {
    const kernels::Matrix& c = matmul.c;
    const int64_t run = c.column_stride == 1 ? matmul.n : 1;
    for (int64_t row = 0; row < matmul.m; ++row) {
      for (int64_t column = 0; column < matmul.n; column += run)
        std::memset(c.data + (((row * c.row_stride) + (column * c.column_stride)) * element_bytes), 0,
                    run * element_bytes);
    }
  }

  const Bindings& bindings_;
  const FusionGroupProgram& group_;
  const Cuts& cuts_;
  std::span<const ReductionLayout> reductions_;
  std::byte* scratch_;
  std::byte* kernel_scratch_;
  PortArgument* arguments_;
  int64_t task_ = 0, first_unit_ = 0, units_ = 0, first_column_ = 0, columns_ = 0;
};

}  // namespace

void run_task(const Bindings& bindings, const FusionGroupProgram& group, const FusionGroupLayout& layout, int64_t task,
              std::byte* scratch) {
  if (bindings.symbols.empty()) {
    Worker<false>(bindings, group, layout, scratch).run_task(task);
  } else {
    Worker<true>(bindings, group, layout, scratch).run_task(task);
  }
}

void finish_reductions(const Bindings& bindings, const FusionGroupProgram& group, const FusionGroupLayout& layout,
                       std::byte* scratch) {
  Worker<true>(bindings, group, layout, scratch).finish_reductions();
}

}  // namespace weft::jit
