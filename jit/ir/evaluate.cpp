#include "jit/ir/evaluate.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "kernels/element.hpp"
#include "weft/error.hpp"

namespace weft::jit {
namespace {

// Applies a function of one, two or three `T`s along the strips.
template <class T, class Function>
void map(const Strips& strips, Function function) {
  const auto [result, a, b, c] = strips;
  for (size_t i = 0; i < result.size(); ++i) {
    if constexpr (std::is_invocable_v<Function, T>) {
      result[i] = to_word(function(from_word<T>(a[i])));
    } else if constexpr (std::is_invocable_v<Function, T, T>) {
      result[i] = to_word(function(from_word<T>(a[i]), from_word<T>(b[i])));
    } else {
      result[i] = to_word(function(from_word<T>(a[i]), from_word<T>(b[i]), from_word<T>(c[i])));
    }
  }
}

// Drops the bits of each word that `dtype` does not have.
void wrap(ScalarType dtype, std::span<Word> words) {
  if (elementSize(dtype) == sizeof(Word)) return;
  if (dtype == kBool) {
    for (Word& word : words) word &= 1;
    return;
  }
  kernels::visit_kernel_dtype(dtype, [&]<class T>(T) {
    for (Word& word : words) word = to_word(from_word<T>(word));
  });
}

template <class From>
void cast_from(ScalarType dtype, const Strips& strips) {
  kernels::visit_kernel_dtype(dtype,
                              [&]<class To>(To) { map<From>(strips, [](From a) { return kernels::convert<To>(a); }); });
}

void cast(ScalarType dtype, ScalarType operand_dtype, const Strips& strips) {
  if (operand_dtype == kFloat64) {
    cast_from<double>(dtype, strips);
  } else if (operand_dtype == kFloat32) {
    cast_from<float>(dtype, strips);
  } else if (isFloatingType(operand_dtype)) {
    if (operand_dtype == kFloat16) {
      map<kernels::Float16>(strips, [](kernels::Float16 a) { return static_cast<float>(a); });
    } else {
      map<kernels::BFloat16>(strips, [](kernels::BFloat16 a) { return static_cast<float>(a); });
    }
    cast_from<float>(dtype, {.result = strips.result, .a = strips.result.data()});
  } else {
    cast_from<int64_t>(dtype, strips);
  }
}

uint64_t negate(uint64_t a) { return 0 - a; }

Word divide(Word a, Word b) {
  if (b == -1) return static_cast<Word>(negate(a));
  return b == 0 ? 0 : a / b;
}

// Computes in 64 bits, unsigned wherever a result may wrap.
void evaluate_integer(ScalarOp op, const Strips& strips) {
  switch (op) {
    case ScalarOp::neg: return map<uint64_t>(strips, [](uint64_t a) { return negate(a); });
    case ScalarOp::abs: return map<Word>(strips, [](Word a) { return a < 0 ? static_cast<Word>(negate(a)) : a; });
    case ScalarOp::add: return map<uint64_t>(strips, std::plus<uint64_t>());
    case ScalarOp::sub: return map<uint64_t>(strips, std::minus<uint64_t>());
    case ScalarOp::mul: return map<uint64_t>(strips, std::multiplies<uint64_t>());
    case ScalarOp::div: return map<Word>(strips, divide);
    case ScalarOp::rem: return map<Word>(strips, [](Word a, Word b) { return b == 0 || b == -1 ? 0 : a % b; });
    case ScalarOp::min: return map<Word>(strips, [](Word a, Word b) { return std::min(a, b); });
    case ScalarOp::max: return map<Word>(strips, [](Word a, Word b) { return std::max(a, b); });
    case ScalarOp::eq: return map<Word>(strips, std::equal_to<Word>());
    case ScalarOp::ne: return map<Word>(strips, std::not_equal_to<Word>());
    case ScalarOp::lt: return map<Word>(strips, std::less<Word>());
    case ScalarOp::le: return map<Word>(strips, std::less_equal<Word>());
    case ScalarOp::bit_and: return map<Word>(strips, std::bit_and<Word>());
    case ScalarOp::bit_or: return map<Word>(strips, std::bit_or<Word>());
    case ScalarOp::bit_xor: return map<Word>(strips, std::bit_xor<Word>());
    case ScalarOp::bit_not: return map<Word>(strips, std::bit_not<Word>());
    case ScalarOp::random_bits: return map<uint32_t>(strips, trace::random_bits);
    default: fail("interpreter: ", trace::info(op).name, " takes no integers");
  }
}

// Below -40, exp(-x) could overflow where the sigmoid is still above zero.
template <class T>
T sigmoid(T x) {
  return x < -40 ? std::exp(x) : 1 / (1 + std::exp(-x));
}

template <class T>
void evaluate_float(ScalarOp op, const Strips& strips) {
  switch (op) {
    case ScalarOp::neg: return map<T>(strips, std::negate<T>());
    case ScalarOp::abs: return map<T>(strips, [](T a) { return std::abs(a); });
    case ScalarOp::add: return map<T>(strips, std::plus<T>());
    case ScalarOp::sub: return map<T>(strips, std::minus<T>());
    case ScalarOp::mul: return map<T>(strips, std::multiplies<T>());
    case ScalarOp::div: return map<T>(strips, std::divides<T>());
    case ScalarOp::rem: return map<T>(strips, [](T a, T b) { return std::fmod(a, b); });
    case ScalarOp::min: return map<T>(strips, [](T a, T b) { return b < a || std::isnan(b) ? b : a; });
    case ScalarOp::max: return map<T>(strips, [](T a, T b) { return b > a || std::isnan(b) ? b : a; });
    case ScalarOp::eq: return map<T>(strips, std::equal_to<T>());
    case ScalarOp::ne: return map<T>(strips, std::not_equal_to<T>());
    case ScalarOp::lt: return map<T>(strips, std::less<T>());
    case ScalarOp::le: return map<T>(strips, std::less_equal<T>());
    case ScalarOp::floor: return map<T>(strips, [](T a) { return std::floor(a); });
    case ScalarOp::ceil: return map<T>(strips, [](T a) { return std::ceil(a); });
    case ScalarOp::trunc: return map<T>(strips, [](T a) { return std::trunc(a); });
    case ScalarOp::round: return map<T>(strips, [](T a) { return std::nearbyint(a); });
    case ScalarOp::sqrt: return map<T>(strips, [](T a) { return std::sqrt(a); });
    case ScalarOp::exp: return map<T>(strips, [](T a) { return std::exp(a); });
    case ScalarOp::expm1: return map<T>(strips, [](T a) { return std::expm1(a); });
    case ScalarOp::log: return map<T>(strips, [](T a) { return std::log(a); });
    case ScalarOp::log1p: return map<T>(strips, [](T a) { return std::log1p(a); });
    case ScalarOp::tanh: return map<T>(strips, [](T a) { return std::tanh(a); });
    case ScalarOp::sigmoid: return map<T>(strips, [](T a) { return sigmoid(a); });
    case ScalarOp::sin: return map<T>(strips, [](T a) { return std::sin(a); });
    case ScalarOp::cos: return map<T>(strips, [](T a) { return std::cos(a); });
    case ScalarOp::erf: return map<T>(strips, [](T a) { return std::erf(a); });
    case ScalarOp::atan2: return map<T>(strips, [](T a, T b) { return std::atan2(a, b); });
    case ScalarOp::pow: return map<T>(strips, [](T a, T b) { return std::pow(a, b); });
    default: fail("interpreter: ", trace::info(op).name, " takes no floats");
  }
}

}  // namespace

Word word_from_bits(ScalarType dtype, uint64_t bits) {
  auto word = static_cast<Word>(bits);
  wrap(dtype, {&word, 1});
  return word;
}

void evaluate(ScalarOp op, ScalarType dtype, ScalarType operand_dtype, const Strips& strips) {
  // Any byte but zero is true, so a bitcast to bool is a cast.
  if (op == ScalarOp::cast || (op == ScalarOp::bitcast && dtype == kBool)) {
    cast(dtype, operand_dtype, strips);
  } else if (op == ScalarOp::bitcast) {
    map<Word>(strips, [](Word a) { return a; });
    wrap(dtype, strips.result);
  } else if (op == ScalarOp::select) {
    map<Word>(strips, [](Word condition, Word a, Word b) { return condition != 0 ? a : b; });
  } else if (operand_dtype == kFloat32) {
    evaluate_float<float>(op, strips);
  } else if (operand_dtype == kFloat64) {
    evaluate_float<double>(op, strips);
  } else {
    WEFT_CHECK(!isFloatingType(operand_dtype), "interpreter: ", trace::info(op).name, " takes no 16-bit floats");
    evaluate_integer(op, strips);
    wrap(dtype, strips.result);
  }
}

}  // namespace weft::jit
