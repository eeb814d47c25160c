#include "jit/schedule/blocks.hpp"

#include <algorithm>
#include <cmath>

#include "jit/backend.hpp"
#include "jit/schedule/loop_order.hpp"
#include "kernels/memory.hpp"
#include "trace/symbol.hpp"

namespace weft::jit {
namespace {

using kernels::ceil_div;
using kernels::round_up;

int64_t bytes_that_move_with_rows(const Stage& stage, IntArrayRef extents) {
  int64_t bytes = 0;
  for (const Operand& operand : stage.operands) {
    // Windows overlap, so they take far less than their extents say.
    const bool is_indirect = stage.indirect && &operand == stage.operands.data();
    if (operand.role == Role::index || is_indirect || is_number(operand.access.strides[0], 0)) continue;
    int64_t elements = 1;
    for (size_t dim = 0; dim < extents.size(); ++dim)
      elements *= is_number(operand.access.strides[dim], 0) ? 1 : extents[dim];
    bytes += elements * elementSize(operand.dtype);
  }
  return bytes;
}

// Equal parts of `extent`, no more than `parts`, cut at multiples of `grain` where that costs little balance.
int64_t part_size(int64_t extent, int64_t parts, int64_t grain) {
  const int64_t size = ceil_div(extent, parts);
  return std::min(extent, size >= 4 * grain ? round_up(size, grain) : size);
}

bool has_symbolic_extents(const Schedule& schedule, const Strand& strand) {
  return std::ranges::any_of(strand.stages,
                             [&](StageId id) { return !trace::is_constant(schedule.stages[id].extents); });
}

void leave_uncut(Schedule& schedule, Strand& strand) {
  const auto symbol = [](int64_t id) { return trace::graph_symbol(id, trace::kMaxElements, 1); };
  const Stage& first = schedule.stages[strand.stages.front()];
  const int64_t panel =
      first.is_tiled ? multiplier_for(first.operands[2].dtype, schedule.target.options.isa).tile_columns() : 1;
  const bool is_one_panel = strand.columns.is_constant() && strand.columns.constant() <= panel;
  strand.block_symbol = static_cast<int32_t>(schedule.symbols.size()) + schedule.block_symbols;
  schedule.block_symbols += 2;
  strand.block_units = strand.units == 1 ? 1 : symbol(strand.block_symbol);
  strand.block_columns = is_one_panel ? strand.columns : symbol(strand.block_symbol + 1);
}

}  // namespace

Ints BlockChooser::extents_of(const Stage& stage) const {
  Ints extents;
  int64_t points = 1;
  for (const Size& size : stage.extents) {
    // Only typical values, which need not agree with each other, can make an extent negative.
    extents.push_back(std::max<int64_t>(value_at(size, symbols_), 0));
    const bool overflows = __builtin_mul_overflow(points, std::max<int64_t>(extents.back(), 1), &points);
    WEFT_CHECK(stage.kind != StageKind::loop || (!overflows && points <= trace::kMaxElements),
               "eval: a size that was known only at run time gives a tensor too many elements");
  }
  return extents;
}

double BlockChooser::cycles(const Strand& strand) const {
  double sum = 0;
  for (const StageId id : strand.stages) {
    const Stage& stage = stages_[id];
    if (stage.kind == StageKind::pack && value_at(stage.spare_rows, symbols_) < 0) continue;
    sum += estimate_cycles(stage, extents_of(stage), target_);
  }
  return sum;
}

KernelLoad BlockChooser::load_of(double cycles) const {
  const double threads =
      std::clamp(cycles / target_.cycles.worth_a_thread, 1.0, static_cast<double>(target_.options.threads));
  return {.cycles = cycles, .threads = static_cast<int>(threads)};
}

// A strand that is a small part of its kernel stays whole, and runs beside the others. Ragged strands are dealt to the
// threads by size, so they may stay whole while they are larger.
int64_t BlockChooser::parts_for_threads(const Strand& strand, double cycles, const KernelLoad& load) const {
  const int threads = load.threads;
  if (threads == 1 || cycles * (is_ragged(strand) ? 2 : 4) * threads <= load.cycles) return 1;
  const double per_thread =
      std::clamp(cycles / threads / target_.cycles.worth_a_task, 1.0, target_.blocks.most_tasks_per_thread);
  return threads * static_cast<int64_t>(per_thread);
}

Cuts BlockChooser::cut(const Strand& strand, double cycles, const KernelLoad& load) const {
  Cuts cuts{.units = value_at(strand.units, symbols_), .columns = value_at(strand.columns, symbols_)};
  if (cuts.units <= 0 || cuts.columns <= 0) return {.tasks = 0};
  const Stage& first = stages_[strand.stages.front()];
  const int64_t parts = parts_for_threads(strand, cycles, load);
  if (first.is_tiled) {
    cut_into_tiles(strand, std::min<int64_t>(parts, load.threads), cuts);
  } else {
    cut_into_rows(strand, parts, load.threads, cuts);
  }
  cuts.tasks = std::min(cuts.blocks(), parts);
  return cuts;
}

void BlockChooser::cut_into_rows(const Strand& strand, int64_t parts, int threads, Cuts& cuts) const {
  int64_t for_cache = 1;
  int64_t for_accuracy = 1;
  int64_t most_for_products = cuts.units;
  for (const StageId id : strand.stages) {
    const Stage& stage = stages_[id];
    const Ints extents = extents_of(stage);
    if (strand.stages.size() > 1)
      for_cache =
          std::max(for_cache, ceil_div(bytes_that_move_with_rows(stage, extents), target_.blocks.row_block_bytes));
    if (stage.kind == StageKind::matmul && extents.size() == 3)
      most_for_products = std::min(most_for_products, extents[0] / target_.matmul.fewest_block_rows);
    for (const Instruction& instruction : stage.body) {
      if (instruction.opcode != Opcode::reduce || !is_number(stage.operands[instruction.port].access.strides[0], 0))
        continue;
      for_accuracy = std::max(for_accuracy, ceil_div(chain_length(stage, instruction, extents), kAccurateChain));
    }
  }
  int64_t blocks = std::min(std::max(parts, for_cache), most_for_products);
  blocks = std::max({blocks, for_accuracy, int64_t{1}});
  if (parts > 1) blocks = round_up(blocks, threads);
  const bool is_pack = stages_[strand.stages.front()].kind == StageKind::pack;
  cuts.block_units = part_size(cuts.units, blocks, is_pack ? 1 : target_.lanes);
}

// Each tile packs its own columns of b, and reads its own rows of a. So every cut repeats some of that, and it goes the
// way that leaves the least time for the largest tiles.
void BlockChooser::cut_into_tiles(const Strand& strand, int64_t parts, Cuts& cuts) const {
  const Stage& product = stages_[strand.stages.front()];
  const ScalarType dtype = product.operands[2].dtype;
  const kernels::Multiplier& multiplier = multiplier_for(dtype, target_.options.isa);
  const int64_t m = cuts.units;
  const int64_t n = cuts.columns;
  const int64_t panels = ceil_div(n, multiplier.tile_columns());
  const auto rows_in = [&](int64_t count) { return part_size(m, count, multiplier.tile_rows()); };
  const auto columns_in = [&](int64_t count) {
    return std::min(n, ceil_div(panels, count) * multiplier.tile_columns());
  };

  const Shape& a = product.operands[0].access.strides;
  const Shape& b = product.operands[1].access.strides;
  const double row_cost = likely(a[0]) < likely(a[2]) ? target_.matmul.transposing_cost : target_.matmul.reading_cost;
  const double column_cost = !product.b_is_packed && likely(b[1]) > likely(b[2]) ? target_.matmul.transposing_cost
                                                                                 : target_.matmul.reading_cost;
  const auto time_of_tile = [&](int64_t row_count, int64_t column_count) {
    const auto rows = static_cast<double>(rows_in(row_count));
    const auto columns = static_cast<double>(columns_in(column_count));
    return (rows * columns) + (rows * row_cost) + (columns * column_cost);
  };

  int64_t row_parts = 1;
  int64_t column_parts = 1;
  const auto cut_into = [&](int64_t factor) {
    const bool cuts_columns =
        time_of_tile(row_parts, column_parts * factor) < time_of_tile(row_parts * factor, column_parts);
    (cuts_columns ? column_parts : row_parts) *= factor;
  };
  cut_into(parts);
  if (strand.stages.size() > 1) {
    const int64_t growth = std::clamp<int64_t>(value_at(product.extents[2], symbols_) / target_.blocks.short_sum, 1,
                                               target_.blocks.most_epilogue_growth);
    while (rows_in(row_parts) > growth * target_.blocks.epilogue_bytes / elementSize(dtype) / columns_in(column_parts))
      cut_into(2);
  }
  cuts.block_units = rows_in(row_parts);
  cuts.block_columns = columns_in(column_parts);
}

void choose_blocks(Schedule& schedule) {
  std::vector<int64_t> typical_values;
  typical_values.reserve(schedule.symbols.size());
  for (const SymbolSource& symbol : schedule.symbols) typical_values.push_back(symbol.typical);
  const BlockChooser chooser(schedule, typical_values);
  for (Kernel& kernel : schedule.kernels) {
    double total = 0;
    double certain = 0;
    for (Strand& strand : kernel.strands) {
      strand.cycles = chooser.cycles(strand);
      total += strand.cycles;
      if (!has_symbolic_extents(schedule, strand)) certain += strand.cycles;
    }
    const KernelLoad load = chooser.load_of(total);
    int64_t tasks = 0;
    for (Strand& strand : kernel.strands) {
      // A strand that is cut now must suit a run on which the others turn out small.
      const bool is_late = has_symbolic_extents(schedule, strand);
      const Cuts cuts = chooser.cut(strand, strand.cycles, is_late ? load : chooser.load_of(certain));
      tasks += cuts.tasks;
      strand.tasks = cuts.tasks;
      strand.block_units = cuts.block_units;
      strand.block_columns = cuts.block_columns;
      if (is_late) leave_uncut(schedule, strand);
    }
    kernel.threads = static_cast<int>(std::clamp<int64_t>(tasks, 1, load.threads));
  }
}

}  // namespace weft::jit
