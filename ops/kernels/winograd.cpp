// Winograd's algorithm for float32 convolutions of 3×3 with a stride of 1, and for both their gradients, on the CPU.
// This file decides when it pays, and cuts the work into parts. See winograd_part.hpp for the work itself.
#include <algorithm>
#include <optional>

#include "jit/schedule/library_kernel.hpp"
#include "kernels/memory.hpp"
#include "ops/kernels/registry.hpp"
#include "ops/kernels/winograd_part.hpp"

namespace weft::ops {
namespace {

using kernels::ceil_div;
using winograd::Direction;

// A convolution with a stride of 1, which the transposed one is too.
struct Problem {
  Direction direction;
  Shape images;  // These two are [batch, height, width, channels].
  Shape outputs;
  int64_t pad_top;
  int64_t pad_left;

  int64_t input_channels() const { return images[3].constant(); }
  int64_t output_channels() const { return outputs[3].constant(); }
  Size tiles(int64_t side) const {
    return outputs[0] * floor_div(outputs[1] + side - 1, side) * floor_div(outputs[2] + side - 1, side);
  }
};

// The parts are a grid: ranges of tiles, by ranges of output channels.
struct Schedule {
  winograd::Blocking blocking;
  int64_t tile_parts = 1;
  int64_t channel_parts = 1;
  double cycles = 0;  // Of all the parts together.
};

// Each range of channels transforms the pixels again, and each block of tiles the filters.
double estimate_cycles(const Problem& problem, const Schedule& schedule, const jit::Target& target) {
  const auto& costs = target.winograd;
  const winograd::Blocking& blocking = schedule.blocking;
  const int64_t side = blocking.tile + winograd::kFilterSide - 1;
  const int64_t tiles = ceil_div(std::max<int64_t>(size_hint(problem.tiles(blocking.tile)), 1), schedule.tile_parts);
  const int64_t panel = blocking.multiplier->tile_columns();
  const int64_t outputs =
      std::min(ceil_div(ceil_div(blocking.outputs, panel), schedule.channel_parts) * panel, blocking.outputs);
  const int64_t output_vectors = ceil_div(outputs, target.lanes);
  const auto filter_vectors = static_cast<double>(blocking.inputs * output_vectors);
  const auto points = static_cast<double>(side * side);
  const bool is_summed = problem.direction == Direction::filter_gradient && schedule.tile_parts > 1;
  const double part =
      (points * static_cast<double>(tiles) * filter_vectors * target.cycles.per_op) +
      (points * static_cast<double>(tiles * (ceil_div(blocking.inputs, target.lanes) + output_vectors)) *
       costs.cycles_per_point) +
      (points * static_cast<double>(ceil_div(tiles, blocking.block_tiles)) * filter_vectors * costs.cycles_per_point) +
      (filter_vectors * costs.cycles_per_stored_filter * (is_summed ? 2 : 1));
  return part * static_cast<double>(schedule.tile_parts * schedule.channel_parts);
}

// The cheapest way to give each thread a part, unless the direct method is about as fast.
std::optional<Schedule> choose_schedule(const Problem& problem, const jit::Target& target) {
  const auto& tuning = target.winograd;
  const kernels::Multiplier& multiplier = jit::multiplier_for(kFloat32, target.options.isa);
  const int64_t inputs = problem.input_channels();
  const int64_t outputs = problem.output_channels();
  if (std::min(inputs, outputs) < tuning.fewest_channels) return std::nullopt;
  const double direct_cycles =
      static_cast<double>(winograd::kFilterElements * inputs * ceil_div(outputs, target.lanes)) *
      ((static_cast<double>(size_hint(problem.tiles(1))) * target.cycles.per_op) + tuning.cycles_to_pack);
  const int64_t most_inputs = std::min(tuning.block_inputs, tuning.block_filters / multiplier.tile_columns());
  const auto threads =
      static_cast<int64_t>(std::clamp<double>(direct_cycles / tuning.cycles_worth_a_thread, 1, target.options.threads));

  std::optional<Schedule> best;
  for (const int64_t tile : {2, 4}) {
    for (int64_t channel_parts = 1; channel_parts <= threads; ++channel_parts) {
      if (threads % channel_parts != 0) continue;
      Schedule schedule{
          .blocking = {.direction = problem.direction,
                       .tile = tile,
                       .inputs = inputs,
                       .outputs = outputs,
                       .block_tiles = tuning.block_tiles,
                       .block_inputs = kernels::round_up(ceil_div(inputs, ceil_div(inputs, most_inputs)), target.lanes),
                       .isa = target.options.isa,
                       .multiplier = &multiplier},
          .tile_parts = threads / channel_parts,
          .channel_parts = channel_parts};
      const int64_t tiles = ceil_div(std::max<int64_t>(size_hint(problem.tiles(tile)), 1), schedule.tile_parts);
      if (problem.tiles(tile).is_constant())
        schedule.blocking.block_tiles = ceil_div(tiles, ceil_div(tiles, schedule.blocking.block_tiles));
      schedule.cycles = estimate_cycles(problem, schedule, target);
      if (!best || schedule.cycles < best->cycles) best = schedule;
    }
  }
  return best->cycles * tuning.least_gain < direct_cycles ? best : std::nullopt;
}

// Its operands are the images, and either the filters or the outputs' gradient. With the latter, it gives a partial sum
// of the filters' gradient for each range of tiles. The extents are [parts, tiles in a part].
class WinogradKernel final : public jit::LibraryKernel {
 public:
  WinogradKernel(Problem problem, const Schedule& schedule) : problem_(std::move(problem)), schedule_(schedule) {}

  std::string name() const override { return is_gradient() ? "winograd_filter_gradient" : "winograd_convolution"; }
  std::string attributes_text() const override { return str("tile=", schedule_.blocking.tile); }
  int64_t scratch_bytes() const override { return schedule_.blocking.scratch_bytes(); }

  Shape sizes() const override {
    Shape all = problem_.images;
    all.insert(all.end(), problem_.outputs.begin(), problem_.outputs.end());
    return all;
  }

  double cycles_per_point(int64_t /*lanes*/) const override {
    return schedule_.cycles / static_cast<double>(parts() * std::max<int64_t>(size_hint(tiles_in_part()), 1));
  }
  int64_t flops_per_point() const override {
    const int64_t side = schedule_.blocking.tile + winograd::kFilterSide - 1;
    return 2 * side * side * problem_.input_channels() * problem_.output_channels() / schedule_.channel_parts;
  }

  void tile(jit::Kernel& kernel) const override {
    kernel.extents = {parts(), tiles_in_part()};
    const Size outputs = trace::numel(problem_.outputs);
    touch_whole(kernel.operands[0], 2, trace::numel(problem_.images));
    touch_whole(kernel.operands[1], 2, is_gradient() ? outputs : filter_elements());
    touch_whole(kernel.operands[2], 2, is_gradient() ? schedule_.tile_parts * filter_elements() : outputs);
  }

  void run(const jit::KernelBlock& block) const override {
    const auto array = [&](size_t position) { return reinterpret_cast<float*>(block.arrays[position].data); };
    const auto images = [&](size_t position, const Shape& shape) {
      return winograd::Images{.data = array(position),
                              .height = value_at(shape[1], block.symbols),
                              .width = value_at(shape[2], block.symbols)};
    };
    const winograd::Blocking& blocking = schedule_.blocking;
    const int64_t tiles = value_at(tiles_, block.symbols);
    const int64_t panel = blocking.multiplier->tile_columns();
    const auto first_output = [&](int64_t part) {
      return std::min(ceil_div(blocking.outputs, panel) * part / schedule_.channel_parts * panel, blocking.outputs);
    };
    for (int64_t part = block.first_row; part < block.first_row + block.extents[0]; ++part) {
      const int64_t tile_part = part / schedule_.channel_parts;
      const int64_t channel_part = part % schedule_.channel_parts;
      winograd::compute(blocking,
                        {.images = images(0, problem_.images),
                         .outputs = images(is_gradient() ? 1 : 2, problem_.outputs),
                         .filters = is_gradient() ? array(2) + (tile_part * filter_elements()) : array(1),
                         .pad_top = problem_.pad_top,
                         .pad_left = problem_.pad_left,
                         .first_tile = tiles * tile_part / schedule_.tile_parts,
                         .end_tile = tiles * (tile_part + 1) / schedule_.tile_parts,
                         .first_output = first_output(channel_part),
                         .end_output = first_output(channel_part + 1)},
                        block.scratch);
    }
  }

  // The gradient of an empty batch is zeros.
  void run_if_empty(const jit::KernelBlock& block) const override { run(block); }

 private:
  bool is_gradient() const { return problem_.direction == Direction::filter_gradient; }
  int64_t parts() const { return schedule_.tile_parts * schedule_.channel_parts; }
  Size tiles_in_part() const { return floor_div(tiles_ + schedule_.tile_parts - 1, schedule_.tile_parts); }
  int64_t filter_elements() const {
    return problem_.input_channels() * problem_.output_channels() * winograd::kFilterElements;
  }

  Problem problem_;
  Schedule schedule_;
  Size tiles_ = problem_.tiles(schedule_.blocking.tile);
};

bool suits_winograd(const ConvolutionGeometry& geometry, const Call& call) {
  const auto is_plain = [](const Axis& axis) {
    return axis.window.size == winograd::kFilterSide && axis.window.stride == 1 && axis.window.dilation == 1;
  };
  const jit::Target& target = call.target();
  return std::ranges::all_of(geometry.axes, is_plain) && geometry.groups == 1 && call[0].dtype() == kFloat32 &&
         trace::numel(call[0].shape()) != 0 && !target.is_cuda() && target.uses(jit::Pass::windows);
}

Shape with_pixels(const Shape& images, const Size& height, const Size& width, int64_t channels) {
  return {images[0], height, width, channels};
}

// Nothing, unless the algorithm pays.
Variable run_kernel(Problem problem, const Variable& other, const Call& call) {
  const std::optional<Schedule> schedule = choose_schedule(problem, call.target());
  if (!schedule) return {};
  Shape shape = problem.outputs;
  if (problem.direction == Direction::filter_gradient)
    shape = {schedule->tile_parts, problem.output_channels(), problem.input_channels(), winograd::kFilterSide,
             winograd::kFilterSide};
  return Variable(trace::call_node(trace::Primitive::library,
                                   std::make_shared<WinogradKernel>(std::move(problem), *schedule),
                                   {call[0].value, other.value}, {.dtype = kFloat32, .shape = std::move(shape)}));
}

Problem forward_problem(Direction direction, const ConvolutionGeometry& geometry, const Shape& images) {
  const auto& [down, across] = geometry.axes;
  return {.direction = direction,
          .images = trace::with_extent(images, 3, geometry.in_channels),
          .outputs = with_pixels(images, down.count_in(images[1]), across.count_in(images[2]), geometry.out_channels),
          .pad_top = down.before,
          .pad_left = across.before};
}

// The order in which a weight is usually stored, so this is seldom a copy.
Variable as_stored(const Variable& filters) { return permute(filters, {3, 2, 0, 1}); }

Variables one_or_none(const Variable& result) { return result ? Variables{result} : Variables(); }

}  // namespace

Variables winograd_convolution(const Convolution& op, const Call& call) {
  if (!suits_winograd(op.geometry(), call)) return {};
  return one_or_none(
      run_kernel(forward_problem(Direction::forward, op.geometry(), call[0].shape()), as_stored(call[1]), call));
}

Variables winograd_convolution(const TransposedConvolution& op, const Call& call) {
  const ConvolutionGeometry& geometry = op.geometry();
  if (!suits_winograd(geometry, call)) return {};
  const auto& [down, across] = geometry.axes;
  const Shape& given = call[0].shape();
  return one_or_none(run_kernel(
      {.direction = Direction::transposed,
       .images = trace::with_extent(given, 3, geometry.out_channels),
       .outputs = with_pixels(given, down.extent_of(given[1]), across.extent_of(given[2]), geometry.in_channels),
       .pad_top = winograd::kFilterSide - 1 - down.before,
       .pad_left = winograd::kFilterSide - 1 - across.before},
      as_stored(call[1]), call));
}

Variables winograd_convolution(const FilterGradient& op, const Call& call) {
  if (!suits_winograd(op.geometry(), call)) return {};
  const Variable sums =
      run_kernel(forward_problem(Direction::filter_gradient, op.geometry(), call[0].shape()), call[1], call);
  if (!sums) return {};
  return {permute(reduce(ScalarOp::add, sums, trace::only_dim(0), false), {2, 3, 1, 0})};
}

}  // namespace weft::ops
