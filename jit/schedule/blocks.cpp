#include "jit/schedule/blocks.hpp"

#include <algorithm>
#include <cmath>

#include "jit/backend.hpp"
#include "jit/schedule/library_kernel.hpp"
#include "jit/schedule/loop_order.hpp"
#include "kernels/memory.hpp"
#include "trace/symbol.hpp"

namespace weft::jit {
namespace {

using kernels::ceil_div;
using kernels::round_up;

int64_t bytes_that_move_with_rows(const Kernel& kernel, IntArrayRef extents) {
  int64_t bytes = 0;
  for (const Operand& operand : kernel.operands) {
    // The rows of an im2col view overlap, so it touches far less memory than its extents suggest.
    if (operand.role == Role::index || kernel.is_indirect(operand) || is_number(operand.access.strides[0], 0)) continue;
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

bool has_symbolic_extents(const Schedule& schedule, const FusionGroup& group) {
  return std::ranges::any_of(group.kernels,
                             [&](KernelId id) { return !trace::is_constant(schedule.kernels[id].extents); });
}

void use_symbolic_blocks(Schedule& schedule, FusionGroup& group) {
  const auto symbol = [](int64_t id) { return trace::graph_symbol(id, trace::kMaxElements, 1); };
  const Kernel& first = schedule.kernels[group.kernels.front()];
  const int64_t panel =
      first.is_tiled ? multiplier_for(first.operands[2].dtype, schedule.target.options.isa).tile_columns() : 1;
  const bool is_one_panel = group.columns.is_constant() && group.columns.constant() <= panel;
  group.block_symbol = static_cast<int32_t>(schedule.symbols.size()) + schedule.block_symbols;
  schedule.block_symbols += 2;
  group.block_units = group.units == 1 ? 1 : symbol(group.block_symbol);
  group.block_columns = is_one_panel ? group.columns : symbol(group.block_symbol + 1);
}

}  // namespace

Ints BlockChooser::extents_of(const Kernel& kernel) const {
  Ints extents;
  int64_t points = 1;
  for (const Size& size : kernel.extents) {
    // Only size hints, which need not be consistent with each other, can make an extent negative.
    extents.push_back(std::max<int64_t>(value_at(size, symbols_), 0));
    const bool overflows = __builtin_mul_overflow(points, std::max<int64_t>(extents.back(), 1), &points);
    WEFT_CHECK(kernel.kind != KernelKind::loop || (!overflows && points <= trace::kMaxElements),
               "eval: a size that was known only at run time gives a tensor too many elements");
  }
  return extents;
}

double BlockChooser::cycles(const FusionGroup& group) const {
  double sum = 0;
  for (const KernelId id : group.kernels) {
    const Kernel& kernel = kernels_[id];
    if (kernel.kind == KernelKind::pack && value_at(kernel.spare_rows, symbols_) < 0) continue;
    sum += estimate_cycles(kernel, extents_of(kernel), target_);
  }
  return sum;
}

LaunchCost BlockChooser::cost_of(double cycles) const {
  const double threads =
      std::clamp(cycles / target_.cycles.worth_a_thread, 1.0, static_cast<double>(target_.options.threads));
  return {.cycles = cycles, .threads = static_cast<int>(threads)};
}

// A fusion group that is a small part of its launch is not split, and runs beside the others. Ragged groups are dealt
// to the threads largest first, which balances well enough that they may be twice as large.
int64_t BlockChooser::parts_for_threads(const FusionGroup& group, double cycles, const LaunchCost& cost) const {
  const int threads = cost.threads;
  if (threads == 1 || cycles * (is_ragged(group) ? 2 : 4) * threads <= cost.cycles) return 1;
  const double per_thread =
      std::clamp(cycles / threads / target_.cycles.worth_a_task, 1.0, target_.blocks.most_tasks_per_thread);
  return threads * static_cast<int64_t>(per_thread);
}

Cuts BlockChooser::cut(const FusionGroup& group, double cycles, const LaunchCost& cost) const {
  Cuts cuts{.units = value_at(group.units, symbols_), .columns = value_at(group.columns, symbols_)};
  if (cuts.units <= 0 || cuts.columns <= 0) return {.tasks = 0};
  const Kernel& first = kernels_[group.kernels.front()];
  int64_t parts = parts_for_threads(group, cycles, cost);
  for (const KernelId id : group.kernels) {
    // Each task clears and adds a copy of such a result, which must cost little beside its rows.
    const std::optional<Size> summed = kernels_[id].library ? kernels_[id].library->summed_elements() : std::nullopt;
    if (!summed) continue;
    const int64_t terms = trace::numel(extents_of(kernels_[id])) / std::max<int64_t>(value_at(*summed, symbols_), 1);
    const int64_t worthwhile = std::max<int64_t>(terms / target_.blocks.terms_per_copy, 1);
    parts = std::min({parts, int64_t{cost.threads}, worthwhile});
  }
  if (first.is_tiled) {
    cut_into_tiles(group, parts, cost.threads, cuts);
  } else {
    cut_into_rows(group, parts, cost.threads, cuts);
  }
  cuts.tasks = std::min(cuts.blocks(), parts);
  return cuts;
}

void BlockChooser::cut_into_rows(const FusionGroup& group, int64_t parts, int threads, Cuts& cuts) const {
  int64_t for_cache = 1;
  int64_t for_accuracy = 1;
  int64_t most_for_matmuls = cuts.units;
  bool has_long_units = false;  // Vectors then lie within a unit, so any number of units fills them.
  for (const KernelId id : group.kernels) {
    const Kernel& kernel = kernels_[id];
    const Ints extents = extents_of(kernel);
    if (group.kernels.size() > 1 ||
        (kernel.kind == KernelKind::loop && choose_row_dim(kernel.extents, kernel.vector_dim, target_) == 0))
      for_cache =
          std::max(for_cache, ceil_div(bytes_that_move_with_rows(kernel, extents), target_.blocks.row_block_bytes));
    if (kernel.kind == KernelKind::matmul && extents.size() == 3)
      most_for_matmuls = std::min(most_for_matmuls, extents[0] / target_.matmul.fewest_block_rows);
    if (kernel.library && kernel.library->block_rows() > 0) {
      most_for_matmuls = std::min(most_for_matmuls, ceil_div(extents[0], kernel.library->block_rows()));
      has_long_units = true;
    }
    for (const Instruction& instruction : kernel.body) {
      if (instruction.opcode != Opcode::reduce || !is_number(kernel.operands[instruction.port].access.strides[0], 0))
        continue;
      for_accuracy = std::max(for_accuracy, ceil_div(chain_length(kernel, instruction, extents), kAccurateChain));
    }
  }
  int64_t blocks = std::min(std::max(parts, for_cache), most_for_matmuls);
  blocks = std::max({blocks, for_accuracy, int64_t{1}});
  if (parts > 1) blocks = round_up(blocks, threads);
  const bool is_pack = kernels_[group.kernels.front()].kind == KernelKind::pack;
  cuts.block_units = part_size(cuts.units, blocks, is_pack || has_long_units ? 1 : target_.lanes);
}

// Each tile packs its own columns of b and reads its own rows of a, so every cut repeats some of that work. The grid
// is the one whose threads would finish first. It then gets more tiles if they cost almost nothing, so that one slow
// core does not set the pace.
void BlockChooser::cut_into_tiles(const FusionGroup& group, int64_t parts, int threads, Cuts& cuts) const {
  const Kernel& matmul = kernels_[group.kernels.front()];
  const ScalarType dtype = matmul.operands[2].dtype;
  const kernels::Multiplier& multiplier = multiplier_for(dtype, target_.options.isa);
  const int64_t m = cuts.units;
  const int64_t n = cuts.columns;
  const int64_t panels = ceil_div(n, multiplier.tile_columns());
  const auto rows_in = [&](int64_t count) { return part_size(m, count, multiplier.tile_rows()); };
  const auto columns_in = [&](int64_t count) {
    return std::min(n, ceil_div(panels, count) * multiplier.tile_columns());
  };

  const Shape& a = matmul.operands[0].access.strides;
  const Shape& b = matmul.operands[1].access.strides;
  const double row_cost =
      planning_size(a[0]) < planning_size(a[2]) ? target_.matmul.transposing_cost : target_.matmul.reading_cost;
  const double column_cost = !matmul.b_is_packed && planning_size(b[1]) > planning_size(b[2])
                                 ? target_.matmul.transposing_cost
                                 : target_.matmul.reading_cost;
  const auto time_of_tile = [&](int64_t row_count, int64_t column_count) {
    const auto rows = static_cast<double>(rows_in(row_count));
    const auto columns = static_cast<double>(columns_in(column_count));
    return (rows * columns) + (rows * row_cost) + (columns * column_cost);
  };

  int64_t row_parts = 1;
  int64_t column_parts = 1;
  const int64_t tiles = std::min<int64_t>(parts, threads);
  for (int64_t rows = 1; rows <= tiles; ++rows) {
    if (time_of_tile(rows, tiles / rows) > time_of_tile(row_parts, column_parts)) continue;
    row_parts = rows;
    column_parts = tiles / rows;
  }
  const auto cuts_columns = [&] {
    return time_of_tile(row_parts, 2 * column_parts) < time_of_tile(2 * row_parts, column_parts);
  };
  const auto halve = [&] { (cuts_columns() ? column_parts : row_parts) *= 2; };
  const double affordable = time_of_tile(row_parts, column_parts) * target_.matmul.most_cost_of_spare_tiles;
  for (int64_t share = 2; share * tiles <= parts; share *= 2) {
    if (static_cast<double>(share) *
            std::min(time_of_tile(row_parts, 2 * column_parts), time_of_tile(2 * row_parts, column_parts)) >
        affordable)
      break;
    halve();
  }
  if (group.kernels.size() > 1) {
    const int64_t growth = std::clamp<int64_t>(value_at(matmul.extents[2], symbols_) / target_.blocks.short_sum, 1,
                                               target_.blocks.most_epilogue_growth);
    while (rows_in(row_parts) > growth * target_.blocks.epilogue_bytes / elementSize(dtype) / columns_in(column_parts))
      halve();
  }
  cuts.block_units = rows_in(row_parts);
  cuts.block_columns = columns_in(column_parts);
}

void choose_blocks(Schedule& schedule) {
  std::vector<int64_t> hints;
  hints.reserve(schedule.symbols.size());
  for (const SymbolSource& symbol : schedule.symbols) hints.push_back(symbol.hint);
  const BlockChooser chooser(schedule, hints);
  for (Launch& launch : schedule.launches) {
    double total = 0;
    double static_cycles = 0;
    for (FusionGroup& group : launch.groups) {
      group.cycles = chooser.cycles(group);
      total += group.cycles;
      if (!has_symbolic_extents(schedule, group)) static_cycles += group.cycles;
    }
    const LaunchCost cost = chooser.cost_of(total);
    int64_t tasks = 0;
    for (FusionGroup& group : launch.groups) {
      // Static cuts are fixed here, so they must also suit a run on which the dynamic groups turn out small.
      const bool is_dynamic = has_symbolic_extents(schedule, group);
      const Cuts cuts = chooser.cut(group, group.cycles, is_dynamic ? cost : chooser.cost_of(static_cycles));
      tasks += cuts.tasks;
      group.tasks = cuts.tasks;
      group.block_units = cuts.block_units;
      group.block_columns = cuts.block_columns;
      if (is_dynamic) use_symbolic_blocks(schedule, group);
    }
    launch.threads = static_cast<int>(std::clamp<int64_t>(tasks, 1, cost.threads));
  }
}

}  // namespace weft::jit
