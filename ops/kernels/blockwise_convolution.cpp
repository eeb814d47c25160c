// Chooses among the methods of convolution_method.hpp and the implicit GEMM, for a float32 convolution or one of its
// gradients, and cuts the work into parts for the threads.
#include <algorithm>
#include <cmath>
#include <optional>

#include "jit/schedule/library_kernel.hpp"
#include "kernels/memory.hpp"
#include "ops/kernels/convolution_method.hpp"
#include "ops/kernels/registry.hpp"
#include "ops/kernels/winograd_transforms.hpp"

namespace weft::ops {
namespace {

using blockwise::Direction;
using blockwise::Problem;
using blockwise::Run;
using kernels::ceil_div;

// Parts take input channels in multiples of a cache line.
constexpr int64_t kInputGrain = blockwise::ScratchAllocator::kLineWords;

// Ranges of tiles, by ranges of input channels, by ranges of output channels.
struct Grid {
  int64_t tiles = 1;
  int64_t inputs = 1;
  int64_t outputs = 1;

  int64_t parts() const { return tiles * inputs * outputs; }
  // Cutting the dim that is summed over gives this many partial results, which a reduction then adds.
  int64_t partial_sums(const Problem& problem) const { return problem.is_gradient() ? tiles : inputs; }
};

// Strips of whole rows of tiles, which all have one size: each row, or else each image.
Size strips_of(const Problem& problem, int64_t tile) {
  const std::optional<Size> rows = exact_quotient(problem.outputs[1], tile);
  return problem.outputs[0] * rows.value_or(1);
}

// The parts are either a grid, or blocks of strips that the scheduler cuts. Only those can have an epilogue.
struct Partition {
  std::shared_ptr<const blockwise::Method> method{};
  int64_t tile = 1;  // Its side.
  Grid grid{};
  int64_t block_strips = 0;  // 0 for a grid.
  double cycles = 0;         // Until the last thread has finished, times the threads.
};

// Compares partitions by the target's cost model.
class PartitionChooser {
 public:
  PartitionChooser(const Problem& problem, const jit::Target& target)
      : problem_(problem),
        target_(target),
        panel_(jit::multiplier_for(kFloat32, target.options.isa).tile_columns()),
        threads_(static_cast<int64_t>(std::clamp<double>(
            implicit_gemm_cycles() / target.blockwise.cycles_worth_a_thread, 1, target.options.threads))) {}

  // Nothing, if the implicit GEMM is about as fast.
  std::optional<Partition> choose() const {
    const auto& tuning = target_.blockwise;
    if (std::min(problem_.input_channels(), problem_.output_channels()) < tuning.fewest_channels) return std::nullopt;
    std::optional<Partition> best;
    double least = implicit_gemm_cycles();
    const auto consider = [&](int64_t tile, double least_gain) {
      Partition partition = cheapest_for(tile);
      if (partition.cycles * least_gain >= least) return;
      least = partition.cycles * least_gain;
      best = std::move(partition);
    };
    // The two direct methods lose about as much when they are cut for threads, so they are compared whole.
    const double gather_gain = target_.gather_gemm.least_gain;
    if (problem_.kernel_offsets() <= target_.gather_gemm.most_kernel_offsets &&
        (target_.options.saves_any_memory ||
         method_for(1, positive_hint(problem_.tiles(1)))->cycles() * gather_gain < least)) {
      least = INFINITY;
      consider(1, gather_gain);
    }
    const auto suits_winograd = [](const Axis& axis) {
      return axis.window.size == winograd::kFilterSide && axis.window.stride == 1 && axis.window.dilation == 1;
    };
    if (std::ranges::all_of(problem_.axes, suits_winograd)) {
      for (const int64_t tile : {2, 4}) consider(tile, target_.winograd.least_gain);
    }
    return best;
  }

 private:
  double vectors_in(int64_t elements) const { return static_cast<double>(ceil_div(elements, target_.lanes)); }

  double implicit_gemm_cycles() const {
    const Shape& windows = problem_.windows();
    const auto pixels = static_cast<double>(positive_hint(windows[0] * windows[1] * windows[2]));
    const auto& costs = target_.blockwise;
    const double to_copy = costs.cycles_to_pack + (problem_.kernel_offsets() > 1 ? costs.cycles_to_reorder : 0);
    return static_cast<double>(problem_.kernel_offsets() * problem_.input_channels()) *
           vectors_in(problem_.output_channels()) * ((pixels * target_.cycles.per_op) + to_copy);
  }

  std::shared_ptr<const blockwise::Method> method_for(int64_t tile, int64_t tiles, const Grid& grid = {}) const {
    const auto largest = [](int64_t channels, int64_t grain, int64_t parts) {
      return std::min(ceil_div(ceil_div(channels, grain), parts) * grain, channels);
    };
    const blockwise::PartSize size{.tiles = tiles,
                                   .inputs = largest(problem_.input_channels(), kInputGrain, grid.inputs),
                                   .outputs = largest(problem_.output_channels(), panel_, grid.outputs),
                                   .may_grow = !problem_.tiles(tile).is_constant()};
    return tile == 1 ? gather_gemm_method(problem_, size, target_) : winograd_method(problem_, tile, size, target_);
  }

  // Without an epilogue, the next op reads the result from memory, once for each partial sum.
  Partition by_grid(int64_t tile, const Grid& grid) const {
    const auto method = method_for(tile, ceil_div(positive_hint(problem_.tiles(tile)), grid.tiles), grid);
    const double result_vectors =
        vectors_in(problem_.is_gradient() ? problem_.filter_elements() : positive_hint(trace::numel(problem_.outputs)));
    const int64_t sums = grid.partial_sums(problem_);
    const int64_t passes = sums > 1 ? sums + 1 : 1;
    return {.method = method,
            .tile = tile,
            .grid = grid,
            .cycles = (method->cycles() * static_cast<double>(threads_)) +
                      (result_vectors * static_cast<double>(passes) * target_.blockwise.cycles_to_store)};
  }

  Partition by_strips(int64_t tile) const {
    const int64_t strips = positive_hint(strips_of(problem_, tile));
    const int64_t tiles = positive_hint(problem_.tiles(tile));
    const int64_t strip_tiles = ceil_div(tiles, strips);
    const int64_t most_strips = std::max<int64_t>(method_for(tile, INT32_MAX)->block_tiles() / strip_tiles, 1);
    const int64_t block_strips = ceil_div(strips, kernels::round_up(ceil_div(strips, most_strips), threads_));
    const auto method = method_for(tile, block_strips * strip_tiles);
    const double blocks_in_turn = threads_ == 1 ? static_cast<double>(strips) / static_cast<double>(block_strips)
                                                : static_cast<double>(ceil_div(strips, block_strips * threads_));
    return {.method = method,
            .tile = tile,
            .block_strips = block_strips,
            .cycles = method->cycles() * blocks_in_turn * static_cast<double>(threads_)};
  }

  Partition cheapest_for(int64_t tile) const {
    Partition best = by_grid(tile, {.tiles = threads_});
    const auto consider = [&](Partition other) {
      if (other.cycles < best.cycles) best = std::move(other);
    };
    for (int64_t outputs = 1; outputs <= std::min(threads_, ceil_div(problem_.output_channels(), panel_)); ++outputs) {
      for (int64_t inputs = 1; inputs <= std::min(threads_, ceil_div(problem_.input_channels(), kInputGrain));
           ++inputs) {
        if (threads_ % (outputs * inputs) == 0)
          consider(by_grid(tile, {.tiles = threads_ / outputs / inputs, .inputs = inputs, .outputs = outputs}));
      }
    }
    // A symbolic batch may turn out to have fewer images than there are threads.
    const Size strips = strips_of(problem_, tile);
    if (!problem_.is_gradient() && (threads_ == 1 || strips.is_constant() || strips != problem_.outputs[0]))
      consider(by_strips(tile));
    return best;
  }

  const Problem& problem_;
  const jit::Target& target_;
  int64_t panel_;
  int64_t threads_;
};

// One of `parts` nearly equal runs of `total`, which begin at multiples of `grain`.
Run share_of(int64_t total, int64_t grain, int64_t part, int64_t parts) {
  const auto start = [&](int64_t each) { return std::min(ceil_div(total, grain) * each / parts * grain, total); };
  return {.first = start(part), .count = start(part + 1) - start(part)};
}

// Its operands are the inputs, and either the filters or the outputs' gradient. If there are partial sums, they are
// the result's leading dim. The extents are [parts of the grid, tiles in each], or [strips, outputs in each].
class BlockwiseKernel final : public jit::LibraryKernel {
 public:
  BlockwiseKernel(Problem problem, Partition partition, const jit::Target& target)
      : problem_(std::move(problem)),
        partition_(std::move(partition)),
        panel_(jit::multiplier_for(kFloat32, target.options.isa).tile_columns()) {}

  std::string name() const override {
    return partition_.method->name() + (problem_.is_gradient() ? "_filter_gradient" : "_convolution");
  }
  std::string attributes_text() const override { return partition_.tile > 1 ? str("tile=", partition_.tile) : ""; }
  int64_t scratch_bytes(std::span<const int64_t> /*symbols*/) const override {
    return partition_.method->scratch_bytes();
  }
  int64_t block_rows() const override { return partition_.block_strips; }

  std::shared_ptr<const LibraryKernel> reading(size_t operand, ScalarType dtype) const override {
    auto copy = std::make_shared<BlockwiseKernel>(*this);
    copy->dtypes_.at(operand) = dtype;
    return copy;
  }
  std::optional<WeightDims> weight_dims() const override {
    if (problem_.is_gradient()) return std::nullopt;
    return problem_.direction == Direction::forward ? WeightDims{.inputs = 1, .outputs = 0}
                                                    : WeightDims{.inputs = 0, .outputs = 1};
  }

  Shape sizes() const override {
    Shape all = problem_.inputs;
    all.insert(all.end(), problem_.outputs.begin(), problem_.outputs.end());
    return all;
  }

  double cycles_per_point(int64_t /*lanes*/) const override { return partition_.cycles / points(); }
  int64_t flops_per_point() const override {
    const auto channel_pairs = static_cast<double>(problem_.input_channels() * problem_.output_channels());
    return std::llround(2 * partition_.method->products() * channel_pairs * static_cast<double>(positive_hint(tiles_)) /
                        points());
  }

  void tile(jit::Kernel& kernel) const override {
    kernel.extents = extents();
    const Size outputs = trace::numel(problem_.outputs);
    touch_whole(kernel.operands[0], 2, trace::numel(problem_.inputs));
    touch_whole(kernel.operands[1], 2, problem_.is_gradient() ? outputs : problem_.filter_elements());
    if (is_by_strips()) {
      kernel.operands[2].access.strides = {kernel.extents[1], 1};
    } else {
      touch_whole(kernel.operands[2], 2, result_elements_ * partition_.grid.partial_sums(problem_));
    }
  }

  void run(const jit::KernelBlock& block) const override {
    const int64_t tiles = value_at(tiles_, block.symbols);
    if (is_by_strips()) {
      const int64_t strip_tiles = tiles / value_at(strips_, block.symbols);
      blockwise::Part part =
          part_of(block, {.data = block.arrays[2].data, .first = block.first_row * block.extents[1]});
      part.tiles = {.first = block.first_row * strip_tiles, .count = block.extents[0] * strip_tiles};
      return compute(part, block.scratch);
    }
    const Grid& grid = partition_.grid;
    for (int64_t id = block.first_row; id < block.first_row + block.extents[0]; ++id) {
      const int64_t tile_part = id / grid.outputs / grid.inputs;
      const int64_t input_part = id / grid.outputs % grid.inputs;
      const int64_t sum = problem_.is_gradient() ? tile_part : input_part;
      blockwise::Part part =
          part_of(block, {.data = block.arrays[2].data, .first = -sum * value_at(result_elements_, block.symbols)});
      part.tiles = share_of(tiles, 1, tile_part, grid.tiles);
      part.input_channels = share_of(problem_.input_channels(), kInputGrain, input_part, grid.inputs);
      part.output_channels = share_of(problem_.output_channels(), panel_, id % grid.outputs, grid.outputs);
      compute(part, block.scratch);
    }
  }

  // The gradient of an empty batch is zeros.
  void run_if_empty(const jit::KernelBlock& block) const override {
    if (problem_.is_gradient()) run(block);
  }

 private:
  bool is_by_strips() const { return partition_.block_strips > 0; }

  Shape extents() const {
    const Shape& outputs = problem_.outputs;
    if (!is_by_strips()) return {partition_.grid.parts(), ceil_tiles(partition_.grid.tiles)};
    const bool is_by_images = !exact_quotient(outputs[1], partition_.tile);
    return {strips_, (is_by_images ? outputs[1] : Size(partition_.tile)) * outputs[2] * outputs[3]};
  }
  Size ceil_tiles(int64_t parts) const { return floor_div(tiles_ + parts - 1, parts); }
  double points() const { return static_cast<double>(positive_hint(trace::numel(extents()))); }

  // With every channel, and no tile.
  blockwise::Part part_of(const jit::KernelBlock& block, const blockwise::Array& result) const {
    const auto operand = [&](size_t position) {
      return blockwise::Array{.data = block.arrays[position].data, .dtype = dtypes_.at(position)};
    };
    const auto images = [&](const blockwise::Array& array, const Shape& shape) {
      return blockwise::Images{.array = array,
                               .height = value_at(shape[1], block.symbols),
                               .width = value_at(shape[2], block.symbols),
                               .channels = shape[3].constant()};
    };
    return {.inputs = images(operand(0), problem_.inputs),
            .outputs = images(problem_.is_gradient() ? operand(1) : result, problem_.outputs),
            .filters = problem_.is_gradient() ? result : operand(1),
            .tiles = {},
            .input_channels = {.count = problem_.input_channels()},
            .output_channels = {.count = problem_.output_channels()}};
  }

  void compute(const blockwise::Part& part, std::byte* scratch) const {
    if (part.tiles.count > 0) return partition_.method->compute(part, scratch);
    if (!problem_.is_gradient()) return;
    const int64_t offsets = problem_.kernel_offsets();
    for (int64_t output = part.output_channels.first; output < part.output_channels.end(); ++output) {
      std::fill_n(part.filters.floats_at(((output * problem_.input_channels()) + part.input_channels.first) * offsets),
                  part.input_channels.count * offsets, 0.0F);
    }
  }

  Problem problem_;
  Partition partition_;
  int64_t panel_;
  std::array<ScalarType, 2> dtypes_{kFloat32, kFloat32};
  Size tiles_ = problem_.tiles(partition_.tile);
  Size strips_ = strips_of(problem_, partition_.tile);
  Size result_elements_ = problem_.is_gradient() ? problem_.filter_elements() : trace::numel(problem_.outputs);
};

Problem problem_of(Direction direction, const ConvolutionGeometry& geometry, const Shape& given) {
  const auto& [down, across] = geometry.axes;
  if (direction == Direction::transposed) {
    return {.direction = direction,
            .axes = geometry.axes,
            .inputs = trace::with_extent(given, 3, geometry.out_channels),
            .outputs = {given[0], down.extent_of(given[1]), across.extent_of(given[2]), geometry.in_channels}};
  }
  return {.direction = direction,
          .axes = geometry.axes,
          .inputs = trace::with_extent(given, 3, geometry.in_channels),
          .outputs = {given[0], down.count_in(given[1]), across.count_in(given[2]), geometry.out_channels}};
}

Variables lower(Direction direction, const ConvolutionGeometry& geometry, const Call& call) {
  const jit::Target& target = call.target();
  if (geometry.groups != 1 || geometry.is_pointwise() || call[0].dtype() != kFloat32 ||
      trace::numel(call[0].shape()) == 0 || target.is_cuda() || !target.uses(jit::Pass::windows))
    return {};
  const Problem problem = problem_of(direction, geometry, call[0].shape());
  const std::optional<Partition> partition = PartitionChooser(problem, target).choose();
  if (!partition) return {};

  // The order in which a weight is usually stored, so these permutes are seldom copies.
  const trace::Ints as_stored{3, 2, 0, 1};
  const Variable other = problem.is_gradient() ? call[1] : permute(call[1], as_stored);
  const Shape shape = problem.is_gradient() ? trace::permuted(geometry.filters_shape(), as_stored) : problem.outputs;
  Shape with_sums = shape;
  const int64_t sums = partition->grid.partial_sums(problem);
  if (sums > 1) with_sums.insert(with_sums.begin(), sums);
  Variable result(trace::call_node(trace::Primitive::library,
                                   std::make_shared<BlockwiseKernel>(problem, *partition, target),
                                   {call[0].value, other.value}, {.dtype = kFloat32, .shape = std::move(with_sums)}));
  if (sums > 1) result = reduce(ScalarOp::add, result, trace::only_dim(0), false);
  return {problem.is_gradient() ? permute(result, trace::inverse_order(as_stored)) : result};
}

}  // namespace

Variables blockwise_convolution(const Convolution& op, const Call& call) {
  return lower(Direction::forward, op.geometry(), call);
}

Variables blockwise_convolution(const TransposedConvolution& op, const Call& call) {
  return lower(Direction::transposed, op.geometry(), call);
}

Variables blockwise_convolution(const FilterGradient& op, const Call& call) {
  return lower(Direction::filter_gradient, op.geometry(), call);
}

}  // namespace weft::ops
