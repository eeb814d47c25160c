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

using trace::rank;

// Narrow rows get code for their exact width. Wider ones share code that takes the width as an argument, and so do
// ragged pieces, whose many widths would cost more to compile than they save.
std::set<int64_t> choose_fixed_widths(const Schedule& schedule) {
  constexpr int64_t kWidestFixedRow = 128;
  constexpr size_t kMostWidths = 8;
  std::map<int64_t, int64_t> points_by_width;
  int64_t all_points = 0;
  for (const Stage& stage : schedule.stages) {
    const int64_t width = stage.extents[stage.vector_dim];
    if (stage.kind != StageKind::loop || rank(stage.extents) == 1 || width > kWidestFixedRow) continue;
    points_by_width[width] += trace::numel(stage.extents);
    all_points += trace::numel(stage.extents);
  }
  std::set<int64_t> widths;
  for (const auto& [width, points] : points_by_width) {
    if (points_by_width.size() <= kMostWidths || points > all_points / 4) widths.insert(width);
  }
  return widths;
}

// An operand as a block sees it. Its strides are in bytes.
struct Bound {
  ScalarType dtype = kFloat32;
  int64_t element_bytes = 1;
  Anchor anchor;
  Shape strides;
};

int64_t reserve(int64_t& top, int64_t bytes) {
  return std::exchange(top, top + kernels::round_up(bytes, kernels::kAlignment));
}

int64_t count_results(const Stage& stage, const Operand& result) {
  int64_t count = 1;
  for (int dim = 0; dim < rank(stage.extents); ++dim) count *= result.access.strides[dim] != 0 ? stage.extents[dim] : 1;
  return count;
}

// Outer loops, rows, columns. The other dims keep their order, and kNone stands in for the rows if there is no other.
Shape loop_order(int rank, int vector_dim) {
  Shape dims;
  for (int dim = 0; dim < rank; ++dim) {
    if (dim != vector_dim) dims.push_back(dim);
  }
  if (dims.empty()) dims.push_back(kNone);
  dims.push_back(vector_dim);
  return dims;
}

class PlanBuilder {
 public:
  PlanBuilder(const Schedule& schedule, int32_t input_count, const Options& options)
      : schedule_(schedule),
        options_(options),
        memory_(plan_memory(schedule)),
        fixed_widths_(choose_fixed_widths(schedule)) {
    plan_.input_count = input_count;
  }

  Plan run() && {
    for (const Buffer& buffer : schedule_.buffers) {
      if (buffer.kind == BufferKind::output) plan_.outputs.push_back({.bytes = buffer.bytes});
      if (buffer.is_witness) ++plan_.witness_count;
    }
    for (const Reuse& reuse : schedule_.reuses) {
      plan_.outputs[schedule_.buffers[reuse.output].index].reused_input = schedule_.buffers[reuse.input].index;
    }
    for (const Kernel& kernel : schedule_.kernels) add_launch(kernel);
    return std::move(plan_);
  }

 private:
  void add_launch(const Kernel& kernel) {
    Launch launch{.strands = {}, .tasks = {}, .threads = kernel.threads};
    arena_top_ = memory_.arena_bytes;
    is_interpreted_ = options_.isa == kernels::Isa::portable;
    for (const Strand& strand : kernel.strands) {
      for (int32_t task = 0; task < strand.tasks; ++task)
        launch.tasks.push_back({.strand = static_cast<int32_t>(launch.strands.size()), .index = task});
      launch.strands.push_back(build_strand(strand));
    }
    // Threads start on equal runs of this list. Each strand's first task comes early, and its last late, so a thread
    // keeps to the same rows from one kernel to the next.
    std::ranges::stable_sort(launch.tasks, {}, [&](const Task& task) {
      const int64_t tasks = kernel.strands[task.strand].tasks;
      return tasks > 1 ? int64_t{task.index} * kernel.threads / tasks : task.strand % kernel.threads;
    });
    plan_.arena_bytes = std::max(plan_.arena_bytes, arena_top_);
    plan_.threads = std::max(plan_.threads, kernel.threads);
    plan_.launches.push_back(std::move(launch));
    if (!kernel.waits_for_checks) ++plan_.launches_before_checks;
    if (is_interpreted_) ++plan_.interpreted_launches;
  }

  StrandProgram build_strand(const Strand& strand) {
    program_ = {.cuts = strand, .calls = {}, .reductions = {}};
    is_tiled_ = schedule_.stages[strand.stages.front()].is_tiled;
    scratch_top_ = memory_.scratch_bytes[strand.stages.front()];
    int64_t product_scratch = 0;
    for (const StageId id : strand.stages) {
      stage_id_ = id;
      const Stage& stage = schedule_.stages[id];
      switch (stage.kind) {
        case StageKind::loop: add_loop(stage); break;
        case StageKind::matmul: product_scratch = std::max(product_scratch, add_product(stage)); break;
        case StageKind::pack: add_pack(stage); break;
        case StageKind::routine: add_routine(stage); break;
        case StageKind::join: break;
      }
    }
    program_.product_scratch_offset = reserve(scratch_top_, product_scratch);
    plan_.scratch_bytes = std::max(plan_.scratch_bytes, scratch_top_);
    plan_.call_count += std::ssize(strand.stages);
    return std::move(program_);
  }

  // ---- Addresses ----

  int32_t first_output_base() const { return kFixedBases + plan_.input_count; }

  Anchor start_of(BufferId id) const {
    if (id == kNone) return {};
    const Buffer& buffer = schedule_.buffers[id];
    switch (buffer.kind) {
      case BufferKind::scalars: return {.base = kScalarBase};
      case BufferKind::input: return {.base = kFixedBases + buffer.index};
      case BufferKind::output: return {.base = first_output_base() + buffer.index};
      case BufferKind::temporary: break;
    }
    return {.base = memory_.places[id].is_in_scratch ? kScratchBase : kArenaBase, .offset = memory_.places[id].offset};
  }

  int64_t rows_per_unit(const Stage& stage) const { return stage.extents[0] / program_.cuts.units; }

  Bound bind(const Stage& stage, const Operand& operand) {
    const int64_t size = operand.role == Role::index ? 1 : elementSize(operand.dtype);
    Bound bound{.dtype = operand.dtype,
                .element_bytes = size,
                .anchor = start_of(operand.buffer),
                .strides = operand.access.strides};
    Anchor& anchor = bound.anchor;
    anchor.offset += operand.access.offset * size;
    for (int64_t& stride : bound.strides) stride *= size;

    if (anchor.base != kScratchBase) {
      anchor.per_unit = bound.strides[0] * rows_per_unit(stage);
      if (is_tiled_) anchor.per_column = bound.strides[1];
    } else if (is_tiled_ && program_.cuts.blocks() > 1) {
      bound.strides[0] = program_.cuts.block_columns * size;
    }
    for (const Shift& shift : operand.access.shifts) {
      plan_.shifted_bases.push_back(
          {.base = anchor.base, .scalar = shift.scalar, .bytes_per_index = shift.stride * size});
      anchor.base = first_output_base() + static_cast<int32_t>(plan_.outputs.size() + plan_.shifted_bases.size()) - 1;
    }
    return bound;
  }

  // ---- Loops ----

  void add_loop(const Stage& stage) {
    std::vector<Bound> ports;
    ports.reserve(stage.operands.size());
    for (const Operand& operand : stage.operands) ports.push_back(bind(stage, operand));

    std::vector<Instruction> body;
    std::vector<int32_t> position(stage.body.size());
    for (size_t i = 0; i < stage.body.size(); ++i) {
      Instruction instruction = stage.body[i];
      for (int32_t& operand : instruction.operands) operand = operand == kNone ? kNone : position[operand];
      if (instruction.opcode == Opcode::reduce) prepare_reduction(stage, instruction, ports[instruction.port], body);
      position[i] = static_cast<int32_t>(body.size());
      body.push_back(instruction);
    }
    add_call(stage.extents, stage.vector_dim, ports, std::move(body));
  }

  void prepare_reduction(const Stage& stage, Instruction& reduction, Bound& port, std::vector<Instruction>& body) {
    const ReductionShape shape = reduction_shape(stage, reduction, rows_per_unit(stage) * program_.cuts.block_units);
    if (shape.is_widened) {
      body.push_back(
          {.opcode = Opcode::compute, .op = ScalarOp::cast, .dtype = kFloat64, .operands = reduction.operands});
      reduction.operands[0] = static_cast<int32_t>(body.size()) - 1;
      reduction.dtype = kFloat64;
    }
    if (shape.is_row_wise) return;
    reduction.opcode = Opcode::accumulate;
    if (shape.is_deferred()) {
      defer(stage, reduction, shape, port);
    } else {
      add_clearing_call(stage, reduction, port);
    }
  }

  // Points the port at partial results in scratch, laid out as the real ones are.
  void defer(const Stage& stage, const Instruction& reduction, const ReductionShape& shape, Bound& port) {
    const Partials partials{
        .op = reduction.op, .dtype = reduction.dtype, .count = count_results(stage, stage.operands[reduction.port])};
    const int64_t size = elementSize(reduction.dtype);
    const bool loses_accuracy = reduction.dtype == kFloat32 && reduction.op == ScalarOp::add;
    DeferredReduction deferred{
        .partials = partials,
        .scratch_offset = reserve(scratch_top_, partials.count * size),
        .blocks_per_fold = loses_accuracy ? std::max<int64_t>(1, kAccurateChain / shape.chain) : INT64_MAX,
        .totals_stride = kernels::round_up(partials.total_bytes(), kernels::kAlignment),
        .result_dtype = port.dtype,
        .result = port.anchor};
    deferred.totals_offset = reserve(arena_top_, deferred.totals_stride * program_.cuts.tasks);
    program_.reductions.push_back(deferred);

    for (int64_t& stride : port.strides) stride = stride / port.element_bytes * size;
    port.dtype = reduction.dtype;
    port.element_bytes = size;
    port.anchor = {
        .base = kScratchBase, .offset = deferred.scratch_offset, .per_unit = port.strides[0] * rows_per_unit(stage)};
  }

  // Stores the reduction's identity in the block's results.
  void add_clearing_call(const Stage& stage, const Instruction& reduction, const Bound& port) {
    Shape extents = stage.extents;
    int vector_dim = 0;
    for (int dim = 0; dim < rank(extents); ++dim) {
      if (port.strides[dim] == 0) extents[dim] = dim == 0 ? 0 : 1;
      if (port.strides[dim] == port.element_bytes) vector_dim = dim;
    }
    const Instruction identity{.dtype = port.dtype, .bits = identity_bits(reduction.op, port.dtype)};
    add_call(extents, vector_dim, {port},
             {identity, {.opcode = Opcode::store, .dtype = port.dtype, .port = 0, .operands = {0, kNone, kNone}}});
  }

  static Step step_of(const Bound& port, int dim) {
    if (port.strides[dim] == 0) return Step::none;
    return port.strides[dim] == port.element_bytes ? Step::unit : Step::strided;
  }

  // A first extent of 0 stands for a single row that blocks do not cut.
  void add_call(Shape extents, int vector_dim, const std::vector<Bound>& ports, std::vector<Instruction> body) {
    LoopCall call;
    call.stage = stage_id_;
    call.rows_per_unit = extents[0] / program_.cuts.units;
    const bool is_cut = extents[0] > 0;
    extents[0] = std::max<int64_t>(extents[0], 1);

    const Shape dims = loop_order(rank(extents), vector_dim);
    const bool has_rows = dims.front() != kNone;
    for (int i = 0; i < rank(dims); ++i) {
      call.extents.push_back(dims[i] == kNone ? 1 : extents[dims[i]]);
      if (dims[i] == 0 && is_cut) call.unit_dim = i;
      if (dims[i] == 1 && is_tiled_) call.column_dim = i;
      if (i + 2 >= rank(dims)) continue;
      for (const Bound& port : ports) call.outer_strides.push_back(port.strides[dims[i]]);
    }

    Loop loop{.ports = {}, .body = std::move(body), .fixed_columns = 0};
    for (const Bound& port : ports) {
      const int64_t row_stride = has_rows ? port.strides[dims[dims.size() - 2]] : 0;
      loop.ports.push_back(
          {.dtype = port.dtype, .column_step = step_of(port, vector_dim), .moves_with_row = row_stride != 0});
      call.ports.push_back(
          {.anchor = port.anchor, .row_stride = row_stride, .column_stride = port.strides[vector_dim]});
    }
    const Strand& cuts = program_.cuts;
    const bool columns_vary = vector_dim == 0 ? is_cut && cuts.row_blocks() > 1 : cuts.column_blocks() > 1;
    const int64_t columns = extents[vector_dim];
    if (!columns_vary && (has_rows ? fixed_widths_.contains(columns) : columns == 1)) loop.fixed_columns = columns;

    const bool is_compiled =
        options_.uses(Pass::single_op) || std::ranges::count(loop.body, Opcode::compute, &Instruction::opcode) > 1;
    is_interpreted_ = is_interpreted_ || !is_compiled;
    if (options_.uses(Pass::shuffle)) find_records(call, loop);
    call.loop = find_or_compile(std::move(loop), is_compiled ? options_.isa : kernels::Isa::portable);
    plan_.most_ports = std::max(plan_.most_ports, call.ports.size());
    program_.calls.emplace_back(std::move(call));
  }

  // ---- Products and library calls ----

  static kernels::Matrix matrix_of(const Bound& bound, int row_dim, int column_dim) {
    return {.row_stride = bound.strides[row_dim] / bound.element_bytes,
            .column_stride = bound.strides[column_dim] / bound.element_bytes};
  }

  // Returns the scratch that it needs.
  int64_t add_product(const Stage& stage) {
    const std::array bound{bind(stage, stage.operands[0]), bind(stage, stage.operands[1]),
                           bind(stage, stage.operands[2])};
    const int m = rank(stage.extents) - 3;
    const int n = m + 1;
    const int k = m + 2;
    ProductCall call;
    call.multiplier = &multiplier_for(bound[2].dtype, options_.isa);
    call.product = {.m = stage.extents[m],
                    .n = stage.extents[n],
                    .k = stage.extents[k],
                    .a = matrix_of(bound[0], m, k),
                    .b = matrix_of(bound[1], k, n),
                    .c = matrix_of(bound[2], m, n),
                    .b_is_packed = stage.b_is_packed};
    call.anchors = {bound[0].anchor, bound[1].anchor, bound[2].anchor};
    call.rows_per_unit = rows_per_unit(stage);
    call.is_tiled = stage.is_tiled;
    if (stage.b_is_packed) {
      const int64_t panel = call.multiplier->tile_columns();
      call.anchors[1].per_column = call.multiplier->packed_bytes(call.product.k, panel) / panel;
    }
    for (int dim = 0; dim < m; ++dim) {
      call.batch.push_back(stage.extents[dim]);
      for (const Bound& operand : bound) call.batch_strides.push_back(operand.strides[dim]);
    }

    kernels::Product largest = call.product;
    if (m == 0) largest.m = call.rows_per_unit * program_.cuts.block_units;
    if (stage.is_tiled) largest.n = program_.cuts.block_columns;
    const int64_t scratch = call.multiplier->scratch_bytes(largest);
    plan_.most_ports = std::max(plan_.most_ports, bound.size());
    program_.calls.emplace_back(std::move(call));
    return scratch;
  }

  void add_pack(const Stage& stage) {
    Bound source = bind(stage, stage.operands[0]);
    Bound packed = bind(stage, stage.operands[1]);
    const kernels::Multiplier& multiplier = multiplier_for(source.dtype, options_.isa);
    source.anchor.per_unit = multiplier.tile_columns() * source.strides[2];
    packed.anchor.per_unit = multiplier.packed_bytes(stage.extents[1], multiplier.tile_columns());
    program_.calls.emplace_back(PackCall{.multiplier = &multiplier,
                                         .source = matrix_of(source, 1, 2),
                                         .k = stage.extents[1],
                                         .n = stage.extents[2],
                                         .anchors = {source.anchor, packed.anchor}});
  }

  void add_routine(const Stage& stage) {
    const Operand& target = stage.operands.back();
    RoutineCall call;
    call.routine = stage.routine;
    call.dtype = stage.operands.front().dtype;
    call.rows_per_unit = rows_per_unit(stage);
    call.extents = stage.extents;
    for (size_t i = 0; i < stage.operands.size(); ++i) {
      call.anchors.at(i) = bind(stage, stage.operands[i]).anchor;
      call.strides.at(i) = stage.operands[i].access.strides;
    }
    call.indexed_stride = target.indexed_stride;
    if (is_scatter(stage.routine))
      call.cleared_bytes = count_results(stage, target) * target.indexed_extent * elementSize(target.dtype);
    program_.calls.emplace_back(std::move(call));
  }

  const Schedule& schedule_;
  const Options& options_;
  MemoryPlan memory_;
  std::set<int64_t> fixed_widths_;
  Plan plan_;
  // Of the launch that is being built.
  int64_t arena_top_ = 0;
  bool is_interpreted_ = false;
  // Of the strand that is being built.
  StrandProgram program_;
  StageId stage_id_ = kNone;
  bool is_tiled_ = false;
  int64_t scratch_top_ = 0;
};

}  // namespace

Plan build_plan(const Schedule& schedule, int32_t input_count, const Options& options) {
  return PlanBuilder(schedule, input_count, options).run();
}

}  // namespace weft::jit
