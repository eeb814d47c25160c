#include "kernels/matmul.hpp"

#include <algorithm>
#include <array>

#include "kernels/element.hpp"
#include "kernels/vectorised.hpp"
#include "weft/error.hpp"

namespace weft::kernels {
namespace {

// Sums each element in the order of k, in the type `Sum`: unsigned for integers, so that overflow wraps.
// It shares no code with the blocked multiplier, whose oracle it is.
template <class T, class Sum, bool kTakesPairs>
class PortableMultiplier final : public Multiplier {
 public:
  explicit PortableMultiplier(Isa isa) : isa_(isa) {}

  int64_t tile_rows() const override { return 1; }
  int64_t tile_columns() const override { return kPanelColumns; }

  int64_t packed_bytes(int64_t k, int64_t n) const override {
    const int64_t panels = (n + kPanelColumns - 1) / kPanelColumns;
    return panels * k * kPanelColumns * int64_t{sizeof(T)};
  }

  void pack(const Matrix& b, int64_t k, int64_t n, std::byte* packed) const override {
    T* out = reinterpret_cast<T*>(packed);
    for (int64_t first = 0; first < n; first += kPanelColumns) {
      for (int64_t step = 0; step < k; ++step) {
        for (int64_t column = first; column < first + kPanelColumns; ++column) {
          *out++ = column < n ? at(b, step, column) : T{};
        }
      }
    }
  }

  int64_t scratch_bytes(const Matmul& matmul) const override {
    return matmul.b_is_packed ? 0 : packed_bytes(std::min(matmul.k, kBlockDepth), 1);
  }

  void multiply(const Matmul& matmul, std::byte* scratch) const override {
    const Matrix& a = matmul.a;
    multiply_by(
        matmul, [&](int64_t row, int64_t step) { return (row * a.row_stride) + (step * a.column_stride); }, scratch);
  }

  void multiply_indirect(const Matmul& matmul, const OffsetTables& a, std::byte* scratch) const override {
    multiply_by(matmul, [&](int64_t row, int64_t step) { return a.rows[row] + a.steps[step]; }, scratch);
  }

 private:
  static constexpr int64_t kPanelColumns = 16;
  // A block of c keeps its sums while b is packed a piece at a time, so scratch does not grow with k.
  static constexpr int64_t kBlockRows = 64;
  static constexpr int64_t kBlockDepth = 256;
  using Sums = std::array<Sum, kPanelColumns>;

  static T& at(const Matrix& matrix, int64_t row, int64_t column) {
    return reinterpret_cast<T*>(matrix.data)[row * matrix.row_stride + column * matrix.column_stride];
  }

  static Matrix from(Matrix matrix, int64_t row, int64_t column) {
    matrix.data = reinterpret_cast<std::byte*>(&at(matrix, row, column));
    return matrix;
  }

  // `offset_in_a` takes a row and a step.
  template <class Offset>
  void multiply_by(const Matmul& matmul, const Offset& offset_in_a, std::byte* scratch) const {
    for (int64_t column = 0; column < matmul.n; column += kPanelColumns) {
      for (int64_t row = 0; row < matmul.m; row += kBlockRows)
        multiply_block(matmul, offset_in_a, row, column, scratch);
    }
  }

  template <class Offset>
  void multiply_block(const Matmul& matmul, const Offset& offset_in_a, int64_t first_row, int64_t first_column,
                      std::byte* scratch) const {
    const int64_t rows = std::min(kBlockRows, matmul.m - first_row);
    const int64_t columns = std::min(kPanelColumns, matmul.n - first_column);
    const T* const a = reinterpret_cast<const T*>(matmul.a.data);
    std::array<Sums, kBlockRows> sums;
    std::fill_n(sums.begin(), rows, Sums{});
    for (int64_t first = 0; first < matmul.k; first += kBlockDepth) {
      const int64_t depth = std::min(kBlockDepth, matmul.k - first);
      const std::byte* panel = scratch;
      if (matmul.b_is_packed) {
        panel = matmul.b.data + packed_bytes(matmul.k, first_column) + packed_bytes(first, 1);
      } else {
        pack(from(matmul.b, first, first_column), depth, columns, scratch);
      }
      for (int64_t row = 0; row < rows; ++row) {
        const auto factor = [&](int64_t step) { return a[offset_in_a(first_row + row, first + step)]; };
        run_vectorised(isa_,
                       [&] { sums[row] = add_products(sums[row], factor, reinterpret_cast<const T*>(panel), depth); });
      }
    }
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        T& element = at(matmul.c, first_row + row, first_column + column);
        element = static_cast<T>(matmul.adds_to_c ? sums[row][column] + static_cast<Sum>(element) : sums[row][column]);
      }
    }
  }

  // Adds one row of a, whose elements `factor_at` gives, times the panel.
  template <class Factor>
  static Sums add_products(Sums sums, const Factor& factor_at, const T* panel, int64_t depth) {
    for (int64_t step = 0; step < depth; ++step, panel += kPanelColumns) {
      const T factor = factor_at(step);
#pragma GCC unroll 2
      for (int64_t column = 0; column < kPanelColumns; ++column) {
        sums[column] += product(factor, panel[column]);
      }
    }
    return sums;
  }

  static Sum product(T a, T b) {
    if constexpr (kTakesPairs) {
      const auto x = std::bit_cast<std::array<BFloat16, 2>>(a);
      const auto y = std::bit_cast<std::array<BFloat16, 2>>(b);
      return (Sum{static_cast<float>(x[0])} * static_cast<float>(y[0])) +
             (Sum{static_cast<float>(x[1])} * static_cast<float>(y[1]));
    } else {
      return static_cast<Sum>(a) * static_cast<Sum>(b);
    }
  }

  Isa isa_;
};

// Never destroyed, since static tensors may be computed during exit.
template <class T, class Sum, bool kTakesPairs = false>
const Multiplier& instance(Isa isa) {
  using Portable = PortableMultiplier<T, Sum, kTakesPairs>;
  static const auto* const by_isa = new std::array{Portable(Isa::portable), Portable(Isa::avx2), Portable(Isa::avx512)};
  return by_isa->at(static_cast<size_t>(isa));
}

}  // namespace

void Multiplier::multiply_each(Matmul first, const Batch& batch, std::byte* scratch) const {
  for (int64_t done = 0; done < batch.count; ++done) {
    if (done > 0) {
      first.a.data += batch.a_stride;
      first.b.data += batch.b_stride;
      first.c.data += batch.c_stride;
    }
    multiply(first, scratch);
  }
}

const Multiplier& portable_multiplier(ScalarType dtype, Isa isa) {
  switch (dtype) {
    case kInt32: return instance<int32_t, uint32_t>(isa);
    case kInt64: return instance<int64_t, uint64_t>(isa);
    case kFloat32: return instance<float, double>(isa);
    case kBFloat16: return instance<float, double, true>(isa);
    case kFloat64: return instance<double, double>(isa);
    default: fail("matmul: no kernel for ", dtype_name(dtype));
  }
}

}  // namespace weft::kernels
