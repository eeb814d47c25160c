// Winograd's algorithm, for a convolution or its filters' gradient. The transforms are fused with the matmuls, so no
// transformed array is ever stored whole. The loops, from the outside in:
//
//   tiles, in blocks                   their pixels are transformed, for all input channels
//     output channels, in panels       one register tile wide
//       input channels, in blocks      these filters are transformed, and then each point has its matmul
//
// The transforms would spread a NaN over its tile, turn an infinity into NaN, and drown the neighbours of a very large
// pixel in its rounding error. Results that show any of these are computed again by the direct method.
#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "jit/backend.hpp"
#include "kernels/matmul_narrow.hpp"
#include "kernels/memory.hpp"
#include "ops/kernels/staged_filters.hpp"
#include "ops/kernels/winograd_transforms.hpp"

namespace weft::ops::blockwise {
namespace {

using kernels::ceil_div;
using winograd::Grids;
using winograd::kFilterElements;
using winograd::kFilterSide;
using winograd::Magnitudes;
using View = kernels::MatrixView<float>;

constexpr int64_t kSize = sizeof(float);

// Where the first output of a tile is.
struct Tile {
  int64_t image = 0;
  int64_t y = 0;
  int64_t x = 0;
};

// A tile that waits for its block to fill.
struct alignas(kernels::kCacheLine) ListedTile {
  Magnitudes magnitudes;
  Tile corner;
};

// A row-major matrix for each point.
struct Points {
  float* data = nullptr;
  int64_t row_stride = 0;
  int64_t point_stride = 0;

  Grids from_row(int64_t row, int64_t side) const {
    return {.data = data + (row * row_stride),
            .row_stride = side * point_stride,
            .column_stride = point_stride,
            .grid_stride = row_stride};
  }
  kernels::Matrix matrix() const {
    return {.data = reinterpret_cast<std::byte*>(data), .row_stride = row_stride, .column_stride = 1};
  }
};

// What is fixed when a plan is built. The strides, and the offsets into scratch memory, are in elements.
struct Blocking {
  Blocking(Problem problem, int64_t tile, const PartSize& size, const jit::Target& target)
      : problem(std::move(problem)),
        isa(target.options.isa),
        multiplier(jit::multiplier_for(kFloat32, isa)),
        tile(tile),
        points(winograd::transforms_for(tile).points()),
        panel(multiplier.tile_columns()),
        block_tiles(size.may_grow ? target.winograd.block_tiles
                                  : kernels::even_block(size.tiles, target.winograd.block_tiles, 1)),
        block_inputs(kernels::round_up(
            kernels::even_block(size.inputs,
                                std::min(target.winograd.block_inputs, target.winograd.block_filters / panel), 1),
            target.lanes)),
        pixel_stride(ScratchAllocator::odd_stride(block_tiles * block_inputs)),
        filter_stride(ScratchAllocator::odd_stride(block_inputs * panel)),
        output_stride(ScratchAllocator::odd_stride(block_tiles * panel)),
        pixels(scratch.reserve(ceil_div(size.inputs, block_inputs) * points * pixel_stride)),
        filters(scratch.reserve(points * filter_stride)),
        outputs(scratch.reserve(points * output_stride)),
        staged_filters(scratch.reserve(block_inputs * kFilterElements * panel)),
        border(scratch.reserve(points * ScratchAllocator::odd_stride(std::max(size.inputs, panel)))),
        zeros(scratch.reserve(size.inputs)),
        tiles(scratch.reserve(block_tiles * int64_t{sizeof(ListedTile)} / kSize)),
        direct_tiles(scratch.reserve(block_tiles * int64_t{sizeof(ListedTile)} / kSize)) {
    const int64_t longest = std::max(block_tiles, block_inputs);
    const kernels::Matmul largest{.m = longest,
                                  .n = panel,
                                  .k = longest,
                                  .a = {.row_stride = 1, .column_stride = longest},
                                  .b = {.row_stride = panel, .column_stride = 1},
                                  .c = {.row_stride = panel, .column_stride = 1}};
    matmul = scratch.reserve(multiplier.scratch_bytes(largest) / kSize);
  }

  // With a stride of 1, the transpose is a convolution too, by the flipped filters.
  bool flips_filters() const { return problem.direction == Direction::transposed; }
  int64_t padding(const Axis& axis) const { return flips_filters() ? kFilterSide - 1 - axis.before : axis.before; }

  Problem problem;
  kernels::Isa isa;
  const kernels::Multiplier& multiplier;
  int64_t tile, points, panel, block_tiles, block_inputs;
  int64_t pixel_stride, filter_stride, output_stride;  // From one point to the next.
  ScratchAllocator scratch;
  int64_t pixels, filters, outputs, staged_filters, border, zeros, tiles, direct_tiles, matmul = 0;
};

// Some channels of a square of pixels, which may reach past the edges of its image. Unless it is inside and float32,
// the transforms see a copy in `spare`.
class Square {
 public:
  Square(const Images& images, const Tile& corner, int64_t side, Run channels, float* spare)
      : images_(images),
        side_(side),
        channels_(channels.count),
        top_(std::clamp<int64_t>(-corner.y, 0, side)),
        bottom_(std::clamp(images.height - corner.y, top_, side)),
        left_(std::clamp<int64_t>(-corner.x, 0, side)),
        right_(std::clamp(images.width - corner.x, left_, side)),
        corner_((((((corner.image * images.height) + corner.y) * images.width) + corner.x) * images.channels) +
                channels.first),
        spare_(spare),
        spare_stride_(ScratchAllocator::odd_stride(channels.count)) {
    if (left_ == right_) bottom_ = top_;
  }

  Grids grid() const {
    if (!is_in_place()) return {.data = spare_, .row_stride = side_ * spare_stride_, .column_stride = spare_stride_};
    return {.data = images_.array.floats_at(corner_),
            .row_stride = images_.width * images_.channels,
            .column_stride = images_.channels};
  }

  // Call before reading grid(). What lies outside is zero.
  void load(kernels::Isa isa) const {
    if (is_in_place()) return;
    if (!is_inside()) std::fill_n(spare_, side_ * side_ * spare_stride_, 0.0F);
    widen(isa);
  }

  // Instead of load() and grid(). It copies only pixels that are narrow.
  std::array<const float*, winograd::kMostPoints> list_pixels(kernels::Isa isa, const float* zeros) const {
    const bool is_wide = images_.array.dtype == kFloat32;
    if (!is_wide) widen(isa);
    std::array<const float*, winograd::kMostPoints> pixels{};
    pixels.fill(zeros);
    const int64_t step = is_wide ? images_.channels : spare_stride_;
    for (int64_t y = top_; y < bottom_; ++y) {
      const float* const row = is_wide ? images_.array.floats_at(row_start(y)) : spare_row(y).data;
      for (int64_t x = left_; x < right_; ++x) pixels[(y * side_) + x] = row + ((x - left_) * step);
    }
    return pixels;
  }

  // Call after writing grid().
  void store(kernels::Isa isa) const {
    if (is_in_place()) return;
    for (int64_t y = top_; y < bottom_; ++y) {
      kernels::copy_matrix(isa, spare_row(y), View{images_.array.floats_at(row_start(y)), images_.channels, 1},
                           right_ - left_, channels_);
    }
  }

 private:
  void widen(kernels::Isa isa) const {
    for (int64_t y = top_; y < bottom_; ++y) {
      kernels::widen_matrix(
          isa, images_.array.dtype,
          {.data = images_.array.at(row_start(y)), .row_stride = images_.channels, .column_stride = 1}, spare_row(y),
          right_ - left_, channels_);
    }
  }

  bool is_inside() const { return bottom_ - top_ == side_ && right_ - left_ == side_; }
  bool is_in_place() const { return is_inside() && images_.array.dtype == kFloat32; }
  int64_t row_start(int64_t y) const { return corner_ + (((y * images_.width) + left_) * images_.channels); }
  View spare_row(int64_t y) const { return {spare_ + (((y * side_) + left_) * spare_stride_), spare_stride_, 1}; }

  const Images& images_;
  int64_t side_, channels_;
  int64_t top_, bottom_, left_, right_;  // The part that is inside the image.
  int64_t corner_;                       // An element of the array, which may be outside it.
  float* spare_;
  int64_t spare_stride_;
};

// Runs the tiles that it is given, a block at a time, by Winograd's algorithm or by the direct method. One of each
// shares the scratch memory, in which only the list of tiles outlasts a block.
class PartRun {
 public:
  // Without `direct`, this is the direct method. With it, that is given the outputs which come out inaccurate.
  PartRun(const Blocking& blocking, const Part& part, std::byte* scratch, PartRun* direct)
      : blocking_(blocking),
        part_(part),
        direct_(direct),
        transforms_(winograd::transforms_for(direct != nullptr ? blocking.tile : 1)),
        scratch_(reinterpret_cast<float*>(scratch)),
        filter_points_{
            .data = scratch_ + blocking.filters, .row_stride = blocking.panel, .point_stride = blocking.filter_stride},
        output_points_{
            .data = scratch_ + blocking.outputs, .row_stride = blocking.panel, .point_stride = blocking.output_stride},
        staged_(blocking.problem, part.filters, blocking.isa, blocking.panel, scratch_ + blocking.staged_filters,
                filter_points_.data),
        tiles_(reinterpret_cast<ListedTile*>(scratch_ + (direct != nullptr ? blocking.tiles : blocking.direct_tiles))),
        block_(direct != nullptr ? kernels::even_block(part.tiles.count, blocking.block_tiles, 1)
                                 : blocking.block_tiles) {}

  void add_all_tiles() {
    const int64_t tile = blocking_.tile;
    const int64_t across = ceil_div(part_.outputs.width, tile);
    const int64_t down = ceil_div(part_.outputs.height, tile);
    for (int64_t id = part_.tiles.first; id < part_.tiles.end(); ++id)
      add({.image = id / across / down, .y = id / across % down * tile, .x = id % across * tile});
  }

  void run_listed() {
    const std::span tiles(tiles_, std::exchange(listed_, 0));
    if (tiles.empty()) return;
    transform_pixels(tiles);
    part_.output_channels.for_each_block(
        blocking_.panel, [&](Run outputs) { is_gradient() ? sum_filters(tiles, outputs) : convolve(tiles, outputs); });
    is_first_block_ = false;
    if (direct_ == nullptr || is_gradient()) return;
    for (const auto& [magnitudes, corner] : tiles) {
      if (!magnitudes.are_accurate(rows_in(corner), columns_in(corner))) direct_->add(corner);
    }
  }

  bool is_gradient() const { return blocking_.problem.is_gradient(); }
  bool are_filters_accurate() const { return filter_magnitudes_.are_accurate(kFilterSide, kFilterSide); }

 private:
  int64_t rows_in(const Tile& corner) const { return std::min(blocking_.tile, part_.outputs.height - corner.y); }
  int64_t columns_in(const Tile& corner) const { return std::min(blocking_.tile, part_.outputs.width - corner.x); }

  // The direct method lists each output as a tile of its own.
  void add(const Tile& corner) {
    for (int64_t y = 0; y < rows_in(corner); y += transforms_.tile) {
      for (int64_t x = 0; x < columns_in(corner); x += transforms_.tile) {
        ListedTile& tile = tiles_[listed_++];
        tile.corner = {.image = corner.image, .y = corner.y + y, .x = corner.x + x};
        if (!is_gradient()) tile.magnitudes = {};
        if (listed_ == block_) run_listed();
      }
    }
  }

  template <class Visit>
  void for_each_input_block(const Visit& visit) const {
    Points pixels{.data = scratch_ + blocking_.pixels,
                  .row_stride = blocking_.block_inputs,
                  .point_stride = blocking_.pixel_stride};
    part_.input_channels.for_each_block(blocking_.block_inputs, [&](Run inputs) {
      visit(inputs, pixels);
      pixels.data += blocking_.points * pixels.point_stride;
    });
  }

  void transform_pixels(std::span<ListedTile> tiles) const {
    const auto& [down, across] = blocking_.problem.axes;
    for (int64_t row = 0; const auto& [magnitudes, tile] : tiles) {
      const Square square(
          part_.inputs,
          {.image = tile.image, .y = tile.y - blocking_.padding(down), .x = tile.x - blocking_.padding(across)},
          transforms_.side(), part_.input_channels, border());
      const auto listed = square.list_pixels(blocking_.isa, scratch_ + blocking_.zeros);
      for_each_input_block([&](Run inputs, const Points& pixels) {
        const Grids source{.pixels = listed.data(), .first_channel = inputs.first - part_.input_channels.first};
        transforms_.pixels_to_points(blocking_.isa, source, pixels.from_row(row, transforms_.side()), 1, inputs.count,
                                     nullptr);
      });
      ++row;
    }
  }

  void convolve(std::span<ListedTile> tiles, Run outputs) const {
    for_each_input_block([&](Run inputs, const Points& pixels) {
      transforms_.filters_to_points(blocking_.isa, load_filters(inputs, outputs),
                                    filter_points_.from_row(0, transforms_.side()), inputs.count, outputs.count,
                                    nullptr);
      multiply_points({.m = std::ssize(tiles),
                       .n = outputs.count,
                       .k = inputs.count,
                       .a = pixels.matrix(),
                       .adds_to_c = inputs.first > part_.input_channels.first},
                      pixels, filter_points_, output_points_);
    });
    for (int64_t row = 0; auto& [magnitudes, tile] : tiles) {
      const Square square = outputs_of(tile, outputs);
      transforms_.points_to_outputs(blocking_.isa, output_points_.from_row(row++, transforms_.side()), square.grid(), 1,
                                    outputs.count, &magnitudes);
      square.store(blocking_.isa);
    }
  }

  void sum_filters(std::span<ListedTile> tiles, Run outputs) {
    for (int64_t row = 0; const auto& [magnitudes, tile] : tiles) {
      const Square square = outputs_of(tile, outputs);
      square.load(blocking_.isa);
      transforms_.outputs_to_points(blocking_.isa, square.grid(), output_points_.from_row(row++, transforms_.side()), 1,
                                    outputs.count, nullptr);
    }
    for_each_input_block([&](Run inputs, const Points& pixels) {
      kernels::Matrix transposed = pixels.matrix();
      std::swap(transposed.row_stride, transposed.column_stride);
      multiply_points({.m = inputs.count, .n = outputs.count, .k = std::ssize(tiles), .a = transposed}, pixels,
                      output_points_, filter_points_);
      transforms_.points_to_filters(blocking_.isa, filter_points_.from_row(0, transforms_.side()), staged_filters(),
                                    inputs.count, outputs.count, &filter_magnitudes_);
      staged_.store(inputs, outputs, !is_first_block_);
    });
  }

  void multiply_points(kernels::Matmul first, const Points& a, const Points& b, const Points& c) const {
    first.b = b.matrix();
    first.c = c.matrix();
    blocking_.multiplier.multiply_each(first,
                                       {.count = transforms_.points(),
                                        .a_stride = a.point_stride * kSize,
                                        .b_stride = b.point_stride * kSize,
                                        .c_stride = c.point_stride * kSize},
                                       reinterpret_cast<std::byte*>(scratch_ + blocking_.matmul));
  }

  Square outputs_of(const Tile& tile, Run outputs) const {
    return {part_.outputs, tile, transforms_.tile, outputs, border()};
  }

  float* border() const { return scratch_ + blocking_.border; }

  Grids staged_filters() const {
    return {.data = scratch_ + blocking_.staged_filters,
            .row_stride = kFilterSide * blocking_.panel,
            .column_stride = blocking_.panel,
            .grid_stride = kFilterElements * blocking_.panel};
  }

  Grids load_filters(Run inputs, Run outputs) const {
    staged_.load(inputs, outputs);
    const Grids staged = staged_filters();
    if (!blocking_.flips_filters()) return staged;
    return {.data = staged.data + ((kFilterElements - 1) * blocking_.panel),
            .row_stride = -staged.row_stride,
            .column_stride = -staged.column_stride,
            .grid_stride = staged.grid_stride};
  }

  const Blocking& blocking_;
  const Part& part_;
  PartRun* direct_;
  winograd::Transforms transforms_;
  float* scratch_;
  Points filter_points_;  // [input channel, output channel] of one block and one panel.
  Points output_points_;  // [tile, output channel].
  StagedFilters staged_;  // It overwrites the filters' points, at times when those are not needed.
  ListedTile* tiles_;
  int64_t block_;
  int64_t listed_ = 0;
  bool is_first_block_ = true;
  Magnitudes filter_magnitudes_{};
};

class Winograd final : public Method {
 public:
  // Each block of tiles transforms the filters again.
  Winograd(const Problem& problem, int64_t tile, const PartSize& size, const jit::Target& target)
      : blocking_(problem, tile, size, target) {
    const int64_t output_vectors = ceil_div(size.outputs, target.lanes);
    const int64_t filter_vectors = size.inputs * output_vectors;
    const int64_t blocks = ceil_div(size.tiles, blocking_.block_tiles);
    const int64_t transformed =
        (size.tiles * (ceil_div(size.inputs, target.lanes) + output_vectors)) + (blocks * filter_vectors);
    cycles_ = (products() * static_cast<double>(size.tiles * filter_vectors) * target.cycles.per_op) +
              (products() * static_cast<double>(transformed) * target.winograd.cycles_per_point) +
              (static_cast<double>(blocks * filter_vectors * kFilterElements) * target.blockwise.cycles_to_stage);
  }

  std::string name() const override { return "winograd"; }
  int64_t block_tiles() const override { return blocking_.block_tiles; }
  double products() const override { return static_cast<double>(blocking_.points); }
  double cycles() const override { return cycles_; }
  int64_t scratch_bytes() const override { return blocking_.scratch.bytes(); }

  void compute(const Part& part, std::byte* scratch) const override {
    std::fill_n(reinterpret_cast<float*>(scratch) + blocking_.zeros, part.input_channels.count, 0.0F);
    PartRun direct(blocking_, part, scratch, nullptr);
    PartRun fast(blocking_, part, scratch, &direct);
    fast.add_all_tiles();
    fast.run_listed();
    if (fast.is_gradient() && !fast.are_filters_accurate()) direct.add_all_tiles();
    direct.run_listed();
  }

 private:
  Blocking blocking_;
  double cycles_ = 0;
};

}  // namespace

std::shared_ptr<const Method> winograd_method(const Problem& problem, int64_t tile, const PartSize& size,
                                              const jit::Target& target) {
  return std::make_shared<Winograd>(problem, tile, size, target);
}

}  // namespace weft::ops::blockwise
