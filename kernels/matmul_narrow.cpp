#include "kernels/matmul_narrow.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "kernels/lanes.hpp"
#include "kernels/matmul_few_rows.hpp"
#include "kernels/memory.hpp"
#include "kernels/tuning.hpp"
#include "weft/error.hpp"

namespace weft::kernels {
namespace {

using WideView = MatrixView<float>;

constexpr int64_t kWideBytes = sizeof(float);
constexpr int64_t kWideLine = kCacheLine / kWideBytes;
constexpr int64_t kStagedRowsAhead = 8;

// A matrix with its dtype.
struct TypedMatrix {
  Matrix matrix;
  ScalarType dtype;

  TypedMatrix from(int64_t row, int64_t column) const {
    TypedMatrix part = *this;
    part.matrix.data += ((row * matrix.row_stride) + (column * matrix.column_stride)) * elementSize(dtype);
    return part;
  }
  TypedMatrix transposed() const { return {{matrix.data, matrix.column_stride, matrix.row_stride}, dtype}; }
  bool is_column_major() const { return matrix.row_stride == 1 && matrix.column_stride != 1; }

  template <class Stored>
  MatrixView<Stored> view() const {
    return {reinterpret_cast<Stored*>(matrix.data), matrix.row_stride, matrix.column_stride};
  }

  template <class Visitor>
  void visit(const Visitor& visitor) const {
    switch (dtype) {
      case kBFloat16: return visitor(view<BFloat16>());
      case kFloat16: return visitor(view<Float16>());
      case kInt8: return visitor(view<int8_t>());
      default: return visitor(view<float>());
    }
  }
};

Matrix as_matrix(WideView view) {
  return {reinterpret_cast<std::byte*>(view.data), view.row_stride, view.column_stride};
}

// Calls `visit` at the start of each vector of a row that fills one at least. The last steps back rather than overrun.
template <class Lanes, class Visit>
void for_each_vector(int64_t columns, const Visit& visit) {
#pragma GCC unroll 4
  for (int64_t column = 0; column < columns - Lanes::kCount; column += Lanes::kCount) visit(column);
  visit(columns - Lanes::kCount);
}

// The targets of these three are row-major.
template <class Stored>
void widen_rows(Isa isa, MatrixView<Stored> source, WideView target, int64_t rows, int64_t columns,
                bool prefetches = true) {
  with_lanes<float>(isa, [=]<class Lanes>(Lanes) {
    for (int64_t row = 0; row < rows; ++row) {
      const Stored* const in = &source.at(row, 0);
      float* const out = &target.at(row, 0);
      if (source.column_stride != 1 || columns < Lanes::kCount) {
        for (int64_t column = 0; column < columns; ++column) out[column] = static_cast<float>(source.at(row, column));
        continue;
      }
      if (prefetches) prefetch_start(in + (kStagedRowsAhead * source.row_stride), columns * int64_t{sizeof(Stored)});
      for_each_vector<Lanes>(columns, [&](int64_t column) {
        typename Lanes::Vector vector;
        Lanes::load(in + column, vector);
        std::memcpy(out + column, &vector, sizeof vector);
      });
    }
  });
}

// Pairs the neighbours within each row. A last one without a neighbour is paired with zero.
void pair_columns(MatrixView<BFloat16> source, WideView target, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    auto* const out = reinterpret_cast<std::byte*>(&target.at(row, 0));
    constexpr int64_t kBytes = sizeof(BFloat16);
    if (source.column_stride == 1) {
      prefetch_start(&source.at(row, 0) + (kStagedRowsAhead * source.row_stride), columns * kBytes);
      std::memcpy(out, &source.at(row, 0), columns * kBytes);
    } else {
      for (int64_t column = 0; column < columns; ++column)
        std::memcpy(out + (column * kBytes), &source.at(row, column), kBytes);
    }
    if (columns % 2 != 0) std::memset(out + (columns * kBytes), 0, kBytes);
  }
}

// Pairs each even row with the next, or with zeros. The source is row-major too.
void pair_rows(Isa isa, MatrixView<BFloat16> source, WideView target, int64_t rows, int64_t columns) {
  with_lanes<float>(isa, [=]<class Lanes>(Lanes) {
    using Bits = typename Vectors<uint32_t, Lanes::kCount>::Vector;
    for (int64_t row = 0; row < rows; row += 2) {
      const BFloat16* const first = &source.at(row, 0);
      float* const out = &target.at(row / 2, 0);
      if (row + 1 == rows || columns < Lanes::kCount) {
        pair_columns(source.from(row, 0).transposed(), {out, 1, 1}, columns, std::min<int64_t>(rows - row, 2));
        continue;
      }
      for (const int64_t ahead : {kStagedRowsAhead, kStagedRowsAhead + 1})
        prefetch_start(first + (ahead * source.row_stride), columns * int64_t{sizeof(BFloat16)});
      for_each_vector<Lanes>(columns, [&](int64_t column) {
        typename Lanes::Vector low;
        typename Lanes::Vector high;
        Lanes::load(first + column, low);
        Lanes::load(first + source.row_stride + column, high);
        const Bits pairs = (reinterpret_cast<Bits>(low) >> 16) | reinterpret_cast<Bits>(high);
        std::memcpy(out + column, &pairs, sizeof pairs);
      });
    }
  });
}

class NarrowMultiplier final : public Multiplier {
 public:
  explicit NarrowMultiplier(const NarrowOperands& operands) : own_(operands), wide_(*operands.wide) {
    if (own_.a != kBFloat16 || own_.b != kBFloat16) own_.pairs = nullptr;
  }

  int64_t tile_rows() const override { return wide_.tile_rows(); }
  int64_t tile_columns() const override { return wide_.tile_columns(); }
  int64_t packed_bytes(int64_t k, int64_t n) const override { return wide_.packed_bytes(k, n); }
  void pack(const Matrix& b, int64_t k, int64_t n, std::byte* packed) const override { wide_.pack(b, k, n, packed); }

  int64_t scratch_bytes(const Matmul& matmul) const override {
    int64_t most = round_up(
        std::min(matmul.m, tuning::kMostDotRows) * std::min(matmul.k, tuning::kVectorLength) * kWideBytes, kCacheLine);
    for (const bool has_few_rows : {false, true}) {
      const Blocks blocks = blocks_for(matmul, has_few_rows);
      for (const int64_t depth : {blocks.depth, ((matmul.k - 1) % blocks.depth) + 1}) {
        // The staged operands' strides may be of either kind, so both are tried.
        for (const Matrix& staged : {Matrix{.row_stride = Blocks::padded(blocks.columns), .column_stride = 1},
                                     Matrix{.row_stride = 1, .column_stride = blocks.stride()}}) {
          Matmul part = matmul;
          part.m = blocks.rows;
          part.n = blocks.columns;
          part.k = blocks.words(depth);
          if (blocks.stages_a) part.a = {.row_stride = blocks.stride(), .column_stride = 1};
          if (own_.b != kFloat32) part.b = staged;
          most = std::max(
              most, ((blocks.a_elements() + blocks.b_elements()) * kWideBytes) + blocks.inner->scratch_bytes(part));
        }
      }
    }
    return most;
  }

  void multiply(const Matmul& matmul, std::byte* scratch) const override {
    const TypedMatrix a{matmul.a, own_.a};
    const TypedMatrix b{matmul.b, own_.b};
    const TypedMatrix c{matmul.c, kFloat32};
    auto* const free = reinterpret_cast<float*>(scratch);
    if (!matmul.b_is_packed && suits_few_rows(matmul, b)) return multiply_rows(matmul, a, b, c, free);
    const Matmul swapped{.m = matmul.n, .n = matmul.m, .k = matmul.k, .adds_to_c = matmul.adds_to_c};
    if (!matmul.b_is_packed && matmul.n == 1 && suits_few_rows(swapped, a.transposed()))
      return multiply_rows(swapped, b.transposed(), a.transposed(), c.transposed(), free);
    multiply_in_blocks(matmul, a, b, c, free);
  }

  void multiply_indirect(const Matmul& /*matmul*/, const OffsetTables& /*a*/, std::byte* /*scratch*/) const override {
    fail("matmul: an indirect operand cannot be narrow");
  }

 private:
  // What is staged at a time. A word is a float32, or a pair.
  struct Blocks {
    const Multiplier* inner = nullptr;
    bool is_paired = false;
    bool stages_a = false;
    int64_t rows = 0, columns = 0, depth = 0;
    int64_t staged_lines = 0;  // How many of b's columns, or of the rows of a column-major a, the buffer for b holds.

    int64_t words(int64_t steps) const { return is_paired ? ceil_div(steps, 2) : steps; }
    // An odd number of cache lines, so that the rows fall in different sets.
    static int64_t padded(int64_t length) { return (ceil_div(length, kWideLine) | 1) * kWideLine; }
    int64_t stride() const { return padded(words(depth)); }
    int64_t a_elements() const { return stages_a ? rows * stride() : 0; }
    int64_t b_elements() const { return padded(staged_lines) * stride(); }
  };

  Blocks blocks_for(const Matmul& matmul, bool has_few_rows) const {
    Blocks blocks{.is_paired = own_.pairs != nullptr && !has_few_rows};
    blocks.inner = blocks.is_paired ? own_.pairs : &wide_;
    // Few rows are bound by reading b, so its blocks then lie along its memory.
    const bool is_flat = has_few_rows && matmul.b.column_stride == 1 && own_.b != kFloat32;
    const int64_t most_words = is_flat ? tuning::kFlatDepth : tuning::kMaxDepth;
    blocks.depth =
        matmul.b_is_packed ? matmul.k : even_block(matmul.k, most_words * (blocks.is_paired ? 2 : 1), 2 * kWideLine);
    const int64_t lines = round_up(ceil_div(tuning::kWidenedElements, std::max(blocks.words(blocks.depth), most_words)),
                                   wide_.tile_columns());
    blocks.columns = own_.b == kFloat32 ? matmul.n : std::min(matmul.n, lines);
    blocks.rows = std::min(has_few_rows ? std::min(matmul.m, tuning::kMostDotRows) : matmul.m,
                           matmul.b_is_packed ? lines : tuning::kCopiedRows);
    // The inner multiplier would copy a strided a again for each block of columns.
    blocks.stages_a = own_.a != kFloat32 || matmul.a.column_stride != 1;
    blocks.staged_lines =
        std::min(lines, std::max(own_.b == kFloat32 ? 0 : matmul.n, matmul.a.column_stride == 1 ? 0 : blocks.rows));
    return blocks;
  }

  // `source` has a row for each line, and k along its columns. The target is row-major, or else column-major like it.
  void stage(const Blocks& blocks, const TypedMatrix& source, WideView target, int64_t lines, int64_t depth) const {
    if (blocks.is_paired && target.column_stride == 1) {
      pair_columns(source.view<BFloat16>(), target, lines, depth);
    } else if (blocks.is_paired) {
      pair_rows(own_.isa, source.view<BFloat16>().transposed(), target.transposed(), depth, lines);
    } else if (target.column_stride == 1) {
      source.visit([&](auto view) { widen_rows(own_.isa, view, target, lines, depth); });
    } else {
      source.visit([&](auto view) { widen_rows(own_.isa, view.transposed(), target.transposed(), depth, lines); });
    }
  }

  // Stages it in the order that it has in memory.
  WideView staged(const Blocks& blocks, const TypedMatrix& source, float* buffer, int64_t lines, int64_t depth) const {
    const WideView target =
        source.is_column_major() ? WideView{buffer, 1, Blocks::padded(lines)} : WideView{buffer, blocks.stride(), 1};
    stage(blocks, source, target, lines, depth);
    return target;
  }

  void stage_row_major(const Blocks& blocks, const TypedMatrix& a, WideView target, int64_t rows, int64_t depth,
                       float* spare) const {
    if (a.dtype == kFloat32) return copy_matrix(own_.isa, a.view<float>(), target, rows, depth);
    if (!a.is_column_major()) return stage(blocks, a, target, rows, depth);
    for (int64_t row = 0; row < rows; row += blocks.staged_lines) {
      const int64_t count = std::min(blocks.staged_lines, rows - row);
      copy_matrix(own_.isa, staged(blocks, a.from(row, 0), spare, count, depth), target.from(row, 0), count,
                  blocks.words(depth));
    }
  }

  void multiply_in_blocks(const Matmul& matmul, const TypedMatrix& a, const TypedMatrix& b, const TypedMatrix& c,
                          float* scratch) const {
    const Blocks blocks = blocks_for(matmul, matmul.m <= tuning::kMostDotRows);
    const WideView staged_a{scratch, blocks.stride(), 1};
    float* const staged_b = scratch + blocks.a_elements();
    const int64_t rows = even_block(matmul.m, blocks.rows, 1);
    Matmul part = matmul;
    for (int64_t row = 0; row < matmul.m; row += rows) {
      part.m = std::min(rows, matmul.m - row);
      for (int64_t step = 0; step < matmul.k; step += blocks.depth) {
        const int64_t depth = std::min(blocks.depth, matmul.k - step);
        part.k = blocks.words(depth);
        part.adds_to_c = matmul.adds_to_c || step > 0;
        if (blocks.stages_a) stage_row_major(blocks, a.from(row, step), staged_a, part.m, depth, staged_b);
        part.a = blocks.stages_a ? as_matrix(staged_a) : a.from(row, step).matrix;
        for (int64_t column = 0; column < matmul.n; column += blocks.columns) {
          part.n = std::min(blocks.columns, matmul.n - column);
          const TypedMatrix block = b.from(step, column);
          part.b = b.dtype == kFloat32
                       ? block.matrix
                       : as_matrix(staged(blocks, block.transposed(), staged_b, part.n, depth).transposed());
          part.c = c.from(row, column).matrix;
          blocks.inner->multiply(part, reinterpret_cast<std::byte*>(staged_b + blocks.b_elements()));
        }
      }
    }
  }

  bool suits_few_rows(const Matmul& sizes, const TypedMatrix& b) const {
    const int64_t lanes = own_.isa == Isa::avx512 ? 16 : 8;
    if (b.matrix.row_stride == 1) return suits_dots(sizes.m, sizes.k, lanes);
    return b.matrix.column_stride == 1 && suits_axpys(sizes.m, sizes.n, lanes);
  }

  void multiply_rows(const Matmul& sizes, const TypedMatrix& a, const TypedMatrix& b, const TypedMatrix& c,
                     float* scratch) const {
    const auto part_of_a = [&](int64_t step, int64_t depth) {
      if (a.dtype == kFloat32 && a.matrix.column_stride == 1) return a.from(0, step).view<float>();
      const WideView copy{scratch, depth, 1};
      stage({}, a.from(0, step), copy, sizes.m, depth);
      return copy;
    };
    b.visit([&]<class Stored>(MatrixView<Stored> stored) {
      multiply_few_rows<float, Stored>(
          own_.isa, {sizes.m, sizes.n, sizes.k, {}, stored, c.view<float>(), sizes.adds_to_c}, part_of_a);
    });
  }

  NarrowOperands own_;
  const Multiplier& wide_;
};

}  // namespace

void widen_matrix(Isa isa, ScalarType dtype, const Matrix& source, WideView target, int64_t rows, int64_t columns) {
  const TypedMatrix typed{source, dtype};
  if (dtype == kFloat32) return copy_matrix(isa, typed.view<float>(), target, rows, columns);
  typed.visit([&](auto view) { widen_rows(isa, view, target, rows, columns, /*prefetches=*/rows > kStagedRowsAhead); });
}

std::unique_ptr<Multiplier> make_narrow_multiplier(const NarrowOperands& operands) {
  return std::make_unique<NarrowMultiplier>(operands);
}

}  // namespace weft::kernels
