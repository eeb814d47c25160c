#include "jit/x86/matmul_compiler.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>
#include <thread>
#include <vector>

#include "jit/x86/assembly.hpp"
#include "jit/x86/tile_emitter.hpp"
#include "kernels/element.hpp"
#include "kernels/matmul_blocked.hpp"
#include "kernels/matmul_narrow.hpp"
#include "tests/support/guarded_pages.hpp"
#include "weft/error.hpp"

namespace weft::jit::x86 {
namespace {

using kernels::Isa;
using kernels::Matmul;
using kernels::Matrix;
using kernels::Multiplier;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Memory that ends at an unmapped page, and is filled with a pattern that reads as NaN.
class GuardedBytes {
 public:
  static constexpr int kFill = 0xff;

  explicit GuardedBytes(int64_t size) : size_(size), pages_(size) {
    std::ranges::fill(pages_.bytes(), std::byte{kFill});
  }

  std::byte* data() const { return pages_.bytes().last(size_).data(); }
  bool is_blank() const { return is_blank_before(data() + size_); }
  bool is_blank_before(const std::byte* end) const {
    const std::byte* const first = pages_.bytes().data();
    const std::vector<std::byte> blank(end - first, std::byte{kFill});
    return std::equal(blank.begin(), blank.end(), first);
  }

 private:
  int64_t size_;
  support::GuardedPages pages_;
};

enum class Layout : uint8_t {
  rows,
  columns,
  padded_rows,
  padded_columns,
  reversed_rows,
  scattered,
  same_row,
  same_column
};

constexpr std::array kDenseLayouts{Layout::rows, Layout::columns};
constexpr std::array kWritableLayouts{Layout::rows,           Layout::columns,       Layout::padded_rows,
                                      Layout::padded_columns, Layout::reversed_rows, Layout::scattered};
constexpr int kLayoutCount = 8;

Matrix strides_for(Layout layout, int64_t rows, int64_t columns) {
  switch (layout) {
    case Layout::rows: return {nullptr, columns, 1};
    case Layout::columns: return {nullptr, 1, rows};
    case Layout::padded_rows: return {nullptr, columns + 3, 1};
    case Layout::padded_columns: return {nullptr, 1, rows + 67};
    case Layout::reversed_rows: return {nullptr, -columns, 1};
    case Layout::scattered: return {nullptr, 3 * columns, -3};
    case Layout::same_row: return {nullptr, 0, 1};
    case Layout::same_column: break;
  }
  return {nullptr, 1, 0};
}

// A matrix in guarded memory that is no larger than it needs.
class Operand {
 public:
  Operand(ScalarType dtype, int64_t rows, int64_t columns, Layout layout)
      : dtype_(dtype),
        rows_(rows),
        columns_(columns),
        matrix_(strides_for(layout, rows, columns)),
        memory_((std::abs(down()) + std::abs(across()) + 1) * elementSize(dtype)) {
    matrix_.data =
        memory_.data() - (std::min<int64_t>(down(), 0) + std::min<int64_t>(across(), 0)) * elementSize(dtype);
  }

  Matrix from(int64_t row, int64_t column) const {
    Matrix rest = matrix_;
    rest.data += (row * rest.row_stride + column * rest.column_stride) * elementSize(dtype_);
    return rest;
  }

  void set(int64_t row, int64_t column, double value) { kernels::write_element(dtype_, from(row, column).data, value); }

  // Values lie between -8 and 8. Small integers multiply and add exactly, in any order.
  void fill(std::minstd_rand& random, bool with_integers) {
    for_each_element([&]<class T>(T& element) {
      const int draw = static_cast<int>(random() >> 7) - (1 << 23);
      element = with_integers ? static_cast<T>(draw >> 20) : static_cast<T>(draw) / 1'048'577;
    });
  }

  std::vector<double> values() const {
    std::vector<double> values(rows_ * columns_);
    double* next = values.data();
    for_each_element([&](auto element) { *next++ = element; });
    return values;
  }

  // Returns the values and blanks them, which must leave all the memory blank.
  std::vector<double> take() {
    std::vector<double> taken = values();
    for_each_element([](auto& element) { std::memset(&element, GuardedBytes::kFill, sizeof element); });
    EXPECT_TRUE(memory_.is_blank()) << "memory outside the matrix was written";
    return taken;
  }

 private:
  template <class Visit>
  void for_each_element(const Visit& visit) const {
    const auto walk = [&](auto* data) {
      for (int64_t row = 0; row < rows_; ++row) {
        for (int64_t column = 0; column < columns_; ++column) {
          visit(data[row * matrix_.row_stride + column * matrix_.column_stride]);
        }
      }
    };
    dtype_ == kFloat32 ? walk(reinterpret_cast<float*>(matrix_.data)) : walk(reinterpret_cast<double*>(matrix_.data));
  }

  int64_t down() const { return (rows_ - 1) * matrix_.row_stride; }
  int64_t across() const { return (columns_ - 1) * matrix_.column_stride; }

  ScalarType dtype_;
  int64_t rows_, columns_;
  Matrix matrix_;
  GuardedBytes memory_;
};

struct MatmulCase {
  int64_t m, n, k;
  Layout a = Layout::rows, b = Layout::rows, c = Layout::rows;
  bool packed = false;
};

std::ostream& operator<<(std::ostream& out, const MatmulCase& test) {
  return out << test.m << " x " << test.n << " x " << test.k << ", layouts " << static_cast<int>(test.a)
             << static_cast<int>(test.b) << static_cast<int>(test.c) << (test.packed ? ", packed" : "");
}

class Problem {
 public:
  Problem(ScalarType dtype, const MatmulCase& test, bool with_integers)
      : test_(test),
        a_(dtype, test.m, test.k, test.a),
        b_(dtype, test.k, test.n, test.b),
        c_(dtype, test.m, test.n, test.c) {
    std::minstd_rand random(test.m + 31 * test.n + 961 * test.k);
    a_.fill(random, with_integers);
    b_.fill(random, with_integers);
  }

  Operand& a() { return a_; }
  Operand& b() { return b_; }

  std::vector<double> naive() const {
    const std::vector<double> a = a_.values();
    const std::vector<double> b = b_.values();
    std::vector<double> c(test_.m * test_.n);
    for (int64_t row = 0; row < test_.m; ++row) {
      for (int64_t step = 0; step < test_.k; ++step) {
        for (int64_t column = 0; column < test_.n; ++column) {
          c[row * test_.n + column] += a[row * test_.k + step] * b[step * test_.n + column];
        }
      }
    }
    return c;
  }

  std::vector<double> solve(const Multiplier& multiplier) { return solve_in_blocks(multiplier, test_.m, test_.n); }

  // Every block uses the scratch memory that was sized for the whole.
  std::vector<double> solve_in_blocks(const Multiplier& multiplier, int64_t rows, int64_t columns) {
    const Matmul whole{test_.m, test_.n, test_.k, a_.from(0, 0), b_.from(0, 0), c_.from(0, 0), test_.packed};
    const GuardedBytes scratch(multiplier.scratch_bytes(whole));
    const GuardedBytes packed(multiplier.packed_bytes(whole.k, whole.n));
    if (test_.packed) {
      multiplier.pack(whole.b, whole.k, whole.n, packed.data());
    }
    for (int64_t row = 0; row < whole.m; row += rows) {
      for (int64_t column = 0; column < whole.n; column += columns) {
        Matmul block = whole;
        block.m = std::min(rows, whole.m - row);
        block.n = std::min(columns, whole.n - column);
        block.a = a_.from(row, 0);
        block.b = test_.packed ? Matrix{packed.data() + multiplier.packed_bytes(whole.k, column)} : b_.from(0, column);
        block.c = c_.from(row, column);
        multiplier.multiply(block, scratch.data());
      }
    }
    EXPECT_TRUE(scratch.is_blank_before(scratch.data()) && packed.is_blank_before(packed.data()));
    return c_.take();
  }

  // With an indirect a, and a second time accumulating onto the first result.
  std::vector<double> solve_listed_twice(const Multiplier& multiplier) {
    const Matrix a = a_.from(0, 0);
    std::vector<int64_t> rows(test_.m);
    std::vector<int64_t> steps(test_.k);
    for (int64_t row = 0; row < test_.m; ++row) rows[row] = row * a.row_stride;
    for (int64_t step = 0; step < test_.k; ++step) steps[step] = step * a.column_stride;
    Matmul matmul{test_.m, test_.n, test_.k, {a.data, test_.k, 1}, b_.from(0, 0), c_.from(0, 0), test_.packed};
    const GuardedBytes scratch(multiplier.indirect_scratch_bytes(matmul));
    const GuardedBytes packed(multiplier.packed_bytes(matmul.k, matmul.n));
    if (test_.packed) {
      multiplier.pack(matmul.b, matmul.k, matmul.n, packed.data());
      matmul.b = {packed.data()};
    }
    for (const bool adds_to_c : {false, true}) {
      matmul.adds_to_c = adds_to_c;
      multiplier.multiply_indirect(matmul, {.rows = rows.data(), .steps = steps.data()}, scratch.data());
    }
    return c_.take();
  }

 private:
  MatmulCase test_;
  Operand a_, b_, c_;
};

class MultiplierTest : public testing::TestWithParam<std::tuple<Isa, ScalarType>> {
 protected:
  void SetUp() override {
    if (isa() > kernels::host_isa()) {
      GTEST_SKIP() << "this processor lacks the instruction set";
    }
  }

  static Isa isa() { return std::get<Isa>(GetParam()); }
  static ScalarType dtype() { return std::get<ScalarType>(GetParam()); }

  static const Multiplier& subject() {
    return isa() == Isa::portable ? kernels::portable_multiplier(dtype()) : multiplier(dtype(), isa());
  }

  // Has compiled nothing yet, and has caches so small that small matmuls take every level of blocking.
  static std::unique_ptr<Multiplier> fresh_multiplier() {
    return make_blocked_multiplier(dtype(), compiled_tiles(dtype(), isa()), {.level1 = 256, .level2 = 32768});
  }

  static void expect_exact(const MatmulCase& test, const Multiplier& multiplier = subject()) {
    Problem problem(dtype(), test, true);
    EXPECT_EQ(problem.solve(multiplier), problem.naive()) << test;
  }

  static void expect_exact_in_every_form(int64_t m, int64_t n, int64_t k) {
    for (const Layout a : kDenseLayouts) {
      for (const Layout b : kDenseLayouts) {
        expect_exact({m, n, k, a, b, Layout::rows, false});
        expect_exact({m, n, k, a, b, Layout::rows, true});
      }
    }
  }

  static MatmulCase random_case(std::minstd_rand& random) {
    const auto size = [&](int64_t large) {
      return 1 + static_cast<int64_t>(random() % (random() % 3 == 0 ? 4 : large));
    };
    return {.m = size(30),
            .n = size(150),
            .k = size(random() % 8 == 0 ? 400 : 24),
            .a = static_cast<Layout>(random() % kLayoutCount),
            .b = static_cast<Layout>(random() % kLayoutCount),
            .c = kWritableLayouts[random() % kWritableLayouts.size()],
            .packed = random() % 3 == 0};
  }
};

using BlockedMultiplierTest = MultiplierTest;

TEST_P(MultiplierTest, HandlesEveryEdgeOfTheTile) {
  for (int64_t n = 1; n <= subject().tile_columns() + 1; ++n) {
    // Wide tiles have too many edges to try each with every height.
    const int64_t stride = n <= 17 ? 1 : 5;
    for (int64_t m = 1 + n % stride; m <= 13; m += stride) {
      expect_exact({m, n, 1 + (m * n) % 9, kDenseLayouts[(m + n) % 2], Layout::rows});
    }
  }
}

TEST_P(MultiplierTest, HandlesEveryTransposeForm) {
  expect_exact_in_every_form(26, 26, 16);
  expect_exact_in_every_form(2, 139, 70);
  expect_exact_in_every_form(37, 2, 301);
  expect_exact_in_every_form(13, 69, 263);
}

TEST_P(MultiplierTest, MultipliesVectors) {
  expect_exact_in_every_form(1, 1, 1);
  expect_exact_in_every_form(1, 3, 4101);
  expect_exact_in_every_form(1, 259, 261);
  expect_exact_in_every_form(259, 1, 19);
  expect_exact_in_every_form(5, 1, 4101);
  expect_exact_in_every_form(1, 4101, 3);
  expect_exact_in_every_form(45, 77, 1);
}

TEST_P(MultiplierTest, MultipliesFewRowsByALargeRowMajorMatrix) {
  for (int64_t m = 1; m <= 9; ++m) {
    const Layout c = kWritableLayouts[m % kWritableLayouts.size()];
    expect_exact({m, 1100 + m, 259 + m, Layout::padded_rows, m % 2 == 0 ? Layout::rows : Layout::reversed_rows, c});
  }
  expect_exact({1, 300, 4200, Layout::scattered});
  expect_exact({300, 1, 500, Layout::columns, Layout::padded_rows});
}

// The tiles then prefetch the next block of b.
TEST_P(MultiplierTest, MultipliesByAMatrixThatOutgrowsTheCache) {
  for (const Layout b : {Layout::rows, Layout::columns, Layout::reversed_rows, Layout::scattered}) {
    for (const bool packed : {false, true}) expect_exact({19, 300, 515, Layout::rows, b, Layout::rows, packed});
  }
}

TEST_P(MultiplierTest, TakesAnyStrides) {
  std::minstd_rand random(1);
  for (int trial = 0; trial < 200; ++trial) {
    expect_exact(random_case(random));
  }
}

TEST_P(MultiplierTest, ReadsAnIndirectOperandAndAddsToTheResult) {
  std::minstd_rand random(5);
  for (int trial = 0; trial < 300; ++trial) {
    const MatmulCase test = random_case(random);
    Problem problem(dtype(), test, true);
    std::vector<double> expected = problem.naive();
    for (double& element : expected) element *= 2;
    EXPECT_EQ(problem.solve_listed_twice(subject()), expected) << test;
  }
}

// As in the gradient of a few filters.
TEST_P(MultiplierTest, ReadsIndirectRowsThatLieInRuns) {
  for (const int64_t m : {16, 33, 64, 150}) {
    for (const int64_t n : {1, 5, 7, 16, 19}) {
      for (const Layout layout : kWritableLayouts) {
        const MatmulCase test{m, n, 100 + (30 * n), Layout::padded_columns, layout, layout, false};
        Problem problem(dtype(), test, true);
        std::vector<double> expected = problem.naive();
        for (double& element : expected) element *= 2;
        EXPECT_EQ(problem.solve_listed_twice(subject()), expected) << test;
      }
    }
  }
}

TEST_P(MultiplierTest, BlocksFitTheScratchOfTheWhole) {
  std::minstd_rand random(2);
  for (int trial = 0; trial < 80; ++trial) {
    const MatmulCase test = random_case(random);
    const auto rows = static_cast<int64_t>(1 + random() % test.m);
    const auto columns = test.packed ? subject().tile_columns() : static_cast<int64_t>(1 + random() % test.n);
    Problem problem(dtype(), test, true);
    EXPECT_EQ(problem.solve_in_blocks(subject(), rows, columns), problem.naive()) << test;
  }
}

TEST_P(MultiplierTest, GivesTheSameBitsHoweverItIsCalled) {
  const int64_t width = subject().tile_columns();
  // Every block has too many rows to be multiplied as dot products.
  const MatmulCase plain{40, width + 2, 275};
  const std::vector<double> expected = Problem(dtype(), plain, false).solve(subject());
  for (int form = 0; form < 16; ++form) {
    MatmulCase test = plain;
    test.a = kDenseLayouts[form % 2];
    test.b = kDenseLayouts[form / 2 % 2];
    test.c = kDenseLayouts[form / 4 % 2];
    test.packed = form / 8 == 1;
    Problem problem(dtype(), test, false);
    EXPECT_EQ(problem.solve(subject()), expected) << test;
    EXPECT_EQ(problem.solve_in_blocks(subject(), 21, width), expected) << test;
  }
}

TEST_P(MultiplierTest, RoundsLittleOverALongSum) {
  constexpr int64_t kDepth = 100'000;
  for (const MatmulCase& test : {MatmulCase{2, 3, kDepth}, MatmulCase{1, 3, kDepth}, MatmulCase{2, 1, kDepth}}) {
    Problem problem(dtype(), test, false);
    // Sums reach about 7,000. One float32 chain of this length would be off by about 0.03.
    EXPECT_THAT(problem.solve(subject()), testing::Pointwise(testing::DoubleNear(0.01), problem.naive())) << test;
  }
}

TEST_P(MultiplierTest, KeepsNanAndInfinityToTheirRowsAndColumns) {
  std::minstd_rand random(3);
  for (int trial = 0; trial < 40; ++trial) {
    const MatmulCase test = random_case(random);
    Problem problem(dtype(), test, true);
    problem.a().set(test.m - 1, test.k - 1, kInfinity);
    problem.b().set(0, test.n - 1, trial % 2 == 0 ? kNan : -kInfinity);
    EXPECT_THAT(problem.solve(subject()), testing::Pointwise(testing::NanSensitiveDoubleEq(), problem.naive())) << test;
  }
}

TEST_P(BlockedMultiplierTest, TakesEveryLevelOfBlocking) {
  const auto multiplier = fresh_multiplier();
  std::minstd_rand random(4);
  for (int trial = 0; trial < 80; ++trial) {
    expect_exact(random_case(random), *multiplier);
  }
  expect_exact({1030, 131, 2, Layout::columns}, *multiplier);
  expect_exact({101, 261, 9, Layout::columns, Layout::rows, Layout::scattered}, *multiplier);
  expect_exact({101, 261, 9, Layout::rows, Layout::rows, Layout::columns, true}, *multiplier);
}

TEST_P(BlockedMultiplierTest, GivesTheSameBitsWithAnyCaches) {
  for (const MatmulCase& test : {MatmulCase{20, 140, 300, Layout::columns}, MatmulCase{1, 140, 300}}) {
    Problem problem(dtype(), test, false);
    EXPECT_EQ(problem.solve(*fresh_multiplier()), problem.solve(subject())) << test;
  }
}

TEST_P(BlockedMultiplierTest, AShortMatmulNeedsLittleScratchHoweverLargeTheCache) {
  const auto roomy =
      make_blocked_multiplier(dtype(), compiled_tiles(dtype(), isa()), {.level1 = 48 << 10, .level2 = 2 << 20});
  const kernels::Matmul matmul{.m = 16,
                               .n = 4000,
                               .k = 256,
                               .a = {.row_stride = 256, .column_stride = 1},
                               .b = {.row_stride = 1, .column_stride = 256},
                               .c = {.row_stride = 4000, .column_stride = 1}};
  EXPECT_LE(roomy->scratch_bytes(matmul), 128 * matmul.k * elementSize(dtype()));
  expect_exact({16, 700, 256, Layout::rows, Layout::columns, Layout::rows, false}, *roomy);
}

TEST_P(BlockedMultiplierTest, CompilesFromManyThreadsAtOnce) {
  const auto multiplier = fresh_multiplier();
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int64_t size = 2; size < 20; ++size) {
        expect_exact({size, size, 3}, *multiplier);
      }
    });
  }
}

std::string parameter_name(const testing::TestParamInfo<MultiplierTest::ParamType>& info) {
  constexpr std::array kIsaNames{"portable", "avx2", "avx512"};
  return str(kIsaNames[static_cast<size_t>(std::get<Isa>(info.param))], "_",
             dtype_name(std::get<ScalarType>(info.param)));
}

INSTANTIATE_TEST_SUITE_P(Matmul, MultiplierTest,
                         testing::Combine(testing::Values(Isa::portable, Isa::avx2, Isa::avx512),
                                          testing::Values(kFloat32, kFloat64)),
                         parameter_name);
INSTANTIATE_TEST_SUITE_P(Matmul, BlockedMultiplierTest,
                         testing::Combine(testing::Values(Isa::avx2, Isa::avx512), testing::Values(kFloat32, kFloat64)),
                         parameter_name);

// A column-major c makes the inner multiplier swap the operands, and then it may copy the staged b once more.
TEST(NarrowMultiplier, StaysWithinItsScratch) {
  const Isa isa = kernels::host_isa();
  const Multiplier& wide = isa == Isa::portable ? kernels::portable_multiplier(kFloat32) : multiplier(kFloat32, isa);
  std::minstd_rand random(6);
  const auto one_of = [&](std::initializer_list<int64_t> sizes) { return sizes.begin()[random() % sizes.size()]; };
  for (int trial = 0; trial < 160; ++trial) {
    const MatmulCase test{one_of({1, 9, 40, 140}),  one_of({2, 70, 150}),         one_of({7, 130, 300}),
                          kDenseLayouts[trial % 2], kDenseLayouts[trial / 2 % 2], kDenseLayouts[trial / 4 % 2]};
    const ScalarType a_dtype = trial / 8 % 2 == 0 ? kFloat32 : kInt8;
    const ScalarType b_dtype = trial / 8 % 4 == 1 ? kFloat32 : kBFloat16;
    const auto narrow = kernels::make_narrow_multiplier({.a = a_dtype, .b = b_dtype, .isa = isa, .wide = &wide});
    Operand a(a_dtype, test.m, test.k, test.a);
    Operand b(b_dtype, test.k, test.n, test.b);
    Operand c(kFloat32, test.m, test.n, test.c);
    for (int64_t step = 0; step < test.k; ++step) {
      for (int64_t row = 0; row < test.m; ++row) a.set(row, step, 2);
      for (int64_t column = 0; column < test.n; ++column) b.set(step, column, 3);
    }
    const Matmul matmul{test.m, test.n, test.k, a.from(0, 0), b.from(0, 0), c.from(0, 0)};
    const GuardedBytes scratch(narrow->scratch_bytes(matmul));
    narrow->multiply(matmul, scratch.data());
    EXPECT_THAT(c.take(), testing::Each(6.0 * static_cast<double>(test.k))) << test;
  }
}

TEST(TileAssembly, UsesTheWidestRegistersOnAnyHost) {
  EXPECT_THAT(tile_assembly(kFloat32, Isa::avx2), testing::HasSubstr("vfmadd231ps ymm15"));
  EXPECT_THAT(tile_assembly(kFloat64, Isa::avx2), testing::HasSubstr("vfmadd231pd ymm15"));
  EXPECT_THAT(tile_assembly(kFloat32, Isa::avx512), testing::HasSubstr("vfmadd231ps zmm29"));
  EXPECT_THAT(tile_assembly(kFloat64, Isa::avx512), testing::HasSubstr("vfmadd231pd zmm29"));
  EXPECT_THAT(tile_assembly(kBFloat16, Isa::avx512), testing::HasSubstr("vdpbf16ps zmm29"));
}

TEST(TileAssembly, ValidatesAtEveryWidth) {
  for (const Isa isa : {Isa::avx2, Isa::avx512}) {
    for (const ScalarType dtype : {kFloat32, kFloat64, kBFloat16}) {
      if (dtype == kBFloat16 && isa != Isa::avx512) continue;
      for (int columns = 1; columns <= tile_geometry(dtype, isa).panel_columns(); ++columns) {
        const kernels::TileShape shape{6, columns, static_cast<kernels::AAccess>(columns / 3 % 3),
                                       static_cast<kernels::BAccess>(columns % 3)};
        EXPECT_NO_THROW(list_assembly([&](auto& assembler) { emit_tile(assembler, dtype, isa, shape); }));
      }
    }
  }
}

TEST(TileAssembly, RejectsWhatHasNoTile) {
  EXPECT_THROW(multiplier(kInt32, Isa::avx2), Error);
  EXPECT_THROW(multiplier(kFloat32, Isa::portable), Error);
}

}  // namespace
}  // namespace weft::jit::x86
