#include "jit/x86/loop_compiler.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <random>
#include <thread>
#include <vector>

#include "jit/ir/packed_elements.hpp"
#include "tests/jit/ir/loop_writer.hpp"
#include "tests/jit/x86/loop_check.hpp"
#include "weft/error.hpp"

namespace weft::jit::x86 {
namespace {

using enum ScalarOp;
using kernels::Isa;
using testing::HasSubstr;
using testing::Not;

constexpr std::array<Motion, 6> kAllMotions{
    {{}, kStrided, kPerRow, kPerColumn, {.step = Step::strided, .with_row = false}, kScalar}};
constexpr std::array kLaneDtypes{kInt32, kInt64, kFloat32, kFloat64};

// Whether the header lets `op` take operands of `dtype`.
bool takes(ScalarOp op, ScalarType dtype) {
  if (op == select) return true;
  if (op == cast || op == bitcast || dtype == kFloat16 || dtype == kBFloat16) return false;
  if (op <= rem) return dtype != kBool;
  if (op <= le) return true;
  if (op <= bit_not) return !isFloatingType(dtype);
  if (op == random_bits) return dtype == kInt32;
  return isFloatingType(dtype);
}

bool is_approximate(ScalarOp op) { return op >= exp && op <= pow; }

// A loop, and how to compare its results.
struct Case {
  Loop loop;
  Trial trial{};
};

// Makes a float32 value take half a register, by giving the loop something wider to do.
void widen_loop(LoopWriter& writer) { writer.store(writer.load(kFloat64)); }

void write_op(LoopWriter& writer, ScalarOp op, ScalarType dtype, const std::array<Motion, 3>& motions) {
  const int arity = trace::info(op).arity;
  const int32_t a = writer.load(op == select ? kBool : dtype, motions[0]);
  const int32_t b = arity > 1 ? writer.load(dtype, motions[1]) : -1;
  writer.store(writer.compute(op, a, b, arity > 2 ? writer.load(dtype, motions[2]) : -1));
}

std::vector<Case> op_cases(const std::array<Motion, 3>& motions, bool is_widened = false) {
  std::vector<Case> cases;
  for (int number = 0; number <= static_cast<int>(random_bits); ++number) {
    const auto op = static_cast<ScalarOp>(number);
    for (const ScalarType dtype : kAllDtypes) {
      if (!takes(op, dtype)) continue;
      LoopWriter writer;
      write_op(writer, op, dtype, motions);
      if (is_widened) widen_loop(writer);
      cases.push_back({.loop = writer.loop(), .trial = {.rows = 2, .ulps = is_approximate(op) ? 5 : 0}});
    }
  }
  return cases;
}

std::vector<Case> cast_cases(Motion motion) {
  std::vector<Case> cases;
  for (const ScalarType from : kAllDtypes) {
    for (const ScalarType to : kAllDtypes) {
      LoopWriter writer;
      const int32_t value = writer.load(from, motion);
      writer.store(writer.cast(value, to));
      if (elementSize(from) == elementSize(to)) writer.store(writer.cast(value, to, bitcast));
      cases.push_back({.loop = writer.loop(), .trial = {.rows = motion.step == Step::none ? 60 : 8}});
    }
  }
  return cases;
}

std::vector<Case> copy_cases() {
  std::vector<Case> cases;
  for (const ScalarType dtype : kAllDtypes) {
    LoopWriter writer;
    for (const Motion motion : kAllMotions) writer.store(writer.load(dtype, motion));
    writer.store(writer.load(dtype), kStrided);
    writer.store(writer.constant(dtype, -3));
    cases.push_back({.loop = writer.loop()});
    widen_loop(writer);
    cases.push_back({.loop = writer.loop()});
  }
  return cases;
}

std::vector<Case> index_cases() {
  std::vector<Case> cases;
  for (const ScalarType dtype : {kInt32, kInt64}) {
    for (const Motion motion : kAllMotions) {
      LoopWriter writer;
      writer.store(writer.index(dtype, motion));
      cases.push_back({.loop = writer.loop()});
    }
  }
  return cases;
}

int32_t write_offset(LoopWriter& writer, int32_t any_int64) {
  const int32_t small = writer.compute(bit_and, any_int64, writer.constant(kInt64, 2 * kGatherReach - 1));
  return writer.compute(sub, small, writer.constant(kInt64, kGatherReach));
}

std::vector<Case> gather_cases() {
  std::vector<Case> cases;
  for (const ScalarType dtype : kAllDtypes) {
    for (const Motion offset_motion : {Motion{}, kPerRow}) {
      LoopWriter writer;
      const int32_t offset = write_offset(writer, writer.load(kInt64, offset_motion));
      for (const Motion motion : {Motion{}, kStrided, kPerColumn, kScalar}) {
        writer.store(writer.gather(dtype, offset, motion));
      }
      cases.push_back({.loop = writer.loop(), .trial = {.rows = 2}});
    }
  }
  return cases;
}

std::vector<Case> reduction_cases() {
  std::vector<Case> cases;
  for (const ScalarType dtype : kLaneDtypes) {
    for (const auto& [op, data] : {std::pair(add, Data::addends), std::pair(mul, Data::factors),
                                   std::pair(min, Data::extremes), std::pair(max, Data::extremes)}) {
      LoopWriter alone;
      alone.reduce(op, alone.load(dtype), dtype);
      cases.push_back({.loop = alone.loop(), .trial = {.data = data}});

      // Lanes past a row's end load as 0, so they would pass unseen into a plain sum.
      LoopWriter together;
      const int32_t value =
          together.compute(op == mul ? mul : add, together.load(dtype), together.load(dtype, kPerRow));
      for (const Motion motion : kAllMotions) together.accumulate(op, value, motion);
      together.reduce(op, together.load(dtype, kScalar), dtype);
      cases.push_back({.loop = together.loop(), .trial = {.data = data}});
    }
    for (const ScalarType stored : kAllDtypes) {
      LoopWriter writer;
      writer.reduce(add, writer.load(dtype), stored);
      if (elementSize(stored) == 2) widen_loop(writer);
      cases.push_back({.loop = writer.loop(), .trial = {.data = Data::addends}});
    }
  }
  return cases;
}

// Writes a body of exact ops whose operands are drawn from everything before them, so that many values stay live.
class RandomBody {
 public:
  RandomBody(uint64_t seed, std::vector<ScalarType> dtypes) : random_(seed), dtypes_(std::move(dtypes)) {}

  Loop write(size_t size) {
    for (const ScalarType dtype : dtypes_) keep(writer_.load(dtype));
    while (writer_.loop().body.size() < size) write_one();
    for (const ScalarType dtype : dtypes_) writer_.store(values_of(dtype).back());
    return writer_.loop();
  }

 private:
  template <class Range>
  auto any_of(const Range& range) {
    return range[random_() % std::size(range)];
  }

  std::vector<int32_t>& values_of(ScalarType dtype) { return values_[static_cast<size_t>(dtype)]; }
  void keep(int32_t value) { values_of(writer_.dtype(value)).push_back(value); }

  int32_t pick(ScalarType dtype) {
    const std::vector<int32_t>& values = values_of(dtype);
    return random_() % 2 == 0 ? values.back() : any_of(values);
  }

  void write_one() {
    const ScalarType dtype = any_of(dtypes_);
    const bool is_integer_lane = dtype == kInt32 || dtype == kInt64;
    const uint64_t choice = random_() % 100;
    if (choice < 10) {
      keep(writer_.load(dtype, random_() % 2 == 0 ? Motion{} : any_of(kAllMotions)));
    } else if (choice < 13) {
      keep(writer_.constant(dtype, static_cast<int>(random_() % 9) - 4));
    } else if (choice < 20) {
      writer_.store(pick(dtype), random_() % 8 == 0 ? kStrided : Motion{});
    } else if (choice < 30) {
      keep(writer_.cast(pick(any_of(dtypes_)), dtype));
    } else if (choice < 33 && is_integer_lane) {
      writer_.accumulate(any_of(std::array{add, mul, min, max}), pick(dtype), any_of(kAllMotions));
    } else if (choice < 35 && is_integer_lane) {
      keep(writer_.index(dtype, any_of(kAllMotions)));
    } else if (choice < 38 && dtype == kInt64) {
      keep(writer_.gather(any_of(dtypes_), write_offset(writer_, pick(kInt64)), any_of(kAllMotions)));
    } else {
      write_arithmetic(dtype);
    }
  }

  void write_arithmetic(ScalarType dtype) {
    constexpr std::array kOps{neg, abs, add, add, sub, sub,    mul,    div,     rem,    min,     max,   eq,
                              ne,  lt,  le,  mul, mul, select, select, bit_and, bit_or, bit_xor, floor, sqrt};
    const ScalarOp op = any_of(kOps);
    if (!takes(op, dtype)) return;
    const int arity = trace::info(op).arity;
    const int32_t a = pick(op == select ? kBool : dtype);
    const int32_t b = arity > 1 ? pick(dtype) : -1;
    keep(writer_.compute(op, a, b, arity > 2 ? pick(dtype) : -1));
  }

  std::mt19937_64 random_;
  std::vector<ScalarType> dtypes_;
  LoopWriter writer_;
  std::array<std::vector<int32_t>, kAllDtypes.size()> values_;
};

std::vector<Case> random_cases(int count, size_t size) {
  const std::array<std::vector<ScalarType>, 3> mixes{{{kBool, kFloat32, kFloat32, kFloat32, kInt32},
                                                      {kBool, kFloat32, kFloat64, kInt32, kInt64},
                                                      {kAllDtypes.begin(), kAllDtypes.end()}}};
  std::vector<Case> cases;
  cases.reserve(count);
  for (int i = 0; i < count; ++i) {
    cases.push_back({.loop = RandomBody(size + i, mixes[i % mixes.size()]).write(size),
                     .trial = {.data = i % 2 == 0 ? Data::addends : Data::awkward}});
  }
  return cases;
}

// Narrow elements as the ops record them: widened to int32, computed on, and narrowed again.
std::vector<Case> packed_cases() {
  std::vector<Case> cases;
  for (const ScalarType dtype : {kUInt8, kInt8, kInt16}) {
    for (const ScalarOp op : {add, sub, mul, bit_and, bit_or, bit_xor}) {
      LoopWriter writer;
      const int32_t first = writer.cast(writer.load(dtype), kInt32);
      const int32_t second = writer.cast(writer.load(dtype == kInt16 ? kInt16 : kBool, kPerColumn), kInt32);
      for (const int32_t other : {second, writer.load(kInt32, kPerRow), writer.constant(kInt32, -300),
                                  writer.compute(bit_not, writer.cast(writer.load(dtype), kInt32))}) {
        writer.store(writer.cast(writer.compute(op, first, other), dtype));
      }
      cases.push_back({.loop = writer.loop()});
    }
    for (const ScalarOp op : {eq, ne, lt, le}) {
      LoopWriter writer;
      const auto wide = [&](Motion motion) { return writer.cast(writer.load(dtype, motion), kInt32); };
      const int32_t first = wide({});
      const int32_t clamped =
          writer.compute(min, writer.compute(max, wide({}), wide(kScalar)), writer.constant(kInt32, 100));
      for (const int32_t other : {wide({}), wide(kPerRow), writer.constant(kInt32, 7), clamped}) {
        const int32_t mask = writer.compute(op, first, other);
        writer.store(writer.cast(mask, dtype == kInt16 ? kInt16 : kBool));
        const int32_t condition = writer.compute(bit_and, mask, writer.cast(other == clamped ? clamped : first, kBool));
        writer.store(writer.cast(writer.compute(select, condition, writer.compute(neg, first), other), dtype));
      }
      cases.push_back({.loop = writer.loop()});
    }
  }
  for (const ScalarType dtype : {kBFloat16, kFloat16}) {
    LoopWriter writer;
    writer.store(writer.compute(select, writer.load(kBool, kPerRow), writer.load(dtype), writer.load(dtype, kScalar)));
    cases.push_back({.loop = writer.loop()});
  }
  LoopWriter writer;
  const int32_t mask = writer.load(kBool);
  for (const ScalarOp op : {bit_and, bit_or, bit_xor, eq, ne})
    writer.store(writer.compute(bit_not, writer.compute(op, mask, writer.load(kBool))));
  cases.push_back({.loop = writer.loop()});
  return cases;
}

class LoopCompiler : public IsaTest {
 protected:
  static void expect_at_all_widths(const std::vector<Case>& cases) {
    for (const auto& [loop, trial] : cases) EXPECT_TRUE(matches_at_all_widths(loop, trial));
  }

  // The widths give each register size, and each way to end a row.
  static void expect_at_some_widths(const std::vector<Case>& cases) {
    for (const auto& [loop, trial] : cases) {
      EXPECT_TRUE(matches(loop, {1, 16, 95}, trial));
      EXPECT_TRUE(matches_fixed(loop, {3, 8, 10, 77}, trial));
    }
  }
};

TEST_P(LoopCompiler, ComputesEveryOpInEveryDtype) { expect_at_all_widths(op_cases({})); }

TEST_P(LoopCompiler, ComputesEveryOpInHalfRegisters) { expect_at_some_widths(op_cases({}, true)); }

TEST_P(LoopCompiler, ComputesEveryOpWhereverItsOperandsComeFrom) {
  expect_at_some_widths(op_cases({kPerRow, kScalar, kPerRow}));
  expect_at_some_widths(op_cases({kStrided, kPerRow, kPerColumn}));
  expect_at_some_widths(op_cases({kScalar, kPerColumn, kStrided}));
}

TEST_P(LoopCompiler, CastsBetweenAllDtypes) {
  expect_at_some_widths(cast_cases({}));
  expect_at_some_widths(cast_cases(kPerRow));
}

TEST_P(LoopCompiler, LoadsAndStoresWithEveryStep) { expect_at_all_widths(copy_cases()); }

TEST_P(LoopCompiler, KeepsNarrowElementsPackedInTheirLanes) {
  for (const auto& [loop, trial] : packed_cases()) {
    ASSERT_TRUE(can_pack_elements(loop));
    EXPECT_TRUE(matches(loop, {63, 64, 65, 66, 67, 127, 301, 1024}, trial));
  }
}

TEST_P(LoopCompiler, ComparesNoPackedValueThatMayNotFit) {
  const auto can_compare_byte_with = [](const auto& other) {
    LoopWriter writer;
    const int32_t byte = writer.cast(writer.load(kUInt8), kInt32);
    writer.store(writer.compute(lt, byte, other(writer, byte)));
    return can_pack_elements(writer.loop());
  };
  EXPECT_TRUE(can_compare_byte_with([](LoopWriter& writer, int32_t) { return writer.constant(kInt32, 255); }));
  EXPECT_FALSE(can_compare_byte_with([](LoopWriter& writer, int32_t) { return writer.constant(kInt32, 256); }));
  EXPECT_FALSE(can_compare_byte_with([](LoopWriter& writer, int32_t) { return writer.constant(kInt32, -1); }));
  EXPECT_FALSE(can_compare_byte_with([](LoopWriter& writer, int32_t) { return writer.load(kInt32, kScalar); }));
  EXPECT_FALSE(can_compare_byte_with([](LoopWriter& writer, int32_t byte) { return writer.compute(add, byte, byte); }));
  EXPECT_FALSE(
      can_compare_byte_with([](LoopWriter& writer, int32_t) { return writer.cast(writer.load(kInt8), kInt32); }));
}

TEST_P(LoopCompiler, WidensAFloat16BeforeItIsOverwritten) {
  LoopWriter writer;
  const int32_t old_value = writer.load(kFloat16);
  writer.store(writer.constant(kFloat16, 7));
  writer.store(writer.cast(old_value, kFloat32));
  EXPECT_TRUE(matches_at_all_widths(writer.loop(), {.overwrites_first_port = 1}));
}

TEST_P(LoopCompiler, CountsWithEveryStep) { expect_at_all_widths(index_cases()); }

TEST_P(LoopCompiler, GathersWithEveryStep) { expect_at_all_widths(gather_cases()); }

TEST_P(LoopCompiler, ReducesAndAccumulates) {
  const std::vector<Case> cases = reduction_cases();
  expect_at_all_widths(cases);
  for (const auto& [loop, trial] : cases) {
    if (trial.data == Data::factors) continue;  // So long a product would overflow.
    EXPECT_TRUE(matches_fixed(loop, {1024, 1101}, trial));
  }
}

TEST_P(LoopCompiler, RunsRandomBodies) {
  expect_at_some_widths(random_cases(150, 20));
  expect_at_some_widths(random_cases(60, 80));
  expect_at_some_widths(random_cases(12, 400));
}

TEST_P(LoopCompiler, RunsBodiesWithThousandsOfInstructionsAndHundredsOfPorts) {
  expect_at_some_widths(random_cases(3, 5000));
}

TEST_P(LoopCompiler, StoresOneColumnThroughAPortThatStaysPut) {
  for (const ScalarType dtype : kAllDtypes) {
    LoopWriter writer;
    writer.store(writer.load(dtype, kPerRow), kPerRow);
    EXPECT_TRUE(matches(writer.loop(), {1}));
    EXPECT_TRUE(matches_fixed(writer.loop(), {1}));
  }
}

TEST_P(LoopCompiler, OverwritesWhatItHasLoaded) {
  LoopWriter writer;
  const int32_t old_value = writer.load(kFloat32);
  writer.store(writer.constant(kFloat32, 7));
  writer.store(old_value);

  constexpr int kColumns = 45;
  std::vector<float> values(kColumns);
  std::iota(values.begin(), values.end(), 0.0F);
  const std::vector<float> before = values;
  std::vector<float> saved(kColumns);
  const std::array arguments{port_on(values.data(), 0), port_on(values.data(), 0), port_on(saved.data(), 0)};
  compile_loop(writer.loop(), GetParam()).function(arguments.data(), 1, kColumns);
  EXPECT_EQ(saved, before);
  EXPECT_THAT(values, testing::Each(7.0F));
}

TEST_P(LoopCompiler, RunsAnyCountOfNarrowRowsTogether) {
  for (const Motion motion : kAllMotions) {
    LoopWriter writer;
    int32_t value = writer.load(kInt32);
    const int32_t offset =
        writer.compute(bit_and, writer.load(kInt64, kPerRow), writer.constant(kInt64, kGatherReach - 1));
    const int32_t term = writer.compute(add, writer.gather(kInt32, offset, motion), writer.index(kInt32, motion));
    for (int i = 0; i < 8; ++i) value = writer.compute(add, writer.compute(mul, value, value), term);
    writer.reduce(add, value, kInt32);
    writer.store(value);
    const auto last_port = static_cast<int32_t>(writer.loop().ports.size()) - 1;
    for (int64_t rows = 1; rows <= 9; ++rows) {
      EXPECT_TRUE(matches_fixed(writer.loop(), {3, 8, 10, 16, 32}, {.rows = rows, .overwrites_first_port = last_port}));
    }
  }
}

TEST_P(LoopCompiler, CompilesOnManyThreadsAtOnce) {
  std::array<int32_t, 4> sums{};
  std::vector<std::jthread> threads;
  threads.reserve(sums.size());
  for (int32_t& sum : sums) {
    threads.emplace_back([&sum, isa = GetParam()] {
      for (int i = 1; i <= 50; ++i) {
        LoopWriter writer;
        writer.accumulate(add, writer.constant(kInt32, i), kScalar);
        const PortArgument argument = port_on(&sum, 0, 0);
        compile_loop(writer.loop(), isa).function(&argument, 2, 5);
      }
    });
  }
  threads.clear();
  EXPECT_THAT(sums, testing::Each(10 * 50 * 51 / 2));
}

INSTANTIATE_TEST_SUITE_P(Isas, LoopCompiler, both_isas(), isa_name);

// These only assemble, so they run on any host.
class LoopAssembly : public testing::TestWithParam<Isa> {};

TEST_P(LoopAssembly, HasOnlyValidInstructions) {
  for (const std::vector<Case>& cases : {op_cases({}), cast_cases({}), cast_cases(kPerRow), copy_cases(), index_cases(),
                                         gather_cases(), reduction_cases(), random_cases(6, 400)}) {
    for (Case one : cases) {
      for (const int64_t columns : {0, 3, 7, 15}) {
        one.loop.fixed_columns = columns;
        const std::string text = loop_assembly(one.loop, GetParam());
        ASSERT_THAT(text, HasSubstr("ret"));
        if (GetParam() == Isa::avx2) {
          ASSERT_THAT(text, Not(testing::ContainsRegex("zmm|mm(1[6-9]|[23][0-9])| k[0-7]")));
        }
      }
    }
  }
}

TEST_P(LoopAssembly, NeitherWidensNorNarrowsPackedElements) {
  for (const Case& one : packed_cases())
    EXPECT_THAT(loop_assembly(one.loop, GetParam(), Elements::packed), Not(testing::ContainsRegex("vpmov[^m]|vpack")));
}

TEST_P(LoopAssembly, NeverContractsAMultiplyAndAnAdd) {
  LoopWriter writer;
  const int32_t x = writer.load(kFloat32);
  writer.store(writer.compute(add, writer.compute(mul, x, x), x));
  EXPECT_THAT(loop_assembly(writer.loop(), GetParam()), testing::AllOf(HasSubstr("vmulps"), Not(HasSubstr("vfm"))));
}

TEST_P(LoopAssembly, KeepsFullLanesBesideScalarDoubles) {
  LoopWriter writer;
  const int32_t rate = writer.cast(writer.compute(sqrt, writer.load(kFloat64, kScalar)), kFloat32);
  writer.store(writer.compute(mul, writer.load(kFloat32), rate));
  EXPECT_THAT(loop_assembly(writer.loop(), GetParam()),
              HasSubstr(GetParam() == Isa::avx2 ? "vmulps ymm" : "vmulps zmm"));
}

TEST_P(LoopAssembly, HasNoMaskedMoveForFixedColumns) {
  LoopWriter writer;
  writer.store(writer.load(kFloat32));
  Loop loop = writer.loop();
  loop.fixed_columns = 10;
  EXPECT_THAT(loop_assembly(loop, GetParam()), Not(HasSubstr("vmaskmov")));
}

INSTANTIATE_TEST_SUITE_P(Isas, LoopAssembly, both_isas(), isa_name);

TEST(CompileLoop, RejectsThePortableIsa) { EXPECT_THROW(compile_loop({}, Isa::portable), Error); }

}  // namespace
}  // namespace weft::jit::x86
