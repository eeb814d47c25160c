// The loops, from the outside in:
//
//   rows of a, in blocks      only if a must be copied
//     k, in blocks            a function of k alone, since it sets the order of the sums
//       columns, in blocks    a block of packed b stays in L2
//         strips of rows      a strip of a stays in L1
//           panels            a tile of c stays in registers
//
// The last two are inside the tile functions.
#include "kernels/matmul_blocked.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>
#include <utility>

#include "kernels/matmul_few_rows.hpp"
#include "kernels/matmul_vector.hpp"
#include "kernels/memory.hpp"
#include "kernels/tuning.hpp"
#include "weft/error.hpp"

namespace weft::kernels {
namespace {

template <class T>
MatrixView<T> view_of(const Matrix& matrix) {
  return {reinterpret_cast<T*>(matrix.data), matrix.row_stride, matrix.column_stride};
}

template <class T>
std::byte* bytes_of(T* data) {
  return reinterpret_cast<std::byte*>(data);
}

// A typed Matmul, or a block of one.
template <class T>
struct Block {
  int64_t m, n, k;
  MatrixView<T> a, b, c;
  int64_t panel_stride = 0;    // If not 0, b is packed: it views the first panel, and the others lie this far apart.
  MatrixView<T> last_panel{};  // Of a packed b whose columns do not fill it. Its rows are only as long as they must be.
  OffsetTables a_offsets{};    // If they are set, a's strides are 0.
  const int64_t* b_steps = nullptr;  // If set, the offsets of b's rows.
  bool adds_to_c = false;

  bool b_is_packed() const { return panel_stride != 0; }
  bool a_is_indirect() const { return a_offsets.rows != nullptr; }
  Block transposed() const {
    return {
        .m = n, .n = m, .k = k, .a = b.transposed(), .b = a.transposed(), .c = c.transposed(), .adds_to_c = adds_to_c};
  }

  Block rows(int64_t first, int64_t limit) const {
    Block part = *this;
    part.m = std::min(limit, m - first);
    part.a = a.from(first, 0);
    part.c = c.from(first, 0);
    if (a_is_indirect()) part.a_offsets.rows += first;
    return part;
  }

  Block steps(int64_t first, int64_t limit) const {
    Block part = *this;
    part.k = std::min(limit, k - first);
    part.a = a.from(0, first);
    part.b = b.from(first, 0);
    part.adds_to_c = adds_to_c || first > 0;
    if (b_is_packed()) part.last_panel = last_panel.from(first, 0);
    if (a_is_indirect()) part.a_offsets.steps += first;
    return part;
  }

  // If b is packed, `first` begins a panel.
  Block columns(int64_t first, int64_t limit) const {
    Block part = *this;
    part.n = std::min(limit, n - first);
    part.b.data += b_is_packed() ? first / b.row_stride * panel_stride : first * b.column_stride;
    part.c = c.from(0, first);
    return part;
  }
};

// What tiles prefetch: the pieces of the next block of b, and perhaps the next strip of a. See TileGrid.
struct Upcoming {
  std::array<const std::byte*, 128> starts;
  int64_t count = 0;
  int64_t stride = 0;
  bool has_strips_of_a = false;
};

struct TileCall {
  TileFunction function;
  TileGrid grid;
};

template <class T>
class BlockedMultiplier final : public Multiplier {
 public:
  BlockedMultiplier(std::unique_ptr<const TileSet> tiles, CacheSizes caches)
      : tiles_(std::move(tiles)), geometry_(tiles_->geometry()), width_(geometry_.panel_columns()), caches_(caches) {}

  int64_t tile_rows() const override { return strip_rows(width_); }
  int64_t tile_columns() const override { return width_; }
  int64_t packed_bytes(int64_t k, int64_t n) const override { return k * round_up(n, width_) * kSize; }

  void pack(const Matrix& b, int64_t k, int64_t n, std::byte* packed) const override {
    pack_panels(view_of<T>(b), k, n, reinterpret_cast<T*>(packed));
  }

  // The most that any path through multiply() needs, for this matmul or a smaller one.
  int64_t scratch_bytes(const Matmul& matmul) const override {
    const Block<T> block = block_of(matmul);
    Block<T> swapped = block.transposed();
    if (matmul.b_is_packed || !is_column_major(block.c)) {
      swapped.m = std::min(swapped.m, narrow_columns());
    }
    const bool may_swap = block.a.row_stride == 1 || is_column_major(block.c);
    const int64_t vector = std::min(block.k, tuning::kVectorLength);
    const int64_t elements = std::max({scratch_elements(block), may_swap ? scratch_elements(swapped) : 0, vector});
    return round_up(elements * kSize, kCacheLine);
  }

  void multiply(const Matmul& matmul, std::byte* scratch) const override {
    Block<T> block = block_of(matmul);
    T* const free = reinterpret_cast<T*>(scratch);
    if (is_few_rows(block)) return multiply_rows(block, free);
    if (block.n == 1 && is_few_rows(block.transposed())) return multiply_rows(block.transposed(), free);
    multiply_by_tiles(is_better_transposed(block) ? block.transposed() : block, free);
  }

  // Choosing the tiles of a small matmul takes as long as running them, so it is done once for the whole batch.
  void multiply_each(Matmul first, const Batch& batch, std::byte* scratch) const override {
    Block<T> block = block_of(first);
    const bool is_small = block.m > 1 && block.n > 1 && block.n <= width_ && !is_better_transposed(block) &&
                          block.k <= tuning::kMaxDepth && block.c.column_stride == 1 && !block.b_is_packed();
    if (!is_small || is_few_rows(block) || batch.count == 1) return Multiplier::multiply_each(first, batch, scratch);

    const MatrixView<T> b = block.b;
    const bool packs = b.column_stride != 1;
    if (packs) read_b_from(reinterpret_cast<T*>(scratch), block);
    std::array<TileCall, 4> calls{};  // For two heights of strip, and two widths of tile.
    size_t call_count = 0;
    for_each_height(block, ceil_div(block.m, strip_rows(block.n)), [&](const Block<T>& part, int64_t strips, int rows) {
      for_each_tile_call(part, strips, rows, BAccess::sequential, nullptr,
                         [&](const TileCall& call) { calls.at(call_count++) = call; });
    });
    for (int64_t done = 0; done < batch.count; ++done) {
      if (packs) {
        const MatrixView<T> own{b.data + (done * batch.b_stride / kSize), b.row_stride, b.column_stride};
        copy_matrix<T>(geometry_.isa, own, block.b, block.k, block.n);
      }
      for (TileCall& call : std::span(calls).first(call_count)) {
        if (done > 0) {
          call.grid.a += batch.a_stride;
          call.grid.b += packs ? 0 : batch.b_stride;
          call.grid.c += batch.c_stride;
        }
        call.function(&call.grid);
      }
    }
  }

  int64_t indirect_scratch_bytes(const Matmul& matmul) const override {
    const int64_t transposed_c = std::min(matmul.n, width_) * round_up(matmul.m, kLineElements) * kSize;
    return std::max(scratch_bytes(matmul), matmul.b_is_packed ? 0 : transposed_c);
  }

  void multiply_indirect(const Matmul& matmul, const OffsetTables& a, std::byte* scratch) const override {
    Block<T> block = block_of(matmul);
    block.a = {block.a.data, 0, 0};
    block.a_offsets = a;
    if (is_better_along_runs(block)) {
      multiply_along_runs(block, reinterpret_cast<T*>(scratch));
    } else {
      multiply_by_tiles(block, reinterpret_cast<T*>(scratch));
    }
  }

 private:
  static constexpr int64_t kSize = sizeof(T);
  static constexpr int64_t kLineElements = kCacheLine / kSize;

  Block<T> block_of(const Matmul& matmul) const {
    Block<T> block{matmul.m, matmul.n, matmul.k, view_of<T>(matmul.a), view_of<T>(matmul.b), view_of<T>(matmul.c)};
    block.adds_to_c = matmul.adds_to_c;
    if (matmul.b_is_packed) read_b_from(block.b.data, block);
    return block;
  }

  // The panel of packed b that begins at `column`.
  MatrixView<T> panel_at(T* packed, int64_t k, int64_t n, int64_t column) const {
    return {packed + (column * k), std::min(width_, round_up(n - column, geometry_.lanes)), 1};
  }

  void read_b_from(T* packed, Block<T>& block) const {
    block.b = panel_at(packed, block.k, block.n, 0);
    block.last_panel = panel_at(packed, block.k, block.n, block.n / width_ * width_);
    block.panel_stride = block.k * width_;
  }

  // Choices.

  static bool is_column_major(MatrixView<T> matrix) { return matrix.row_stride == 1 && matrix.column_stride != 1; }

  bool is_few_rows(const Block<T>& block) const {
    if (block.b_is_packed() || geometry_.takes_pairs || (block.m > 1 && block.a.column_stride != 1)) return false;
    if (block.b.row_stride == 1) return suits_dots(block.m, block.k, geometry_.lanes);
    const int64_t row_bytes = block.n * kSize;
    return block.b.column_stride == 1 && row_bytes >= tuning::kLongRowBytes &&
           (block.m == 1 || block.k * row_bytes >= tuning::kFewestSweptBytes) &&
           suits_axpys(block.m, block.n, geometry_.lanes);
  }

  // With this many columns or fewer, most of a vector is idle.
  int64_t narrow_columns() const { return geometry_.lanes / 4; }

  // Vectors run along the rows of b and c. Swapping the operands makes them run down the columns of a and c.
  bool is_better_transposed(const Block<T>& block) const {
    if (block.n <= narrow_columns() && block.m > block.n && block.a.row_stride == 1) {
      return true;
    }
    return is_column_major(block.c) && !block.b_is_packed() && block.n > 1;
  }

  // How many rows of an indirect a, from `first` on, are adjacent in memory.
  static int64_t run_length(const Block<T>& block, int64_t first) {
    const int64_t* const rows = block.a_offsets.rows;
    int64_t end = first + 1;
    while (end < block.m && rows[end] == rows[end - 1] + 1) ++end;
    return end - first;
  }

  // In vector multiply-adds.
  double cost_of_row(int64_t columns) const {
    return std::max(tuning::kLoneVectorCost, static_cast<double>(ceil_div(columns, geometry_.lanes)));
  }

  // A convolution's weight gradient with few filters has too few columns to fill a vector. But its rows come in long
  // contiguous runs of channels, so vectorizing along those can be faster.
  bool is_better_along_runs(const Block<T>& block) const {
    if (block.b_is_packed() || block.n > width_ || block.k < tuning::kMaxDepth / 4) return false;
    double cost = 0;
    for (int64_t row = 0, length = 0; row < block.m; row += length) {
      length = run_length(block, row);
      cost += cost_of_row(length) * static_cast<double>(block.n);
    }
    return cost * tuning::kLeastGainToTranspose < cost_of_row(block.n) * static_cast<double>(block.m);
  }

  // A strip of a that is not row-major takes a cache line for each step. That is cheap only while L1 holds them all,
  // and a copy pays only if it is read often.
  bool should_copy_a(const Block<T>& block, int64_t depth) const {
    const int64_t span = std::abs(block.a.column_stride) * depth * kSize;
    return block.a.column_stride != 1 && block.m > 1 && block.n > 2 * width_ && span > caches_.level1;
  }

  // The tallest tile for `columns` columns.
  int strip_rows(int64_t columns) const {
    int vectors = 1;
    while (vectors < geometry_.panel_vectors && int64_t{vectors} * geometry_.lanes < columns) {
      ++vectors;
    }
    int rows = kMaxTileRows;
    while (!geometry_.fits(rows, vectors)) {
      --rows;
    }
    return rows;
  }

  // The widest tile for `rows` rows. Few rows need many columns to keep the multipliers busy.
  int64_t widest_tile(int rows) const {
    int vectors = kMaxTileVectors;
    while (!geometry_.fits(rows, vectors)) {
      --vectors;
    }
    return int64_t{vectors} * geometry_.lanes;
  }

  // If the rows fit one strip of tiles two vectors wide, b is read just once, and needs no packing.
  bool fits_one_narrower_strip(int64_t rows) const {
    return rows <= kMaxTileRows && geometry_.fits(static_cast<int>(rows), 2);
  }

  static int64_t block_depth(int64_t k) { return even_block(k, tuning::kMaxDepth, kLineElements); }

  // Wide blocks save reading a again. A short a costs little to read, so then b is packed into less scratch.
  int64_t max_block_columns(const Block<T>& block, int64_t depth) const {
    const int64_t in_cache = std::max<int64_t>(1, caches_.level2 / 2 / (depth * width_ * kSize)) * width_;
    const int64_t worth_packing = round_up(std::max(tuning::kFewestPackedColumns, 4 * block.m), width_);
    return block.b_is_packed() ? in_cache : std::min(in_cache, worth_packing);
  }

  // Scratch memory.

  // An odd number of cache lines, so that the rows fall in different sets.
  static int64_t copied_row_stride(int64_t depth) { return (ceil_div(depth, kLineElements) | 1) * kLineElements; }

  static int64_t staged_elements(const Block<T>& block) {
    return std::min(block.m, tuning::kStagedRows) * round_up(std::min(block.n, tuning::kStagedColumns), kLineElements);
  }

  int64_t scratch_elements(const Block<T>& block) const {
    const int64_t depth = block_depth(block.k);
    int64_t elements = block.c.column_stride == 1 ? 0 : staged_elements(block);
    if (should_copy_a(block, depth)) {
      elements += std::min(block.m, tuning::kCopiedRows) * copied_row_stride(depth);
    }
    if (!block.b_is_packed()) {
      elements += depth * std::min(round_up(block.n, width_), max_block_columns(block, depth));
    }
    return elements;
  }

  // Work.

  // The last panel's spare columns are left unwritten, since no tile reads them.
  void pack_panels(MatrixView<T> b, int64_t k, int64_t n, T* packed) const {
    for (int64_t column = 0; column < n; column += width_) {
      copy_matrix<T>(geometry_.isa, b.from(0, column), panel_at(packed, k, n, column), k, std::min(width_, n - column));
    }
  }

  void multiply_rows(const Block<T>& block, T* scratch) const {
    const auto part_of_a = [&](int64_t step, int64_t depth) {
      if (block.a.column_stride == 1) return block.a.from(0, step);
      const MatrixView<T> copy{scratch, depth, 1};
      copy_matrix<T>(geometry_.isa, block.a.from(0, step), copy, block.m, depth);
      return copy;
    };
    multiply_few_rows<T, T>(geometry_.isa, {block.m, block.n, block.k, {}, block.b, block.c, block.adds_to_c},
                            part_of_a);
  }

  void multiply_by_tiles(const Block<T>& block, T* scratch) const {
    if (block.c.column_stride == 1 || block.n == 1) {
      multiply_in_blocks(block, scratch);
    } else {
      multiply_staged(block, scratch);
    }
  }

  // Tiles store only contiguous rows, so any other c is computed in scratch memory and then copied.
  void multiply_staged(const Block<T>& block, T* scratch) const {
    for (int64_t column = 0; column < block.n; column += tuning::kStagedColumns) {
      for (int64_t row = 0; row < block.m; row += tuning::kStagedRows) {
        Block<T> part = block.columns(column, tuning::kStagedColumns).rows(row, tuning::kStagedRows);
        const MatrixView<T> target = std::exchange(part.c, {scratch, round_up(part.n, kLineElements), 1});
        if (part.adds_to_c) copy_matrix(geometry_.isa, target, part.c, part.m, part.n);
        multiply_in_blocks(part, scratch + staged_elements(part));
        copy_matrix(geometry_.isa, part.c, target, part.m, part.n);
      }
    }
  }

  // Computes the transpose of c, so that vectors lie along the contiguous runs of an indirect a.
  void multiply_along_runs(const Block<T>& block, T* scratch) const {
    const MatrixView<T> sums{scratch, round_up(block.m, kLineElements), 1};
    if (block.adds_to_c) copy_matrix(geometry_.isa, block.c.transposed(), sums, block.n, block.m);
    const int64_t depth = block_depth(block.k);
    for (int64_t step = 0; step < block.k; step += depth) {
      const Block<T> slab = block.steps(step, depth);
      for (int64_t row = 0, length = 0; row < block.m; row += length) {
        length = run_length(block, row);
        const MatrixView<T> rows_of_a{block.a.data + block.a_offsets.rows[row], 0, 1};
        Block<T> run{slab.n, length, slab.k, slab.b.transposed(), rows_of_a, sums.from(0, row)};
        run.b_steps = slab.a_offsets.steps;
        run.adds_to_c = slab.adds_to_c;
        for_each_height(run, ceil_div(run.m, strip_rows(run.n)), [&](const Block<T>& part, int64_t count, int rows) {
          run_strips(part, count, rows, BAccess::indirect);
        });
      }
    }
    copy_matrix(geometry_.isa, sums.transposed(), block.c, block.m, block.n);
  }

  void multiply_in_blocks(const Block<T>& block, T* scratch) const {
    const int64_t depth = block_depth(block.k);
    if (!should_copy_a(block, depth)) {
      for (int64_t step = 0; step < block.k; step += depth)
        multiply_slab(block, block.steps(step, depth), step, scratch);
      return;
    }
    const int64_t rows = even_block(block.m, tuning::kCopiedRows, 1);
    const MatrixView<T> copy{scratch, copied_row_stride(depth), 1};
    for (int64_t row = 0; row < block.m; row += rows) {
      for (int64_t step = 0; step < block.k; step += depth) {
        Block<T> slab = block.rows(row, rows).steps(step, depth);
        copy_matrix(geometry_.isa, std::exchange(slab.a, copy), copy, slab.m, slab.k);
        multiply_slab(block, slab, step, scratch + rows * copy.row_stride);
      }
    }
  }

  // A slab is the block of k that begins at `step` of the whole.
  void multiply_slab(const Block<T>& whole, const Block<T>& slab, int64_t step, T* scratch) const {
    const int64_t columns = even_block(slab.n, max_block_columns(whole, block_depth(whole.k)), width_);
    const bool prefetches = whole.k * whole.n * kSize >= tuning::kFewestPrefetchedOperandBytes;
    for (int64_t column = 0; column < slab.n; column += columns) {
      Upcoming upcoming;  // NOLINT(*-member-init): only `count` of its starts are read.
      upcoming.has_strips_of_a = whole.k * kSize >= tuning::kShortestPrefetchedRowBytes &&
                                 whole.m * whole.k * kSize >= tuning::kFewestPrefetchedOperandBytes;
      if (prefetches && column + columns < slab.n) {
        list_pieces(slab.columns(column + columns, columns), slab.k, upcoming);
      } else if (prefetches && step + slab.k < whole.k) {
        list_pieces(whole.steps(step + slab.k, slab.k).columns(0, columns), slab.k, upcoming);
      }
      multiply_cached(slab.columns(column, columns), upcoming, scratch);
    }
  }

  // Cuts the b of `next` into the pieces that tiles of this depth prefetch. Packing would otherwise wait for memory,
  // and so would the first strip of a b that is packed already.
  void list_pieces(const Block<T>& next, int64_t depth, Upcoming& upcoming) const {
    const bool is_transposed = next.b.column_stride != 1;
    const MatrixView<T> b = is_transposed ? next.b.transposed() : next.b;
    const int64_t rows = is_transposed ? next.n : next.k;
    const int64_t panels = ceil_div(is_transposed ? next.k : next.n, width_);
    const int64_t rows_in_piece = depth / kStepsPerPrefetch;
    if (b.column_stride != 1 || rows_in_piece == 0) return;
    upcoming.stride = b.row_stride * kSize;
    for (int64_t row = 0; row < rows; row += rows_in_piece) {
      for (int64_t panel = 0; panel < panels && upcoming.count < std::ssize(upcoming.starts); ++panel)
        upcoming.starts[upcoming.count++] =
            bytes_of(&b.at(row, 0) + (panel * (next.b_is_packed() ? next.panel_stride : width_)));
    }
  }

  // Whether b is already laid out as packing would leave it.
  bool is_one_panel(const Block<T>& block) const {
    return block.b.column_stride == 1 && block.n <= width_ &&
           std::abs(block.b.row_stride) <= round_up(block.n, geometry_.lanes);
  }

  // For a block whose b fits in L2.
  void multiply_cached(Block<T> block, const Upcoming& upcoming, T* scratch) const {
    int64_t strips = ceil_div(block.m, strip_rows(block.n));
    if (!block.b_is_packed() && !is_one_panel(block)) {
      if (block.a_is_indirect() || (block.b.column_stride != 1 && block.n > 1)) {
        pack_panels(block.b, block.k, block.n, scratch);
      } else if (strips == 1 || fits_one_narrower_strip(block.m)) {
        run_strips(block, 1, static_cast<int>(block.m), BAccess::strided);
        return;
      } else {
        const auto rows = static_cast<int>(block.m / strips);
        run_strips(block, 1, rows, BAccess::packing, scratch);
        block = block.rows(rows, block.m);
        --strips;
      }
      read_b_from(scratch, block);
    }
    std::span starts = std::span(upcoming.starts).first(upcoming.count);
    for_each_height(block, strips, [&](const Block<T>& part, int64_t count, int rows) {
      for_each_tile_call(part, count, rows, BAccess::sequential, nullptr, [&](TileCall& call) {
        call.grid.prefetch_starts = starts.data();
        call.grid.prefetch_count = std::min(std::ssize(starts), call.grid.strips * call.grid.panels);
        call.grid.prefetch_stride = upcoming.stride;
        call.grid.prefetches_a = upcoming.has_strips_of_a;
        starts = starts.subspan(call.grid.prefetch_count);
        call.function(&call.grid);
      });
    });
  }

  // Spreads the rows evenly, over strips whose heights differ by at most one. A short last strip would have too few
  // independent sums to hide the latency of an FMA.
  template <class Run>
  static void for_each_height(const Block<T>& block, int64_t strips, const Run& run) {
    const auto rows = static_cast<int>(block.m / strips);
    const int64_t taller_strips = block.m % strips;
    if (taller_strips > 0) run(block, taller_strips, rows + 1);
    run(block.rows(taller_strips * (rows + 1), block.m), strips - taller_strips, rows);
  }

  static AAccess a_access(const Block<T>& block) {
    if (block.a_is_indirect()) return AAccess::indirect;
    return block.a.column_stride == 1 ? AAccess::row_major : AAccess::strided;
  }

  void run_strips(const Block<T>& block, int64_t strips, int rows, BAccess access, T* packed = nullptr) const {
    for_each_tile_call(block, strips, rows, access, packed, [](const TileCall& call) { call.function(&call.grid); });
  }

  // For the block's first `strips` strips: the whole tiles, and then the columns left over.
  template <class Run>
  void for_each_tile_call(const Block<T>& block, int64_t strips, int rows, BAccess access, T* packed,
                          const Run& run) const {
    const int64_t width = block.b_is_packed() || access == BAccess::packing ? width_ : widest_tile(rows);
    const int64_t whole_panels = block.n / width;
    TileShape shape{rows, static_cast<int>(width), a_access(block), access};
    TileCall call;
    TileGrid& grid = call.grid = {.strips = strips,
                                  .panels = whole_panels,
                                  .depth = block.k,
                                  .a = bytes_of(block.a.data),
                                  .a_row_stride = block.a.row_stride * kSize,
                                  .a_column_stride = block.a.column_stride * kSize,
                                  .a_rows = block.a_offsets.rows,
                                  .a_steps = block.a_offsets.steps,
                                  .b = bytes_of(block.b.data),
                                  .b_row_stride = block.b.row_stride * kSize,
                                  .b_panel_stride = (block.b_is_packed() ? block.panel_stride : width) * kSize,
                                  .b_steps = block.b_steps,
                                  .c = bytes_of(block.c.data),
                                  .c_row_stride = block.c.row_stride * kSize,
                                  .packed = bytes_of(packed),
                                  .accumulate = block.adds_to_c,
                                  .prefetch_starts = nullptr,
                                  .prefetch_count = 0,
                                  .prefetch_stride = 0,
                                  .prefetches_a = false};
    if (whole_panels > 0) {
      call.function = tiles_->function(shape);
      run(call);
    }
    const int64_t done = whole_panels * width;
    if (done < block.n) {
      shape.columns = static_cast<int>(block.n - done);
      grid.panels = 1;
      grid.b = bytes_of(block.b_is_packed() ? block.last_panel.data : block.b.data + done);
      if (block.b_is_packed()) grid.b_row_stride = block.last_panel.row_stride * kSize;
      grid.c += done * kSize;
      grid.packed += access == BAccess::packing ? done * block.k * kSize : 0;
      call.function = tiles_->function(shape);
      run(call);
    }
  }

  std::unique_ptr<const TileSet> tiles_;
  TileGeometry geometry_;
  int64_t width_;  // Of a panel.
  CacheSizes caches_;
};

}  // namespace

std::unique_ptr<Multiplier> make_blocked_multiplier(ScalarType dtype, std::unique_ptr<const TileSet> tiles,
                                                    CacheSizes caches) {
  if (dtype == kFloat32) {
    return std::make_unique<BlockedMultiplier<float>>(std::move(tiles), caches);
  }
  WEFT_CHECK(dtype == kFloat64, "matmul: no register tile for ", dtype_name(dtype));
  return std::make_unique<BlockedMultiplier<double>>(std::move(tiles), caches);
}

}  // namespace weft::kernels
