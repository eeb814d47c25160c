#include "jit/ir/vector_casts.hpp"

namespace weft::jit {
namespace {

constexpr uint64_t kLowHalf = 0xffffffffU;

bool is_short_float(ScalarType dtype) { return dtype == kFloat16 || dtype == kBFloat16; }

// Whether the lanes are known to hold float32 values that are bfloat16 too, as the results of relu and clamp may.
bool has_clear_low_half(const VectorBuilder& builder, int32_t id, int depth = 3) {
  const VectorInstruction& instruction = builder[Lanes{.id = id}];
  const auto is_clear = [&](int operand) {
    return depth > 0 && has_clear_low_half(builder, instruction.operands[operand], depth - 1);
  };
  if (elementSize(instruction.type) != 4) return false;
  switch (instruction.op) {
    case VectorOp::constant: return (instruction.bits & 0xffff) == 0;
    case VectorOp::shift_left: return instruction.bits >= 16;
    case VectorOp::min:
    case VectorOp::max: return is_clear(0) && is_clear(1);
    case VectorOp::select: return is_clear(1) && is_clear(2);
    case VectorOp::bit_and: return is_clear(0) || is_clear(1);
    case VectorOp::and_not: return is_clear(0);
    default: return false;
  }
}

// The same, but a lane may also be all ones. That is how min and max pass on a NaN, and it is one in bfloat16 too.
bool needs_no_rounding(Lanes value) {
  const VectorBuilder& builder = *value.builder;
  const VectorInstruction& instruction = builder[value];
  const bool adds_nan =
      instruction.op == VectorOp::bit_or && builder[Lanes{.id = instruction.operands[1]}].op == VectorOp::ne;
  return has_clear_low_half(builder, adds_nan ? instruction.operands[0] : value.id);
}

Lanes widen_short_float(Lanes bits, ScalarType dtype) {
  return dtype == kFloat16 ? unary(VectorOp::from_half, bits.as(kFloat32)) : (bits << 16).as(kFloat32);
}

Lanes round_to_short_float(Lanes value, ScalarType dtype) {
  const Lanes bits = value.as_integer();
  if (dtype == kFloat16) return unary(VectorOp::to_half, bits);
  if (needs_no_rounding(value)) return unary(VectorOp::shift_right_signed, bits, 16);
  const Lanes one = bits.number(1);
  const Lanes tie_breaker = (bits >> 16) & one;
  const Lanes rounded = unary(VectorOp::shift_right_signed, bits + 0x7fff + tie_breaker, 16);
  return select(equal(value, value), rounded, 0x7fc0);
}

// Both halves convert exactly, so their sum rounds once.
Lanes int64_to_float64(Lanes value) {
  const Lanes high = convert(convert(value >> 32, kInt32), kFloat64);
  const Lanes shifter = high.number(0x1p52);
  const Lanes low = (shifter | (value & value.pattern(kLowHalf))) - shifter;
  return fma(high, 0x1p32, low);
}

// Gathers the bits that float64 would round away into one sticky bit, so that only the cast to float32 rounds.
Lanes int64_to_float32(Lanes value) {
  const Lanes low_bits = value.pattern(0x7ff);
  const Lanes sticky = and_not(value | ((value & low_bits) + low_bits), low_bits);
  const Lanes is_exact = equal((value + 0x1p53) >> 54, 0);
  return convert(int64_to_float64(select(is_exact, value, sticky)), kFloat32);
}

Lanes fits_int64(Lanes value) { return less(magnitude(value), 0x1p63); }

Lanes float64_to_int64(Lanes value) {
  const Lanes whole = round(value, Rounding::toward_zero);
  const Lanes high = round(whole * 0x1p-32, Rounding::down);
  const Lanes low = fnma(high, 0x1p32, whole);
  const Lanes high_bits = (high + 0x1.8p52).as_integer() << 32;
  const Lanes low_half = high_bits.pattern(kLowHalf);
  const Lanes bits = high_bits | ((low + 0x1.8p52) & low_half);
  return select(fits_int64(value), bits, -0x1p63);
}

// The low half of the int64, found without leaving the float's own width.
Lanes float_to_int32(Lanes value) {
  const Lanes whole = round(value, Rounding::toward_zero);
  const Lanes wrapped = fnma(round(whole * 0x1p-32, Rounding::nearest), 0x1p32, whole);
  return convert(wrapped & fits_int64(value), kInt32);
}

Lanes convert_lanes(Lanes value, ScalarType type) {
  const bool from_float = isFloatingType(value.type);
  if (from_float && type == kInt32) return float_to_int32(value);
  if (!value.builder->target().converts_int64) {
    if (from_float && type == kInt64) return float64_to_int64(convert(value, kFloat64));
    if (value.type == kInt64 && type == kFloat64) return int64_to_float64(value);
    if (value.type == kInt64 && type == kFloat32) return int64_to_float32(value);
  }
  return convert(value, type);
}

}  // namespace

Lanes wrap(Lanes value, ScalarType dtype) {
  if (dtype == kBool || elementSize(dtype) >= 4) return value;
  if (dtype == kUInt8) return value & value.pattern(0xff);
  const int spare_bits = 32 - 8 * static_cast<int>(elementSize(dtype));
  return unary(VectorOp::shift_right_signed, value << spare_bits, spare_bits);
}

Lanes cast(Lanes value, ScalarType from, ScalarType to) {
  if (from == to) return value;
  if (is_short_float(from)) value = widen_short_float(value, from);
  if (to == kBool) return not_equal(value, 0);

  const ScalarType type = is_short_float(to) ? kFloat32 : lane_type(to);
  const Lanes converted = from == kBool ? select(value, value.as(type).number(1), 0) : convert_lanes(value, type);
  if (is_short_float(to)) return round_to_short_float(converted, to);
  return from == kBool ? converted : wrap(converted, to);
}

}  // namespace weft::jit
