#include "jit/schedule/blocks.hpp"

#include <algorithm>
#include <cmath>

#include "jit/backend.hpp"
#include "jit/schedule/loop_order.hpp"
#include "kernels/memory.hpp"

namespace weft::jit {
namespace {

using kernels::ceil_div;
using kernels::round_up;

// Handing work to another thread costs a few microseconds, and a thread that is late should still find some.
constexpr double kCyclesWorthAThread = 12'000;
constexpr double kCyclesWorthATask = 150'000;
constexpr int64_t kMostTasksPerThread = 4;

// What one stage of a chain may touch in a block: enough to hide a call's overhead, well inside the L2 cache.
constexpr int64_t kChainBlockBytes = int64_t{96} << 10;
constexpr int64_t kEpilogueBlockBytes = int64_t{256} << 10;
// Every block reads all of a product's b, so it must have enough rows to repay that.
constexpr int64_t kFewestProductRows = 48;

int64_t bytes_that_move_with_rows(const Stage& stage) {
  int64_t bytes = 0;
  for (const Operand& operand : stage.operands) {
    if (operand.role == Role::index || operand.access.strides[0] == 0) continue;
    int64_t elements = 1;
    for (size_t dim = 0; dim < stage.extents.size(); ++dim)
      elements *= operand.access.strides[dim] != 0 ? stage.extents[dim] : 1;
    bytes += elements * elementSize(operand.dtype);
  }
  return bytes;
}

// Equal parts of `extent`, no more than `parts`, cut at multiples of `grain` where that costs little balance.
int64_t part_size(int64_t extent, int64_t parts, int64_t grain) {
  const int64_t size = ceil_div(extent, parts);
  return std::min(extent, size >= 4 * grain ? round_up(size, grain) : size);
}

class BlockChooser {
 public:
  BlockChooser(const std::vector<Stage>& stages, const Options& options) : stages_(stages), options_(options) {}

  void choose(Kernel& kernel) const {
    double total = 0;
    for (const Strand& strand : kernel.strands) total += cycles(strand);
    kernel.threads =
        static_cast<int>(std::clamp(total / kCyclesWorthAThread, 1.0, static_cast<double>(options_.threads)));

    int64_t tasks = 0;
    for (Strand& strand : kernel.strands) {
      const int64_t parts = parts_for_threads(cycles(strand), total, kernel.threads);
      if (stages_[strand.stages.front()].is_tiled) {
        cut_into_tiles(strand, std::min<int64_t>(parts, kernel.threads));
      } else {
        cut_into_rows(strand, parts, kernel.threads);
      }
      strand.tasks = std::min(strand.blocks(), parts);
      tasks += strand.tasks;
    }
    kernel.threads = static_cast<int>(std::min<int64_t>(kernel.threads, tasks));
  }

 private:
  double cycles(const Strand& strand) const {
    double sum = 0;
    for (const StageId id : strand.stages) sum += estimate_cycles(stages_[id], vector_lanes(options_.isa));
    return sum;
  }

  // A strand that is a small part of its kernel stays whole, and runs beside the others.
  static int64_t parts_for_threads(double cycles, double kernel_cycles, int threads) {
    if (threads == 1 || cycles * 4 * threads <= kernel_cycles) return 1;
    const double per_thread = std::clamp(cycles / threads / kCyclesWorthATask, 1.0, double{kMostTasksPerThread});
    return threads * static_cast<int64_t>(per_thread);
  }

  void cut_into_rows(Strand& strand, int64_t parts, int threads) const {
    int64_t for_cache = 1;
    int64_t for_accuracy = 1;
    int64_t most_for_products = strand.units;
    for (const StageId id : strand.stages) {
      const Stage& stage = stages_[id];
      if (strand.stages.size() > 1)
        for_cache = std::max(for_cache, ceil_div(bytes_that_move_with_rows(stage), kChainBlockBytes));
      if (stage.b_is_packed) most_for_products = std::min(most_for_products, stage.extents[0] / kFewestProductRows);
      for (const Instruction& instruction : stage.body) {
        if (instruction.opcode != Opcode::reduce || stage.operands[instruction.port].access.strides[0] != 0) continue;
        const int64_t chain = reduction_shape(stage, instruction, stage.extents[0]).chain;
        for_accuracy = std::max(for_accuracy, ceil_div(chain, kAccurateChain));
      }
    }
    int64_t blocks = std::min(std::max(parts, for_cache), most_for_products);
    blocks = std::max({blocks, for_accuracy, int64_t{1}});
    if (parts > 1) blocks = round_up(blocks, threads);
    const bool is_pack = stages_[strand.stages.front()].kind == StageKind::pack;
    strand.block_units = part_size(strand.units, blocks, is_pack ? 1 : vector_lanes(options_.isa));
  }

  // Each tile packs its own columns of b, and reads its own rows of a. Cutting the longer side repeats the least.
  void cut_into_tiles(Strand& strand, int64_t parts) const {
    const Stage& product = stages_[strand.stages.front()];
    const ScalarType dtype = product.operands[2].dtype;
    const kernels::Multiplier& multiplier = multiplier_for(dtype, options_.isa);
    const int64_t m = strand.units;
    const int64_t n = strand.columns = product.extents[1];
    const int64_t panels = ceil_div(n, multiplier.tile_columns());
    const int64_t strips = ceil_div(m, multiplier.tile_rows());

    int64_t row_parts = 1;
    int64_t column_parts = 1;
    const auto cut_into = [&](int64_t factor) {
      const bool cuts_columns = 2 * n / column_parts >= m / row_parts && panels >= 2 * column_parts * factor;
      (cuts_columns || strips < row_parts * factor ? column_parts : row_parts) *= factor;
    };
    cut_into(parts);
    if (strand.stages.size() > 1) {
      while (ceil_div(m, row_parts) * ceil_div(n, column_parts) * elementSize(dtype) > kEpilogueBlockBytes) cut_into(2);
    }
    strand.block_units = part_size(m, row_parts, multiplier.tile_rows());
    strand.block_columns = std::min(n, ceil_div(panels, column_parts) * multiplier.tile_columns());
  }

  const std::vector<Stage>& stages_;
  const Options& options_;
};

}  // namespace

void choose_blocks(Schedule& schedule, const Options& options) {
  const BlockChooser chooser(schedule.stages, options);
  for (Kernel& kernel : schedule.kernels) chooser.choose(kernel);
}

}  // namespace weft::jit
