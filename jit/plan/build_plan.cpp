#include "jit/plan/build_plan.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "jit/plan/memory_plan.hpp"
#include "jit/plan/records.hpp"
#include "jit/schedule/loop_order.hpp"
#include "kernels/memory.hpp"

namespace weft::jit {
namespace {

// The widths of row that get code of their own. The others share code that takes the width as an argument.
std::set<int64_t> choose_fixed_widths(const Schedule& schedule) {
  std::map<int64_t, double> points_by_width;
  double all_points = 0;
  for (const Kernel& kernel : schedule.kernels) {
    const Size& width = kernel.extents[kernel.vector_dim];
    if (kernel.kind != KernelKind::loop || rank(kernel.extents) == 1) continue;
    if (!width.is_constant() || width.constant() > schedule.target.loops.widest_fixed_row) continue;
    const auto points = static_cast<double>(planning_size(trace::numel(kernel.extents)));
    points_by_width[width.constant()] += points;
    all_points += points;
  }
  std::set<int64_t> widths;
  for (const auto& [width, points] : points_by_width) {
    if (points_by_width.size() <= schedule.target.loops.most_fixed_widths || points > all_points / 4)
      widths.insert(width);
  }
  return widths;
}

// An operand as a block sees it. Its strides are in bytes.
struct BoundOperand {
  ScalarType dtype = kFloat32;
  int64_t element_bytes = 1;
  Anchor anchor;
  Shape strides;
  bool is_streamed = false;  // As in Port.
};

Size count_results(const Kernel& kernel, const Operand& result) {
  Size count = 1;
  for (int dim = 0; dim < rank(kernel.extents); ++dim)
    count *= result.access.strides[dim] != 0 ? kernel.extents[dim] : 1;
  return count;
}

// A dim, other than the vectors', along which some port's elements are adjacent. As rows, it makes a copy a transpose.
int adjacent_dim(const std::vector<BoundOperand>& ports, int vector_dim) {
  for (const BoundOperand& port : ports) {
    for (int dim = 0; dim < rank(port.strides); ++dim) {
      if (dim != vector_dim && port.strides[dim] == port.element_bytes) return dim;
    }
  }
  return kNone;
}

// The dims in the order: outer loops, rows, columns. Unnamed dims keep their order. The rows are kNone at rank 1.
Ints loop_order(int rank, int vector_dim, int row_dim) {
  Ints dims;
  for (int dim = 0; dim < rank; ++dim) {
    if (dim != vector_dim && dim != row_dim) dims.push_back(dim);
  }
  if (dims.empty() || row_dim != kNone) dims.push_back(row_dim);
  dims.push_back(vector_dim);
  return dims;
}

class PlanBuilder {
 public:
  PlanBuilder(std::shared_ptr<const Schedule> schedule, const SizeFacts& facts, int32_t input_count,
              LoopCompiler compile_loop)
      : schedule_(*schedule),
        options_(schedule_.target.options),
        compile_loop_(compile_loop),
        fixed_widths_(choose_fixed_widths(schedule_)) {
    plan_.options = options_;
    plan_.schedule = std::move(schedule);
    starts_ = plan_memory(schedule_, facts, input_count, plan_);
  }

  Plan run() && {
    for (Phase& phase : plan_.phases) {
      phase_ = &phase;
      has_symbols_ = false;
      for (size_t i = phase.first_launch; i < phase.end_launch; ++i) {
        for (size_t j = 0; j < plan_.launches[i].groups.size(); ++j)
          fill(schedule_.launches[i].groups[j], plan_.launches[i].groups[j]);
      }
      if (!has_symbols_) lay_out(plan_, phase, {}, phase.layout.emplace());
    }
    if (std::ranges::all_of(plan_.phases, [](const Phase& phase) { return phase.layout.has_value(); }))
      plan_.schedule = nullptr;
    return std::move(plan_);
  }

 private:
  void fill(const FusionGroup& group, FusionGroupProgram& program) {
    group_ = &group;
    program_ = &program;
    is_tiled_ = schedule_.kernels[group.kernels.front()].is_tiled;
    program.calls.reserve(group.kernels.size());
    for (const KernelId id : group.kernels) {
      kernel_id_ = id;
      const Kernel& kernel = schedule_.kernels[id];
      rows_per_unit_ = divide(kernel.extents[0], group.units).quotient;
      has_symbols_ = has_symbols_ || kernel.has_symbols;
      switch (kernel.kind) {
        case KernelKind::loop: add_loop(kernel); break;
        case KernelKind::matmul: add_matmul(kernel); break;
        case KernelKind::pack: add_pack(kernel); break;
        case KernelKind::library: add_library_call(kernel); break;
        case KernelKind::join: break;
      }
    }
    plan_.call_count += std::ssize(group.kernels);
  }

  BoundOperand bind(const Operand& operand) {
    const int64_t size = operand.role == Role::index ? 1 : elementSize(operand.dtype);
    BoundOperand bound{.dtype = operand.dtype,
                       .element_bytes = size,
                       .anchor = operand.buffer == kNone ? Anchor() : starts_[operand.buffer],
                       .strides = operand.access.strides};
    Anchor& anchor = bound.anchor;
    bound.is_streamed =
        operand.role == Role::read && anchor.base != kScratchBase && bound.strides[0] != 0 &&
        planning_size(schedule_.buffers[operand.buffer].bytes) >= schedule_.target.fewest_prefetched_bytes;
    anchor.offset += operand.access.offset * size;
    for (Size& stride : bound.strides) stride *= size;

    if (anchor.base != kScratchBase) {
      anchor.per_unit = bound.strides[0] * rows_per_unit_;
      if (is_tiled_) anchor.per_column = bound.strides[1];
    } else if (is_tiled_ && (group_->may_cut_rows() || group_->may_cut_columns())) {
      bound.strides[0] = group_->block_columns * size;
    }
    for (const Shift& shift : operand.access.shifts) {
      phase_->shifted_bases.push_back({.base = plan_.base_count,
                                       .from = anchor.base,
                                       .scalar = shift.scalar,
                                       .bytes_per_index = shift.stride * size});
      anchor.base = plan_.base_count++;
    }
    return bound;
  }

  // ---- Loops ----

  void add_loop(const Kernel& kernel) {
    std::vector<BoundOperand> ports;
    ports.reserve(kernel.operands.size());
    for (const Operand& operand : kernel.operands) ports.push_back(bind(operand));
    if (kernel.body.size() < schedule_.target.shortest_prefetching_body) {
      for (BoundOperand& port : ports) port.is_streamed = false;
    }

    std::vector<Instruction> body;
    body.reserve(kernel.body.size());
    std::vector<int32_t> position(kernel.body.size());
    for (size_t i = 0; i < kernel.body.size(); ++i) {
      Instruction instruction = kernel.body[i];
      for (int32_t& operand : instruction.operands) operand = operand == kNone ? kNone : position[operand];
      if (instruction.opcode == Opcode::reduce) prepare_reduction(kernel, instruction, ports[instruction.port], body);
      position[i] = static_cast<int32_t>(body.size());
      body.push_back(instruction);
    }
    add_call(kernel.extents, true, kernel.vector_dim, ports, std::move(body)).row_gathers = find_row_gathers(kernel);
  }

  std::vector<LoopCall::RowGather> find_row_gathers(const Kernel& kernel) const {
    std::vector<LoopCall::RowGather> gathers;
    for (const Instruction& gather : kernel.body) {
      if (gather.opcode != Opcode::gather) continue;
      // The offset is the index times the table's stride.
      const Instruction& offset = kernel.body[gather.operands[0]];
      if (offset.opcode != Opcode::compute || offset.op != ScalarOp::mul) continue;
      const Instruction& load = kernel.body[offset.operands[0]];
      if (load.opcode != Opcode::load || load.dtype != kInt64) continue;
      const Operand& table = kernel.operands[gather.port];
      const Shape& index_strides = kernel.operands[load.port].access.strides;
      const int64_t size = elementSize(table.dtype);
      int64_t span = 1;
      for (int dim = 1; dim < rank(kernel.extents); ++dim) {
        const bool is_along_row = index_strides[dim] == 0 && size_hint(table.access.strides[dim]) >= 0;
        span = is_along_row && span > 0
                   ? span + ((size_hint(kernel.extents[dim]) - 1) * size_hint(table.access.strides[dim]))
                   : 0;
      }
      if (table.access.strides[0] == 0 && span * size >= kernels::kCacheLine &&
          planning_size(schedule_.buffers[table.buffer].bytes) >= schedule_.target.loops.fewest_prefetched_table_bytes)
        gathers.push_back({.index_port = load.port,
                           .table_port = gather.port,
                           .index_stride = index_strides[0] * elementSize(kInt64),
                           .row_stride = table.indexed_stride * size,
                           .row_bytes = span * size});
    }
    return gathers;
  }

  void prepare_reduction(const Kernel& kernel, Instruction& reduction, BoundOperand& port,
                         std::vector<Instruction>& body) {
    const ReductionShape shape = reduction_shape(kernel, reduction, rows_per_unit_, group_->block_units);
    if (shape.is_widened) {
      body.push_back(
          {.opcode = Opcode::compute, .op = ScalarOp::cast, .dtype = kFloat64, .operands = reduction.operands});
      reduction.operands[0] = static_cast<int32_t>(body.size()) - 1;
      reduction.dtype = kFloat64;
    }
    if (shape.is_row_wise) {
      // A loop is not called on rows that are empty, but their results must still be written.
      const Size& columns = kernel.extents[kernel.vector_dim];
      if (!columns.is_constant()) add_clearing_call(kernel, reduction, port).skipped_unless_zero = columns;
      return;
    }
    reduction.opcode = Opcode::accumulate;
    if (shape.is_deferred()) {
      defer(kernel, reduction, port);
    } else {
      add_clearing_call(kernel, reduction, port);
    }
  }

  // Redirects a reduction to partial results in scratch. Those have the final results' layout, unless the vectorised
  // dim would then be strided: in that case they are transposed to one array for each field.
  void defer(const Kernel& kernel, const Instruction& reduction, BoundOperand& port) {
    const Operand& result = kernel.operands[reduction.port];
    const SlotId partials = phase_->slot_count++;
    const Size count = count_results(kernel, result);
    const Shape& strides = result.access.strides;
    const bool is_plain = count.is_constant() && trace::is_constant(strides);
    const int64_t fields = is_plain ? std::max<int64_t>(strides[kernel.vector_dim].constant(), 1) : 1;
    program_->reductions.push_back({.kernel = kernel_id_,
                                    .instruction = reduction,
                                    .count = count,
                                    .fields = fields,
                                    .partials = partials,
                                    .result_dtype = port.dtype,
                                    .result = port.anchor});
    port.dtype = reduction.dtype;
    port.element_bytes = elementSize(reduction.dtype);
    port.strides = strides;
    for (Size& stride : port.strides) {
      if (fields > 1)
        stride = stride.constant() < fields ? stride * (count.constant() / fields) : stride.constant() / fields;
      stride *= port.element_bytes;
    }
    port.anchor = {.base = kScratchBase, .slot = partials, .per_unit = port.strides[0] * rows_per_unit_};
  }

  // Stores the reduction's identity in the block's results.
  LoopCall& add_clearing_call(const Kernel& kernel, const Instruction& reduction, const BoundOperand& port) {
    Shape extents = kernel.extents;
    int vector_dim = 0;
    for (int dim = 0; dim < rank(extents); ++dim) {
      if (port.strides[dim] == 0) extents[dim] = 1;
      if (port.strides[dim] == port.element_bytes) vector_dim = dim;
    }
    const Instruction identity{.dtype = port.dtype, .bits = identity_bits(reduction.op, port.dtype)};
    return add_call(
        extents, port.strides[0] != 0, vector_dim, {port},
        {identity, {.opcode = Opcode::store, .dtype = port.dtype, .port = 0, .operands = {0, kNone, kNone}}});
  }

  static Step step_of(const BoundOperand& port, int dim) {
    if (port.strides[dim] == 0) return Step::none;
    return port.strides[dim] == port.element_bytes ? Step::unit : Step::strided;
  }

  // 0 if the loop takes its width as an argument.
  int64_t fixed_width(const Size& columns, bool has_rows) const {
    if (!columns.is_constant()) return 0;
    const bool is_fixed = has_rows ? fixed_widths_.contains(columns.constant()) : columns == 1;
    return is_fixed ? columns.constant() : 0;
  }

  // A port that is transposed touches a new cache line in each column. Going down a few columns at a time uses the rest
  // of those lines before they are evicted. RunnableLoop transposes a plain copy of 32 or 64 bits by itself.
  bool needs_tiles(const LoopCall& call, const Loop& loop, bool is_copy) const {
    const auto reduces = [](const Instruction& each) {
      return trace::is_any_of(each.opcode, Opcode::reduce, Opcode::accumulate);
    };
    if (loop.fixed_columns != 0 || std::ranges::any_of(loop.body, reduces)) return false;
    for (size_t i = 0; i < call.ports.size(); ++i) {
      const int64_t bytes = elementSize(loop.ports[i].dtype);
      if (call.ports[i].row_stride == bytes && !(is_copy && bytes >= 4) &&
          planning_size(call.ports[i].column_stride) * planning_size(call.extents.back()) >=
              schedule_.target.loops.fewest_tiled_bytes)
        return true;
    }
    return false;
  }

  // `is_cut` says whether blocks cut the first extent.
  LoopCall& add_call(const Shape& extents, bool is_cut, int vector_dim, const std::vector<BoundOperand>& ports,
                     std::vector<Instruction> body) {
    LoopCall call;
    call.kernel = kernel_id_;
    call.rows_per_unit = rows_per_unit_;

    const bool is_copy = body.size() == 2 && body[0].opcode == Opcode::load && body[1].opcode == Opcode::store;
    int row_dim = is_copy ? adjacent_dim(ports, vector_dim) : kNone;
    if (row_dim == kNone) row_dim = choose_row_dim(extents, vector_dim, schedule_.target);
    const Ints dims = loop_order(rank(extents), vector_dim, row_dim);
    const bool has_rows = dims.front() != kNone;
    for (int i = 0; i < rank(dims); ++i) {
      call.extents.push_back(dims[i] == kNone ? 1 : extents[dims[i]]);
      if (dims[i] == 0 && is_cut) call.unit_dim = i;
      if (dims[i] == 1 && is_tiled_) call.column_dim = i;
      if (i + 2 >= rank(dims)) continue;
      for (const BoundOperand& port : ports) call.outer_strides.push_back(port.strides[dims[i]]);
    }

    Loop loop{.ports = {}, .body = std::move(body), .fixed_columns = 0};
    loop.ports.reserve(ports.size());
    call.ports.reserve(ports.size());
    for (const BoundOperand& port : ports) {
      const Size row_stride = has_rows ? port.strides[dims[dims.size() - 2]] : 0;
      loop.ports.push_back({.dtype = port.dtype,
                            .column_step = step_of(port, vector_dim),
                            .moves_with_row = row_stride != 0,
                            .is_streamed = port.is_streamed,
                            .is_reversed = port.strides[vector_dim] == -port.element_bytes});
      call.ports.push_back(
          {.anchor = port.anchor, .row_stride = row_stride, .column_stride = port.strides[vector_dim]});
    }
    const bool columns_are_cut = vector_dim == 0 ? is_cut && group_->may_cut_rows() : group_->may_cut_columns();
    if (!columns_are_cut) loop.fixed_columns = fixed_width(extents[vector_dim], has_rows);

    if (options_.uses(Pass::shuffle)) find_records(call, loop);
    if (needs_tiles(call, loop, is_copy)) call.tile_columns = schedule_.target.loops.transposed_tile_columns;
    call.loop = compile_loop_(std::move(loop), options_.isa);
    plan_.most_ports = std::max(plan_.most_ports, call.ports.size());
    return std::get<LoopCall>(program_->calls.emplace_back(std::move(call)));
  }

  // ---- Matmuls and library kernels ----

  static MatrixOperand matrix_of(const BoundOperand& bound, int row_dim, int column_dim) {
    return {.anchor = bound.anchor,
            .row_stride = divide(bound.strides[row_dim], bound.element_bytes).quotient,
            .column_stride = divide(bound.strides[column_dim], bound.element_bytes).quotient};
  }

  int32_t add_weight(const Kernel& kernel) {
    const std::optional<Weight> weight = weight_of(schedule_, kernel);
    if (!weight) return kNone;
    const auto position = static_cast<int32_t>(std::ranges::find(plan_.weights, *weight) - plan_.weights.begin());
    if (position == std::ssize(plan_.weights)) plan_.weights.push_back(*weight);
    return position;
  }

  void add_matmul(const Kernel& kernel) {
    const bool may_skip_packing = kernel.operands.size() > 3;
    const std::array bound{bind(kernel.operands[0]), bind(kernel.operands[may_skip_packing ? 3 : 1]),
                           bind(kernel.operands[2])};
    const int m = rank(kernel.extents) - 3;
    const int n = m + 1;
    const int k = m + 2;
    MatmulCall call{.multiplier = &multiplier_for(bound[0].dtype, bound[1].dtype, bound[2].dtype, options_),
                    .element_bytes = bound[2].element_bytes,
                    .m = kernel.extents[m],
                    .n = kernel.extents[n],
                    .k = kernel.extents[k],
                    .a = matrix_of(bound[0], m, k),
                    .b = matrix_of(bound[1], k, n),
                    .c = matrix_of(bound[2], m, n),
                    .spare_rows = kernel.spare_rows,
                    .weight = add_weight(kernel),
                    .rows_per_unit = rows_per_unit_,
                    .is_tiled = kernel.is_tiled,
                    .indirect = kernel.indirect,
                    .dtypes = {.a = bound[0].dtype, .b = bound[1].dtype, .c = bound[2].dtype},
                    .isa = options_.isa};
    if (call.indirect) {
      call.multiplier = &multiplier_for(bound[2].dtype, options_.isa);
      call.a.anchor.per_unit = 0;
    }
    if (kernel.b_is_packed) {
      const int64_t panel = call.multiplier->tile_columns();
      Anchor& packed = call.packed_b.emplace(starts_[kernel.operands[1].buffer]);
      packed.per_column = call.k * (call.multiplier->packed_bytes(1, panel) / panel);
    }
    for (int dim = 0; dim < m; ++dim) {
      call.batch.push_back(kernel.extents[dim]);
      for (const BoundOperand& operand : bound) call.batch_strides.push_back(operand.strides[dim]);
    }
    plan_.most_ports = std::max(plan_.most_ports, bound.size());
    program_->calls.emplace_back(std::move(call));
  }

  void add_pack(const Kernel& kernel) {
    BoundOperand source = bind(kernel.operands[0]);
    BoundOperand packed = bind(kernel.operands[1]);
    const kernels::Multiplier& multiplier = multiplier_for(source.dtype, options_.isa);
    source.anchor.per_unit = source.strides[2] * multiplier.tile_columns();
    packed.anchor.per_unit = kernel.extents[1] * multiplier.packed_bytes(1, multiplier.tile_columns());
    program_->calls.emplace_back(PackCall{.multiplier = &multiplier,
                                          .source = matrix_of(source, 1, 2),
                                          .packed = packed.anchor,
                                          .k = kernel.extents[1],
                                          .n = kernel.extents[2],
                                          .spare_rows = kernel.spare_rows,
                                          .weight = add_weight(kernel)});
  }

  void add_library_call(const Kernel& kernel) {
    LibraryCall call{.library = kernel.library,
                     .extents = kernel.extents,
                     .rows_per_unit = rows_per_unit_,
                     .overwrites_input = kernel.overwrites_input};
    for (const Operand& operand : kernel.operands) {
      call.anchors.push_back(bind(operand).anchor);
      call.strides.push_back(operand.access.strides);
    }
    if (const std::optional<Size> elements = kernel.library->summed_elements()) {
      const ScalarType dtype = kernel.operands.back().dtype;
      call.sum = static_cast<int32_t>(program_->sums.size());
      program_->sums.push_back({.op = kernel.library->summing_op(),
                                .dtype = dtype,
                                .bytes = *elements * elementSize(dtype),
                                .result = call.anchors.back(),
                                .copies = phase_->slot_count++});
    }
    program_->calls.emplace_back(std::move(call));
  }

  const Schedule& schedule_;
  const Options& options_;
  LoopCompiler compile_loop_;
  std::set<int64_t> fixed_widths_;
  Plan plan_;
  std::vector<Anchor> starts_;  // By buffer.
  // The phase, fusion group and kernel that are being built.
  Phase* phase_ = nullptr;
  bool has_symbols_ = false;
  const FusionGroup* group_ = nullptr;
  FusionGroupProgram* program_ = nullptr;
  bool is_tiled_ = false;
  KernelId kernel_id_ = kNone;
  Size rows_per_unit_ = 1;
};

}  // namespace

Plan build_plan(std::shared_ptr<const Schedule> schedule, const SizeFacts& facts, int32_t input_count,
                LoopCompiler compile_loop) {
  return PlanBuilder(std::move(schedule), facts, input_count, compile_loop).run();
}

}  // namespace weft::jit
