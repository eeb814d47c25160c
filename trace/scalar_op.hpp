// The operations on single elements. Pointwise nodes, reductions and the kernel IR all name them.
#pragma once

#include <cstdint>
#include <string_view>

namespace weft::trace {

// Operands share one dtype, which is also the result's, unless a comment says otherwise. Integers wrap.
// float16 and bfloat16 are only ever cast, bitcast or selected: arithmetic on them is recorded in float32.
// Complex numbers appear only in traces, and take only cast, neg, add, sub and select.
// So do uint16, uint32 and uint64, which take bitcast in place of cast, and the ops that ignore signs.
enum class ScalarOp : uint8_t {
  cast,     // To the result's dtype, as static_cast; floats reach integers by truncation, through int64.
  bitcast,  // Between dtypes of one size.

  // Any dtype but bool.
  neg,
  abs,
  add,
  sub,
  mul,
  div,  // Integers truncate. A zero divisor gives 0, and the lowest value over -1 wraps.
  rem,  // The remainder of truncating division, exactly, as fmod. An integer zero divisor gives 0.

  // Any dtype. NaN in either operand gives NaN.
  min,
  max,

  // Any dtype in, bool out.
  eq,
  ne,
  lt,
  le,

  select,  // (bool, if true, if false)

  // Integers and bool.
  bit_and,
  bit_or,
  bit_xor,
  bit_not,

  // float32 and float64.
  floor,
  ceil,
  trunc,
  round,  // Ties go to even.
  sqrt,
  exp,
  expm1,
  log,
  log1p,
  tanh,
  sigmoid,
  sin,
  cos,
  erf,
  atan2,
  pow,

  random_bits,  // int32 (counter, key, key): see random_bits().
};

struct ScalarOpInfo {
  std::string_view name;
  int arity;
  int cost;  // Roughly the vector instructions that it takes. The scheduler weighs work by it.
};

ScalarOpInfo info(ScalarOp op);

constexpr bool is_comparison(ScalarOp op) {
  return op == ScalarOp::eq || op == ScalarOp::ne || op == ScalarOp::lt || op == ScalarOp::le;
}

// The random stream: a keyed bijection of the counter, so a draw depends on its position and key alone.
// Each of the three rounds is Wellons's public-domain "lowbias32" mixer, with a key word joined before it.
constexpr uint32_t random_bits(uint32_t counter, uint32_t key0, uint32_t key1) {
  const auto mix = [](uint32_t x) {
    x = (x ^ (x >> 16)) * 0x7feb352dU;
    x = (x ^ (x >> 15)) * 0x846ca68bU;
    return x ^ (x >> 16);
  };
  return mix(mix(mix(counter ^ key0) + key1) ^ key0);
}

}  // namespace weft::trace
