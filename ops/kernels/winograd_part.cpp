#include "ops/kernels/winograd_part.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "kernels/matmul_vector.hpp"
#include "kernels/memory.hpp"
#include "kernels/routines.hpp"

namespace weft::ops::winograd {
namespace {

using kernels::ceil_div;
using View = kernels::MatrixView<float>;

constexpr int64_t kSize = sizeof(float);
constexpr int64_t kLineElements = kernels::kCacheLine / kSize;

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

// The offsets of the arrays in scratch memory, in elements.
struct ScratchLayout {
  explicit ScratchLayout(const Blocking& blocking)
      : panel(blocking.multiplier->tile_columns()),
        points((blocking.tile + kFilterSide - 1) * (blocking.tile + kFilterSide - 1)),
        pixel_stride(point_stride(blocking.block_tiles * blocking.block_inputs)),
        filter_stride(point_stride(blocking.block_inputs * panel)),
        output_stride(point_stride(blocking.block_tiles * panel)),
        pixels(reserve(ceil_div(blocking.inputs, blocking.block_inputs) * points * pixel_stride)),
        filters(reserve(points * filter_stride)),
        outputs(reserve(points * output_stride)),
        staged_filters(reserve(blocking.block_inputs * kFilterElements * panel)),
        border(reserve(points * std::max(blocking.inputs, panel))),
        tiles(reserve(blocking.block_tiles * int64_t{sizeof(ListedTile)} / kSize)),
        direct_tiles(reserve(blocking.block_tiles * int64_t{sizeof(ListedTile)} / kSize)) {
    const int64_t longest = std::max(blocking.block_tiles, blocking.block_inputs);
    const kernels::Matmul largest{.m = longest,
                                  .n = panel,
                                  .k = longest,
                                  .a = {.row_stride = 1, .column_stride = longest},
                                  .b = {.row_stride = panel, .column_stride = 1},
                                  .c = {.row_stride = panel, .column_stride = 1}};
    matmul = reserve(blocking.multiplier->scratch_bytes(largest) / kSize);
  }

  // An odd number of cache lines, so that the points of one grid fall in different sets.
  static int64_t point_stride(int64_t elements) { return (ceil_div(elements, kLineElements) | 1) * kLineElements; }
  int64_t reserve(int64_t elements) { return std::exchange(size, size + kernels::round_up(elements, kLineElements)); }

  int64_t size = 0;
  int64_t panel, points;
  int64_t pixel_stride, filter_stride, output_stride;
  int64_t pixels, filters, outputs, staged_filters, border, tiles, direct_tiles, matmul = 0;
};

// Some channels of a square of pixels, which may reach past the edges of its image.
class Square {
 public:
  Square(const Images& images, int64_t all_channels, const Tile& corner, int64_t side, int64_t first_channel,
         int64_t channels)
      : side_(side),
        channels_(channels),
        top_(std::clamp<int64_t>(-corner.y, 0, side)),
        bottom_(std::clamp(images.height - corner.y, top_, side)),
        left_(std::clamp<int64_t>(-corner.x, 0, side)),
        right_(std::clamp(images.width - corner.x, left_, side)),
        inside_{.data = images.data, .row_stride = images.width * all_channels, .column_stride = all_channels} {
    if (top_ < bottom_ && left_ < right_)
      inside_.data += (((corner.image * images.height) + corner.y + top_) * inside_.row_stride) +
                      ((corner.x + left_) * all_channels) + first_channel;
  }

  // The pixels where they lie, or else a place for them in `spare`.
  Grids grid(float* spare) const {
    return is_inside() ? inside_ : Grids{.data = spare, .row_stride = side_ * channels_, .column_stride = channels_};
  }

  // Call before reading grid(). What lies outside is zero.
  void load(kernels::Isa isa, float* spare) const {
    if (is_inside()) return;
    std::fill_n(spare, side_ * side_ * channels_, 0.0F);
    for (int64_t y = top_; y < bottom_; ++y)
      kernels::copy_matrix(isa, own_row(y), spare_row(spare, y), right_ - left_, channels_);
  }

  // Call after writing grid().
  void store(kernels::Isa isa, float* spare) const {
    if (is_inside()) return;
    for (int64_t y = top_; y < bottom_; ++y)
      kernels::copy_matrix(isa, spare_row(spare, y), own_row(y), right_ - left_, channels_);
  }

 private:
  bool is_inside() const { return bottom_ - top_ == side_ && right_ - left_ == side_; }
  View own_row(int64_t y) const { return {inside_.data + ((y - top_) * inside_.row_stride), inside_.column_stride, 1}; }
  View spare_row(float* spare, int64_t y) const { return {spare + (((y * side_) + left_) * channels_), channels_, 1}; }

  int64_t side_, channels_;
  int64_t top_, bottom_, left_, right_;  // The part that is inside the image.
  Grids inside_;
};

// A run of channels.
struct Channels {
  int64_t first = 0;
  int64_t count = 0;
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
        transforms_(transforms_for(direct != nullptr ? blocking.tile : 1)),
        layout_(blocking),
        scratch_(reinterpret_cast<float*>(scratch)),
        filter_points_{
            .data = scratch_ + layout_.filters, .row_stride = layout_.panel, .point_stride = layout_.filter_stride},
        output_points_{
            .data = scratch_ + layout_.outputs, .row_stride = layout_.panel, .point_stride = layout_.output_stride},
        tiles_(reinterpret_cast<ListedTile*>(scratch_ + (direct != nullptr ? layout_.tiles : layout_.direct_tiles))),
        block_(direct != nullptr ? kernels::even_block(part.end_tile - part.first_tile, blocking.block_tiles, 1)
                                 : blocking.block_tiles) {}

  void add_all_tiles() {
    const int64_t tile = blocking_.tile;
    const int64_t across = ceil_div(part_.outputs.width, tile);
    const int64_t down = ceil_div(part_.outputs.height, tile);
    for (int64_t id = part_.first_tile; id < part_.end_tile; ++id)
      add({.image = id / across / down, .y = id / across % down * tile, .x = id % across * tile});
  }

  void run_listed() {
    const std::span tiles(tiles_, std::exchange(listed_, 0));
    if (tiles.empty()) return;
    transform_pixels(tiles);
    for (int64_t first = part_.first_output; first < part_.end_output; first += layout_.panel) {
      const Channels outputs{.first = first, .count = std::min(layout_.panel, part_.end_output - first)};
      is_gradient() ? sum_filters(tiles, outputs) : convolve(tiles, outputs);
    }
    is_first_block_ = false;
    if (direct_ == nullptr || is_gradient()) return;
    for (const auto& [magnitudes, corner] : tiles) {
      if (!magnitudes.are_accurate(rows_in(corner), columns_in(corner))) direct_->add(corner);
    }
  }

  bool is_gradient() const { return blocking_.direction == Direction::filter_gradient; }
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
    Points pixels{
        .data = scratch_ + layout_.pixels, .row_stride = blocking_.block_inputs, .point_stride = layout_.pixel_stride};
    for (int64_t first = 0; first < blocking_.inputs; first += blocking_.block_inputs) {
      visit(Channels{.first = first, .count = std::min(blocking_.block_inputs, blocking_.inputs - first)}, pixels);
      pixels.data += layout_.points * pixels.point_stride;
    }
  }

  void transform_pixels(std::span<ListedTile> tiles) const {
    for (int64_t row = 0; const auto& [magnitudes, tile] : tiles) {
      const Square square(part_.images, blocking_.inputs,
                          {.image = tile.image, .y = tile.y - part_.pad_top, .x = tile.x - part_.pad_left},
                          transforms_.side(), 0, blocking_.inputs);
      square.load(blocking_.isa, border());
      for_each_input_block([&](Channels inputs, const Points& pixels) {
        Grids source = square.grid(border());
        source.data += inputs.first;
        transforms_.pixels_to_points(blocking_.isa, source, pixels.from_row(row, transforms_.side()), 1, inputs.count,
                                     nullptr);
      });
      ++row;
    }
  }

  void convolve(std::span<ListedTile> tiles, Channels outputs) const {
    for_each_input_block([&](Channels inputs, const Points& pixels) {
      transforms_.filters_to_points(blocking_.isa, load_filters(inputs, outputs),
                                    filter_points_.from_row(0, transforms_.side()), inputs.count, outputs.count,
                                    nullptr);
      multiply_points({.m = std::ssize(tiles),
                       .n = outputs.count,
                       .k = inputs.count,
                       .a = pixels.matrix(),
                       .adds_to_c = inputs.first > 0},
                      pixels, filter_points_, output_points_);
    });
    for (int64_t row = 0; auto& [magnitudes, tile] : tiles) {
      const Square square = outputs_of(tile, outputs);
      transforms_.points_to_outputs(blocking_.isa, output_points_.from_row(row++, transforms_.side()),
                                    square.grid(border()), 1, outputs.count, &magnitudes);
      square.store(blocking_.isa, border());
    }
  }

  void sum_filters(std::span<ListedTile> tiles, Channels outputs) {
    for (int64_t row = 0; const auto& [magnitudes, tile] : tiles) {
      const Square square = outputs_of(tile, outputs);
      square.load(blocking_.isa, border());
      transforms_.outputs_to_points(blocking_.isa, square.grid(border()),
                                    output_points_.from_row(row++, transforms_.side()), 1, outputs.count, nullptr);
    }
    for_each_input_block([&](Channels inputs, const Points& pixels) {
      kernels::Matrix transposed = pixels.matrix();
      std::swap(transposed.row_stride, transposed.column_stride);
      multiply_points({.m = inputs.count, .n = outputs.count, .k = std::ssize(tiles), .a = transposed}, pixels,
                      output_points_, filter_points_);
      transforms_.points_to_filters(blocking_.isa, filter_points_.from_row(0, transforms_.side()), staged_filters(),
                                    inputs.count, outputs.count, &filter_magnitudes_);
      store_filters(inputs, outputs);
    });
  }

  void multiply_points(kernels::Matmul first, const Points& a, const Points& b, const Points& c) const {
    first.b = b.matrix();
    first.c = c.matrix();
    blocking_.multiplier->multiply_each(first,
                                        {.count = transforms_.points(),
                                         .a_stride = a.point_stride * kSize,
                                         .b_stride = b.point_stride * kSize,
                                         .c_stride = c.point_stride * kSize},
                                        reinterpret_cast<std::byte*>(scratch_ + layout_.matmul));
  }

  Square outputs_of(const Tile& tile, Channels outputs) const {
    return {part_.outputs, blocking_.outputs, tile, transforms_.tile, outputs.first, outputs.count};
  }

  float* border() const { return scratch_ + layout_.border; }

  // ---- Filters. They are transposed to and from [input channel, 3, 3, output channel] ----

  Grids staged_filters() const {
    return {.data = scratch_ + layout_.staged_filters,
            .row_stride = kFilterSide * layout_.panel,
            .column_stride = layout_.panel,
            .grid_stride = kFilterElements * layout_.panel};
  }
  View staged_matrix() const { return {staged_filters().data, layout_.panel, 1}; }

  float* filter_at(int64_t output, int64_t input) const {
    const bool is_transposed = blocking_.direction == Direction::transposed;
    return part_.filters +
           ((is_transposed ? (input * blocking_.outputs) + output : (output * blocking_.inputs) + input) *
            kFilterElements);
  }
  View stored_matrix(Channels inputs, Channels outputs) const {
    return {filter_at(outputs.first, inputs.first), 1, blocking_.inputs * kFilterElements};
  }

  Grids load_filters(Channels inputs, Channels outputs) const {
    Grids staged = staged_filters();
    if (blocking_.direction == Direction::forward) {
      kernels::copy_matrix(blocking_.isa, stored_matrix(inputs, outputs), staged_matrix(),
                           inputs.count * kFilterElements, outputs.count);
      return staged;
    }
    for (int64_t row = 0; row < inputs.count; ++row) {
      kernels::copy_matrix(blocking_.isa, View{filter_at(outputs.first, inputs.first + row), 1, kFilterElements},
                           staged_matrix().from(row * kFilterElements, 0), kFilterElements, outputs.count);
    }
    return {.data = staged.data + ((kFilterElements - 1) * layout_.panel),
            .row_stride = -staged.row_stride,
            .column_stride = -staged.column_stride,
            .grid_stride = staged.grid_stride};
  }

  // A later block of tiles adds to the result, by way of the filters' points, which are no longer needed.
  void store_filters(Channels inputs, Channels outputs) const {
    const int64_t length = inputs.count * kFilterElements;
    const View result = stored_matrix(inputs, outputs);
    const View target = is_first_block_ ? result : View{filter_points_.data, 1, length};
    kernels::copy_matrix(blocking_.isa, staged_matrix(), target, length, outputs.count);
    for (int64_t output = 0; !is_first_block_ && output < outputs.count; ++output) {
      kernels::add_arrays(kFloat32, length, reinterpret_cast<std::byte*>(&target.at(0, output)), 1,
                          reinterpret_cast<std::byte*>(&result.at(0, output)), 1);
    }
  }

  const Blocking& blocking_;
  const Part& part_;
  PartRun* direct_;
  Transforms transforms_;
  ScratchLayout layout_;
  float* scratch_;
  Points filter_points_;  // [input channel, output channel] of one block and one panel.
  Points output_points_;  // [tile, output channel].
  ListedTile* tiles_;
  int64_t block_;
  int64_t listed_ = 0;
  bool is_first_block_ = true;
  Magnitudes filter_magnitudes_{};
};

}  // namespace

int64_t Blocking::scratch_bytes() const { return ScratchLayout(*this).size * kSize; }

void compute(const Blocking& blocking, const Part& part, std::byte* scratch) {
  if (part.first_tile == part.end_tile) {
    const int64_t length = blocking.inputs * kFilterElements;
    if (blocking.direction == Direction::filter_gradient)
      std::fill(part.filters + (part.first_output * length), part.filters + (part.end_output * length), 0.0F);
    return;
  }
  PartRun direct(blocking, part, scratch, nullptr);
  PartRun winograd(blocking, part, scratch, &direct);
  winograd.add_all_tiles();
  winograd.run_listed();
  if (winograd.is_gradient() && !winograd.are_filters_accurate()) direct.add_all_tiles();
  direct.run_listed();
}

}  // namespace weft::ops::winograd
