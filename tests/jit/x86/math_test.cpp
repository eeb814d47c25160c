// The accuracy of the vector math, against the C library in long double. It is measured on AVX2, and AVX-512 is held
// to the same bits, since an emulator's long double functions are too rough to judge by.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>
#include <vector>

#include "jit/x86/loop_compiler.hpp"
#include "tests/jit/ir/loop_writer.hpp"
#include "tests/jit/x86/loop_check.hpp"

namespace weft::jit::x86 {
namespace {

using kernels::Isa;
using Exact = long double;

struct Function {
  ScalarOp op;
  Exact (*exact)(Exact, Exact);
  double max_ulps;
};

constexpr std::array<Function, 12> kFunctions{{
    {ScalarOp::exp, [](Exact x, Exact) { return std::exp(x); }, 2.5},
    {ScalarOp::expm1, [](Exact x, Exact) { return std::expm1(x); }, 2.5},
    {ScalarOp::log, [](Exact x, Exact) { return std::log(x); }, 1.5},
    {ScalarOp::log1p, [](Exact x, Exact) { return std::log1p(x); }, 2},
    {ScalarOp::tanh, [](Exact x, Exact) { return std::tanh(x); }, 3},
    {ScalarOp::sigmoid, [](Exact x, Exact) { return 1 / (1 + std::exp(-x)); }, 4},
    {ScalarOp::sin, [](Exact x, Exact) { return std::sin(x); }, 2},
    {ScalarOp::cos, [](Exact x, Exact) { return std::cos(x); }, 2},
    {ScalarOp::erf, [](Exact x, Exact) { return std::erf(x); }, 1.5},
    {ScalarOp::atan2, [](Exact y, Exact x) { return std::atan2(y, x); }, 2.5},
    {ScalarOp::pow, [](Exact x, Exact y) { return std::pow(x, y); }, 1},
    {ScalarOp::rem, [](Exact x, Exact y) { return std::fmod(x, y); }, 0},
}};

template <class T>
struct Inputs {
  std::vector<T> first;
  std::vector<T> second;

  void add(T a, T b) {
    first.push_back(a);
    second.push_back(b);
  }
};

// Every pair of the values at which a function changes its form or its method.
template <class T>
Inputs<T> special_inputs() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values{Limits::quiet_NaN(), Limits::infinity(), Limits::max(), Limits::min(), Limits::denorm_min()};
  for (const double value : {0.0,
                             0.5,
                             1.0,
                             2.0,
                             3.0,
                             4.0,
                             6.0,
                             20.0,
                             40.0,
                             89.0,
                             104.0,
                             130.0,
                             710.0,
                             746.0,
                             0x1p16,
                             0x1p23,
                             0x1p36,
                             0x1p52,
                             std::numbers::pi,
                             std::numbers::pi / 2,
                             std::log(double{Limits::max()})}) {
    const auto center = static_cast<T>(value);
    values.insert(values.end(), {std::nextafter(center, T{0}), center, std::nextafter(center, Limits::max())});
  }
  Inputs<T> inputs;
  for (const T a : values) {
    for (const T b : values) {
      for (const int signs : {0, 1, 2, 3}) inputs.add(signs % 2 == 0 ? a : -a, signs / 2 == 0 ? b : -b);
    }
  }
  return inputs;
}

template <class T>
Inputs<T> random_inputs(int count) {
  using Limits = std::numeric_limits<T>;
  std::mt19937_64 random(1);
  const auto draw = [&]() -> T {
    const double unit = std::uniform_real_distribution(-1.0, 1.0)(random);
    constexpr int kLowestExponent = Limits::min_exponent - Limits::digits;
    switch (random() % 6) {
      case 0: return std::ldexp(unit, std::uniform_int_distribution(kLowestExponent, Limits::max_exponent - 1)(random));
      case 1: return std::ldexp(unit, std::uniform_int_distribution(-20, 40)(random));
      case 2: return unit * kLowestExponent * std::numbers::ln2;                          // All of exp's range.
      case 3: return std::round(unit * 40000) * std::numbers::pi_v<Exact> / 2;            // The zeros of sin and cos.
      case 4: return 1 + std::ldexp(unit, -static_cast<int>(random() % Limits::digits));  // The zero of log.
      default: return unit * 6;
    }
  };
  Inputs<T> inputs;
  for (int i = 0; i < count; ++i) {
    const T first = draw();
    inputs.add(first, draw());
  }
  return inputs;
}

// Ways to compute the same values in differently shaped code.
enum class Form : uint8_t { plain, beside_doubles, hoisted };

template <class T>
std::vector<T> compute(ScalarOp op, const Inputs<T>& inputs, Isa isa, Form form = Form::plain) {
  const bool is_hoisted = form == Form::hoisted;
  const Motion motion = is_hoisted ? kPerRow : Motion{};
  LoopWriter writer;
  const int32_t first = writer.load(dtype_of<T>(), motion);
  const int32_t second = writer.load(dtype_of<T>(), motion);
  writer.store(writer.compute(op, first, trace::info(op).arity == 2 ? second : -1));
  if (form == Form::beside_doubles) writer.accumulate(ScalarOp::add, writer.constant(kFloat64, 1), kScalar);

  std::vector<T> results(inputs.first.size());
  double total = 0;
  const int64_t step = is_hoisted ? 0 : 1;
  const std::array arguments{port_on(inputs.first.data(), 1, step), port_on(inputs.second.data(), 1, step),
                             port_on(results.data(), 1), port_on(&total, 0, 0)};
  const int64_t count = std::ssize(results);
  compile_loop(writer.loop(), isa).function(arguments.data(), is_hoisted ? count : 1, is_hoisted ? 1 : count);
  return results;
}

// Infinite if a NaN, an infinity, an exact zero or a sign is wrong.
template <class T>
double error_in_ulps(T actual, Exact exact) {
  using Limits = std::numeric_limits<T>;
  constexpr double kWrong = std::numeric_limits<double>::infinity();
  if (std::isnan(exact) || std::isnan(actual)) return std::isnan(exact) && std::isnan(actual) ? 0 : kWrong;
  if (std::signbit(actual) != std::signbit(exact)) return kWrong;
  const auto rounded = static_cast<T>(exact);
  if (std::isinf(rounded) || exact == 0) return actual == rounded ? 0 : kWrong;
  const int exponent = std::max(std::ilogb(exact), Limits::min_exponent - 1);
  return static_cast<double>(std::ldexp(std::abs(actual - exact), Limits::digits - 1 - exponent));
}

template <class T>
void expect_accurate(const Inputs<T>& inputs) {
  for (const auto& [op, exact, max_ulps] : kFunctions) {
    const std::vector<T> results = compute(op, inputs, Isa::avx2);
    double worst = 0;
    size_t worst_at = 0;
    for (size_t i = 0; i < results.size(); ++i) {
      const double error = error_in_ulps(results[i], exact(inputs.first[i], inputs.second[i]));
      if (error <= worst) continue;
      worst = error;
      worst_at = i;
    }
    EXPECT_LE(worst, max_ulps) << trace::info(op).name << " of " << std::hexfloat << inputs.first[worst_at] << " and "
                               << inputs.second[worst_at] << " gave " << results[worst_at];
  }
}

template <class T>
void expect_same_bits(const Inputs<T>& inputs, Isa isa) {
  for (const Function& function : kFunctions) {
    const std::vector<T> expected = compute(function.op, inputs, Isa::avx2);
    for (const Form form : {Form::plain, Form::beside_doubles, Form::hoisted}) {
      const std::vector<T> actual = compute(function.op, inputs, isa, form);
      for (size_t i = 0; i < actual.size(); ++i) {
        ASSERT_EQ(error_in_ulps(actual[i], expected[i]), 0)
            << trace::info(function.op).name << " of " << inputs.first[i];
      }
    }
  }
}

using VectorMathAccuracy = IsaTest;

TEST_P(VectorMathAccuracy, HoldsInFloat32) { expect_accurate(random_inputs<float>(100000)); }

TEST_P(VectorMathAccuracy, HoldsInFloat64) { expect_accurate(random_inputs<double>(100000)); }

TEST_P(VectorMathAccuracy, HoldsAtSpecialValues) {
  expect_accurate(special_inputs<float>());
  expect_accurate(special_inputs<double>());
}

INSTANTIATE_TEST_SUITE_P(Isas, VectorMathAccuracy, testing::Values(Isa::avx2), isa_name);

using VectorMath = IsaTest;

TEST_P(VectorMath, GivesTheSameBitsInAnyLoopOnEitherIsa) {
  expect_same_bits(random_inputs<float>(20000), GetParam());
  expect_same_bits(random_inputs<double>(20000), GetParam());
  expect_same_bits(special_inputs<float>(), GetParam());
  expect_same_bits(special_inputs<double>(), GetParam());
}

template <class T>
void expect_exact_landmarks(Isa isa) {
  constexpr T kInfinity = std::numeric_limits<T>::infinity();
  const Inputs<T> inputs{.first = {0, 50, kInfinity, -2000, -kInfinity}, .second = {0, 0, 0, 0, 0}};
  EXPECT_EQ(compute(ScalarOp::sigmoid, inputs, isa), (std::vector<T>{0.5, 1, 1, 0, 0}));
  EXPECT_EQ(compute(ScalarOp::tanh, inputs, isa), (std::vector<T>{0, 1, 1, -1, -1}));
  EXPECT_EQ(compute(ScalarOp::erf, inputs, isa), (std::vector<T>{0, 1, 1, -1, -1}));
  EXPECT_EQ(compute(ScalarOp::exp, inputs, isa)[0], 1);
  EXPECT_EQ(compute(ScalarOp::exp, inputs, isa)[3], 0);
  EXPECT_EQ(compute(ScalarOp::expm1, inputs, isa)[4], -1);
  EXPECT_EQ(compute(ScalarOp::cos, inputs, isa)[0], 1);

  const Inputs<T> powers{.first = {2, -3, 10, 0.25, 49}, .second = {10, 3, 2, -2, 0.5}};
  EXPECT_EQ(compute(ScalarOp::pow, powers, isa), (std::vector<T>{1024, -27, 100, 16, 7}));
}

TEST_P(VectorMath, IsExactAtZeroAndWhereItSaturates) {
  expect_exact_landmarks<float>(GetParam());
  expect_exact_landmarks<double>(GetParam());
}

INSTANTIATE_TEST_SUITE_P(Isas, VectorMath, both_isas(), isa_name);

}  // namespace
}  // namespace weft::jit::x86
