#include "jit/ir/legalize.hpp"

#include <cmath>
#include <utility>

#include "jit/ir/evaluate.hpp"
#include "jit/ir/reduction.hpp"
#include "jit/ir/vector_builder.hpp"
#include "jit/ir/vector_casts.hpp"
#include "jit/ir/vector_math.hpp"
#include "kernels/element.hpp"
#include "weft/error.hpp"

namespace weft::jit {
namespace {

VectorOp combiner_of(ScalarOp op) {
  switch (op) {
    case ScalarOp::add: return VectorOp::add;
    case ScalarOp::mul: return VectorOp::mul;
    case ScalarOp::min: return VectorOp::min;
    case ScalarOp::max: return VectorOp::max;
    default: fail("kernel IR: ", trace::info(op).name, " cannot reduce");
  }
}

bool may_be_nan(Lanes value) {
  if (!isFloatingType(value.type)) return false;
  const VectorInstruction& instruction = (*value.builder)[value];
  return instruction.op != VectorOp::constant ||
         std::isnan(kernels::read_element<double>(value.type, &instruction.bits));
}

// The vector min and max drop a NaN in `b`. An all-ones lane is a NaN, so ORing in the mask b != b restores it.
Lanes extreme(VectorOp op, Lanes a, Lanes b) {
  const Lanes result = binary(op, a, b);
  return may_be_nan(b) ? result | not_equal(b, b) : result;
}

Lanes negated(Lanes a) { return isFloatingType(a.type) ? a ^ a.number(-0.0) : a.number(0) - a; }

Lanes integer_remainder(Lanes a, Lanes b) {
  const Lanes remainder = a - vector_math::integer_quotient(a, b) * b;
  return and_not(remainder, equal(b, 0));
}

// If two masks differ in lane width, narrows both to 32 bits.
void match_widths(Lanes& a, Lanes& b) {
  if (a.width() == b.width()) return;
  a = convert(a, kInt32);
  b = convert(b, kInt32);
}

Lanes compute_on_masks(ScalarOp op, Lanes a, Lanes b) {
  if (op == ScalarOp::bit_not) return ~a;
  match_widths(a, b);
  switch (op) {
    case ScalarOp::min:
    case ScalarOp::bit_and: return a & b;
    case ScalarOp::max:
    case ScalarOp::bit_or: return a | b;
    case ScalarOp::ne:
    case ScalarOp::bit_xor: return a ^ b;
    case ScalarOp::eq: return ~(a ^ b);
    case ScalarOp::lt: return and_not(b, a);
    case ScalarOp::le: return ~and_not(a, b);
    default: fail("kernel IR: ", trace::info(op).name, " takes no bool");
  }
}

// Between a value and the integer or float that memory holds for it.
// A bool goes by arithmetic, since AVX-512 compares and selects only through its mask registers.
Lanes from_stored(Lanes stored, ScalarType dtype) {
  return dtype == kBool ? stored.number(0) - at_most(stored, 1) : stored;
}
Lanes to_stored(Lanes value, ScalarType dtype) {
  if (dtype != kBool) return value;
  return value.width() == 4 ? value.as(kInt32) >> 31 : cast(value, kBool, kUInt8);
}

Lanes bitcast(Lanes value, ScalarType from, ScalarType to) {
  const Lanes bits = to_stored(value, from).as(lane_type(to));
  if (to == kBool) return not_equal(bits, 0);
  return elementSize(to) == 1 ? wrap(bits, to) : bits;
}

// `from` is the dtype of the first operand, and `to` that of the result.
Lanes compute(ScalarOp op, ScalarType from, ScalarType to, Lanes a, Lanes b, Lanes c) {
  const bool only_moves = op == ScalarOp::cast || op == ScalarOp::bitcast || op == ScalarOp::select;
  if (from == kBool && !only_moves) return compute_on_masks(op, a, b);

  const bool is_float = isFloatingType(from);
  switch (op) {
    case ScalarOp::cast: return cast(a, from, to);
    case ScalarOp::bitcast: return bitcast(a, from, to);
    case ScalarOp::neg: return wrap(negated(a), to);
    case ScalarOp::abs: return is_float ? magnitude(a) : wrap(at_least(a, negated(a)), to);
    case ScalarOp::add: return wrap(a + b, to);
    case ScalarOp::sub: return wrap(a - b, to);
    case ScalarOp::mul: return wrap(a * b, to);
    case ScalarOp::div: return is_float ? a / b : wrap(vector_math::integer_quotient(a, b), to);
    case ScalarOp::rem: return is_float ? vector_math::fmod(a, b) : integer_remainder(a, b);
    case ScalarOp::min: return extreme(VectorOp::min, a, b);
    case ScalarOp::max: return extreme(VectorOp::max, a, b);
    case ScalarOp::eq: return equal(a, b);
    case ScalarOp::ne: return not_equal(a, b);
    case ScalarOp::lt: return less(a, b);
    case ScalarOp::le: return less_equal(a, b);
    case ScalarOp::select: match_widths(b, c); return select(a, b, c);
    case ScalarOp::bit_and: return a & b;
    case ScalarOp::bit_or: return a | b;
    case ScalarOp::bit_xor: return a ^ b;
    case ScalarOp::bit_not: return wrap(~a, to);
    case ScalarOp::floor: return round(a, Rounding::down);
    case ScalarOp::ceil: return round(a, Rounding::up);
    case ScalarOp::trunc: return round(a, Rounding::toward_zero);
    case ScalarOp::round: return round(a, Rounding::nearest);
    case ScalarOp::sqrt: return unary(VectorOp::sqrt, a);
    case ScalarOp::exp: return vector_math::exp(a);
    case ScalarOp::expm1: return vector_math::expm1(a);
    case ScalarOp::log: return vector_math::log(a);
    case ScalarOp::log1p: return vector_math::log1p(a);
    case ScalarOp::tanh: return vector_math::tanh(a);
    case ScalarOp::sigmoid: return vector_math::sigmoid(a);
    case ScalarOp::sin: return vector_math::sin(a);
    case ScalarOp::cos: return vector_math::cos(a);
    case ScalarOp::erf: return vector_math::erf(a);
    case ScalarOp::atan2: return vector_math::atan2(a, b);
    case ScalarOp::pow: return vector_math::pow(a, b);
    case ScalarOp::random_bits: break;
  }
  return vector_math::random_bits(a, b, c);
}

class Legalizer {
 public:
  Legalizer(const Loop& loop, const VectorTarget& target) : loop_(loop), builder_(target, 2 * loop.body.size() + 64) {}

  std::vector<VectorInstruction> run() && {
    values_.reserve(loop_.body.size());
    for (const Instruction& instruction : loop_.body) {
      values_.push_back(lower(instruction));
      widened_.push_back(widening_load(instruction));
    }
    return std::move(builder_).finish();
  }

 private:
  Lanes operand(const Instruction& instruction, int which) const {
    return instruction.operands[which] < 0 ? Lanes{} : values_[instruction.operands[which]];
  }

  Lanes lower(const Instruction& instruction) {
    const Lanes first = operand(instruction, 0);
    switch (instruction.opcode) {
      case Opcode::constant: return constant(instruction.dtype, instruction.bits);
      case Opcode::load:
      case Opcode::gather: return load(instruction.port, phase_of(loop_.ports[instruction.port]), first);
      case Opcode::index: return index(instruction.port, instruction.dtype);
      case Opcode::compute:
        if (const Lanes wide = widened_[instruction.operands[0]];
            wide.id != kNoValue && instruction.op == ScalarOp::cast)
          return cast(wide, kFloat32, instruction.dtype);
        return compute(instruction.op, loop_.body[instruction.operands[0]].dtype, instruction.dtype, first,
                       operand(instruction, 1), operand(instruction, 2));
      case Opcode::store: return store(instruction.port, LoopPhase::point, first);
      case Opcode::reduce: {
        const Lanes total = fold(instruction.op, LoopPhase::row_end, first);
        return store(instruction.port, LoopPhase::row_end,
                     cast(total, instruction.dtype, loop_.ports[instruction.port].dtype));
      }
      case Opcode::accumulate: break;
    }
    return accumulate(instruction.port, instruction.op, first);
  }

  Lanes constant(ScalarType dtype, uint64_t bits) {
    const Word word = word_from_bits(dtype == kFloat16 || dtype == kBFloat16 ? kInt16 : dtype, bits);
    return builder_.constant(lane_type(dtype), dtype == kBool ? -word : word);
  }

  Lanes at_port(VectorOp op, ScalarType type, int32_t port, LoopPhase phase, Lanes operand = {}) {
    return builder_.add(
        {.op = op, .type = type, .phase = phase, .port = port, .operands = {operand.id, kNoValue, kNoValue}});
  }

  Lanes load(int32_t port, LoopPhase phase, Lanes offset) {
    const ScalarType dtype = loop_.ports[port].dtype;
    const bool is_scattered = offset.id != kNoValue && varies_with_column(builder_[offset].phase);
    return from_stored(at_port(is_scattered ? VectorOp::gather : VectorOp::load, lane_type(dtype), port, phase, offset),
                       dtype);
  }

  bool is_run_of_halves(int32_t port) const {
    return loop_.ports[port].dtype == kFloat16 && loop_.ports[port].column_step == Step::unit;
  }

  // It is made beside the plain load, since a store may overwrite the element before a cast asks for it.
  Lanes widening_load(const Instruction& instruction) {
    if (instruction.opcode != Opcode::load || !is_run_of_halves(instruction.port)) return {};
    return at_port(VectorOp::load, kFloat32, instruction.port, phase_of(loop_.ports[instruction.port]));
  }

  Lanes store(int32_t port, LoopPhase phase, Lanes value) {
    if (is_run_of_halves(port) && builder_[value].op == VectorOp::to_half)
      return at_port(VectorOp::store, kFloat32, port, phase, {.id = builder_[value].operands[0]});
    const Lanes stored = to_stored(value, loop_.ports[port].dtype);
    return at_port(VectorOp::store, stored.type, port, phase, stored);
  }

  Lanes index(int32_t port, ScalarType type) {
    const Step step = loop_.ports[port].column_step;
    const Lanes first = at_port(VectorOp::position, type, port, phase_of(loop_.ports[port]));
    if (step == Step::none) return first;
    const Lanes numbers = builder_.add({.op = VectorOp::lane_numbers, .type = type});
    if (step == Step::unit) return first + numbers;
    return first + numbers * at_port(VectorOp::column_stride, type, port, LoopPhase::entry);
  }

  Lanes fold(ScalarOp op, LoopPhase phase, Lanes value) {
    const Lanes identity = value.pattern(identity_bits(op, value.type));
    return builder_.add({.op = VectorOp::fold,
                         .type = value.type,
                         .combiner = combiner_of(op),
                         .phase = phase,
                         .operands = {value.id, identity.id, kNoValue}});
  }

  Lanes accumulate(int32_t port, ScalarOp op, Lanes value) {
    if (loop_.ports[port].column_step != Step::none) {
      return builder_.add({.op = VectorOp::accumulate,
                           .type = value.type,
                           .combiner = combiner_of(op),
                           .phase = LoopPhase::point,
                           .port = port,
                           .operands = {value.id, kNoValue, kNoValue}});
    }
    const LoopPhase phase = loop_.ports[port].moves_with_row ? LoopPhase::row_end : LoopPhase::exit;
    const Lanes total = fold(op, phase, value);
    return store(port, phase, compute(op, value.type, value.type, load(port, phase, {}), total, {}));
  }

  const Loop& loop_;
  VectorBuilder builder_;
  std::vector<Lanes> values_;   // One for each instruction of the loop.
  std::vector<Lanes> widened_;  // Likewise. Each is empty unless it is of a widening_load().
};

}  // namespace

LoopPhase phase_of(const Port& port) {
  if (port.column_step == Step::none) return port.moves_with_row ? LoopPhase::row : LoopPhase::entry;
  return port.moves_with_row ? LoopPhase::point : LoopPhase::column;
}

std::vector<VectorInstruction> legalize(const Loop& loop, const VectorTarget& target) {
  return Legalizer(loop, target).run();
}

}  // namespace weft::jit
