// What each ScalarOp means, in plain C++ and libm, over a strip of values.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <type_traits>

#include "jit/ir/loop.hpp"

namespace weft::jit {

// One value of any dtype. An integer or bool is extended to 64 bits; a float is its bits, in the low end.
using Word = int64_t;

template <class Float>
using BitsOf = std::conditional_t<sizeof(Float) == 2, uint16_t, std::conditional_t<sizeof(Float) == 4, uint32_t, Word>>;

template <class T>
Word to_word(T value) {
  if constexpr (std::is_integral_v<T>) {
    return value;
  } else {
    return std::bit_cast<BitsOf<T>>(value);
  }
}

template <class T>
T from_word(Word word) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(word);
  } else {
    return std::bit_cast<T>(static_cast<BitsOf<T>>(word));
  }
}

// The `dtype` whose bytes are the low end of `bits`.
Word word_from_bits(ScalarType dtype, uint64_t bits);

// One op's strips. Each operand that the op takes is as long as the result, and the result may be one of them.
struct Strips {
  std::span<Word> result;
  const Word* a = nullptr;
  const Word* b = nullptr;
  const Word* c = nullptr;
};

// `operand_dtype` is that of the first operand.
void evaluate(ScalarOp op, ScalarType dtype, ScalarType operand_dtype, const Strips& strips);

}  // namespace weft::jit
