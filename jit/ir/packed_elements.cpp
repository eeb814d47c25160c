#include "jit/ir/packed_elements.hpp"

#include <algorithm>
#include <climits>
#include <optional>

#include "jit/ir/evaluate.hpp"
#include "jit/ir/legalize.hpp"
#include "jit/ir/vector_builder.hpp"
#include "trace/primitive.hpp"

namespace weft::jit {
namespace {

using trace::is_any_of;

constexpr int64_t kLaneBytes = 4;

// The size of the elements that the loop stores, or 0.
int64_t element_bytes(const Loop& loop) {
  const auto store = std::ranges::find(loop.body, Opcode::store, &Instruction::opcode);
  return store == loop.body.end() ? 0 : elementSize(loop.ports[store->port].dtype);
}

bool is_integer_of_at_least(ScalarType dtype, int64_t bytes) {
  return isIntegralType(dtype, /*includeBool=*/false) && elementSize(dtype) >= bytes &&
         elementSize(dtype) <= kLaneBytes;
}

// Only an integer's lowest bytes are kept. They are enough for arithmetic that wraps, but a comparison needs the whole
// value. This finds the values that are sure to fit in a narrow dtype.
class NarrowValues {
 public:
  NarrowValues(const Loop& loop, int64_t bytes) : loop_(loop) {
    for (const Instruction& value : loop.body)
      dtypes_.push_back(elementSize(value.dtype) == bytes ? value.dtype : inherited(value));
  }

  bool fits(int32_t value) const { return dtypes_[value].has_value(); }

  // The narrow dtype in which an instruction's first two operands can be compared.
  std::optional<ScalarType> common_dtype(const Instruction& instruction) const {
    const auto [first, second, third] = instruction.operands;
    const std::optional<ScalarType> dtype = fits(first) ? dtypes_[first] : dtypes_[second];
    if (!dtype || *dtype == kBool) return std::nullopt;
    return is_of(first, *dtype) && is_of(second, *dtype) ? dtype : std::nullopt;
  }

 private:
  std::optional<ScalarType> inherited(const Instruction& value) const {
    if (value.opcode != Opcode::compute) return std::nullopt;
    if (value.op == ScalarOp::cast) return dtypes_[value.operands[0]];
    return is_any_of(value.op, ScalarOp::min, ScalarOp::max) ? common_dtype(value) : std::nullopt;
  }

  bool is_of(int32_t position, ScalarType dtype) const {
    const Instruction& value = loop_.body[position];
    if (value.opcode != Opcode::constant || fits(position)) return dtypes_[position] == dtype;
    const Word word = word_from_bits(value.dtype, value.bits);
    return word == word_from_bits(dtype, word);
  }

  const Loop& loop_;
  std::vector<std::optional<ScalarType>> dtypes_;
};

bool can_pack_op(const Loop& loop, const NarrowValues& narrow, const Instruction& instruction, int64_t bytes) {
  using enum ScalarOp;
  const ScalarType dtype = instruction.dtype;
  const ScalarType from = loop.body[instruction.operands[0]].dtype;
  if (instruction.op == select) return true;
  if (!is_integer_of_at_least(dtype, bytes) && dtype != kBool) return false;
  if (from == kBool) return is_any_of(instruction.op, cast, eq, ne, bit_and, bit_or, bit_xor, bit_not);
  if (!is_integer_of_at_least(from, bytes)) return false;
  if (is_any_of(instruction.op, eq, ne, lt, le, min, max)) return narrow.common_dtype(instruction).has_value();
  if (dtype == kBool) return instruction.op == cast && narrow.fits(instruction.operands[0]);
  return is_any_of(instruction.op, cast, neg, add, sub, mul, bit_and, bit_or, bit_xor, bit_not);
}

bool can_pack(const Loop& loop, const NarrowValues& narrow, const Instruction& instruction, int64_t bytes) {
  // A 16-bit float may be moved and selected, as its bits.
  const ScalarType dtype = instruction.dtype;
  const bool fits = dtype == kBool || elementSize(dtype) == bytes || is_integer_of_at_least(dtype, bytes);
  switch (instruction.opcode) {
    case Opcode::constant: return fits;
    case Opcode::load:
    case Opcode::store: {
      const Port& port = loop.ports[instruction.port];
      if (port.column_step == Step::unit) return elementSize(port.dtype) == bytes;
      return port.column_step == Step::none && instruction.opcode == Opcode::load && fits;
    }
    case Opcode::compute: return can_pack_op(loop, narrow, instruction, bytes);
    default: return false;
  }
}

// A bool is a mask as wide as an element.
class PackedLegalizer {
 public:
  PackedLegalizer(const Loop& loop, const VectorTarget& target)
      : loop_(loop),
        builder_(target, 8 * loop.body.size()),
        bytes_(element_bytes(loop)),
        narrow_(loop, bytes_),
        signed_(bytes_ == 1 ? kInt8 : kInt16),
        element_mask_((uint32_t{1} << (CHAR_BIT * bytes_)) - 1),
        ones_(builder_.constant(kInt32, UINT32_MAX / element_mask_)) {}

  std::vector<VectorInstruction> run() && {
    for (const Instruction& instruction : loop_.body) values_.push_back(lower(instruction));
    return std::move(builder_).finish();
  }

 private:
  Lanes operand(const Instruction& instruction, int which) const {
    return instruction.operands[which] < 0 ? Lanes{} : values_[instruction.operands[which]];
  }

  Lanes lower(const Instruction& instruction) {
    const bool is_bool = instruction.dtype == kBool;
    switch (instruction.opcode) {
      case Opcode::constant: return constant(is_bool && instruction.bits != 0 ? UINT64_MAX : instruction.bits);
      case Opcode::load: return is_bool ? is_nonzero(load(instruction.port)) : load(instruction.port);
      case Opcode::store: {
        const Lanes stored = is_bool ? operand(instruction, 0) & ones_ : operand(instruction, 0);
        return builder_.add({.op = VectorOp::store,
                             .phase = LoopPhase::point,
                             .port = instruction.port,
                             .operands = {stored.id, kNoValue, kNoValue}});
      }
      default: return compute(instruction, operand(instruction, 0), operand(instruction, 1));
    }
  }

  Lanes constant(uint64_t element) const {
    return ones_.pattern((element & element_mask_) * (UINT32_MAX / element_mask_));
  }

  Lanes load(int32_t id) {
    const Port& port = loop_.ports[id];
    const Lanes stored = builder_.add({.op = VectorOp::load, .phase = phase_of(port), .port = id});
    return port.column_step == Step::none ? (stored & stored.pattern(element_mask_)) * ones_ : stored;
  }

  Lanes on_elements(VectorOp op, ScalarType dtype, Lanes a, Lanes b) {
    return builder_.add({.op = op, .source = dtype, .operands = {a.id, b.id, kNoValue}});
  }

  Lanes is_nonzero(Lanes a) { return ~on_elements(VectorOp::eq, signed_, a, constant(0)); }

  Lanes is_at_most(ScalarType dtype, Lanes a, Lanes b) {
    return on_elements(VectorOp::eq, dtype, on_elements(VectorOp::min, dtype, a, b), a);
  }

  // Bytes are multiplied as 16-bit words: the even ones first, and then the odd ones.
  Lanes product(Lanes a, Lanes b) {
    const Lanes words = on_elements(VectorOp::mul, kInt16, a, b);
    if (bytes_ == 2) return words;
    const Lanes even = a.pattern(0x00ff00ff);
    return (words & even) | on_elements(VectorOp::mul, kInt16, and_not(a, even), (b >> CHAR_BIT) & even);
  }

  Lanes compute(const Instruction& instruction, Lanes a, Lanes b) {
    const bool is_from_bool = loop_.body[instruction.operands[0]].dtype == kBool;
    const auto compared = [&] { return narrow_.common_dtype(instruction).value_or(signed_); };
    switch (instruction.op) {
      case ScalarOp::neg: return on_elements(VectorOp::sub, signed_, constant(0), a);
      case ScalarOp::add: return on_elements(VectorOp::add, signed_, a, b);
      case ScalarOp::sub: return on_elements(VectorOp::sub, signed_, a, b);
      case ScalarOp::mul: return product(a, b);
      case ScalarOp::min: return on_elements(VectorOp::min, compared(), a, b);
      case ScalarOp::max: return on_elements(VectorOp::max, compared(), a, b);
      case ScalarOp::eq: return on_elements(VectorOp::eq, signed_, a, b);
      case ScalarOp::ne: return ~on_elements(VectorOp::eq, signed_, a, b);
      case ScalarOp::lt: return ~is_at_most(compared(), b, a);
      case ScalarOp::le: return is_at_most(compared(), a, b);
      case ScalarOp::select: return (b & a) | and_not(operand(instruction, 2), a);
      case ScalarOp::bit_and: return a & b;
      case ScalarOp::bit_or: return a | b;
      case ScalarOp::bit_xor: return a ^ b;
      case ScalarOp::bit_not: return ~a;
      default: break;
    }
    // A cast.
    if (is_from_bool == (instruction.dtype == kBool)) return a;
    return is_from_bool ? a & ones_ : is_nonzero(a);
  }

  const Loop& loop_;
  VectorBuilder builder_;
  int64_t bytes_;
  NarrowValues narrow_;
  ScalarType signed_;  // The signed integer of an element's size.
  uint32_t element_mask_;
  Lanes ones_;                 // The lowest bit of each element.
  std::vector<Lanes> values_;  // One for each instruction of the loop.
};

}  // namespace

bool can_pack_elements(const Loop& loop) {
  const int64_t bytes = element_bytes(loop);
  if (loop.fixed_columns != 0 || (bytes != 1 && bytes != 2)) return false;
  const NarrowValues narrow(loop, bytes);
  return std::ranges::all_of(loop.body, [&](const Instruction& each) { return can_pack(loop, narrow, each, bytes); });
}

int64_t elements_per_lane(const Loop& loop) { return kLaneBytes / element_bytes(loop); }

Loop with_packed_ports(const Loop& loop) {
  Loop packed = loop;
  for (Port& port : packed.ports) {
    if (port.column_step == Step::unit) port.dtype = kInt32;
  }
  return packed;
}

std::vector<VectorInstruction> legalize_packed(const Loop& loop, const VectorTarget& target) {
  return PackedLegalizer(loop, target).run();
}

}  // namespace weft::jit
