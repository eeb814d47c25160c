#include "jit/ir/packed_elements.hpp"

#include <algorithm>
#include <climits>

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

// Only an integer's lowest `bytes` are kept, so an op is allowed only if its result's lowest bytes depend on no others.
bool can_pack(const Loop& loop, const Instruction& instruction, int64_t bytes) {
  const ScalarType dtype = instruction.dtype;
  switch (instruction.opcode) {
    case Opcode::constant: return is_integer_of_at_least(dtype, bytes);
    case Opcode::load:
    case Opcode::store: {
      const Port& port = loop.ports[instruction.port];
      if (port.column_step == Step::unit) return elementSize(port.dtype) == bytes;
      return port.column_step == Step::none && instruction.opcode == Opcode::load &&
             is_integer_of_at_least(port.dtype, bytes);
    }
    case Opcode::compute: {
      using enum ScalarOp;
      const ScalarType from = loop.body[instruction.operands[0]].dtype;
      if (dtype == kBool) return from == kBool && is_any_of(instruction.op, bit_and, bit_or, bit_xor, bit_not);
      return is_integer_of_at_least(dtype, bytes) && (from == kBool || is_integer_of_at_least(from, bytes)) &&
             is_any_of(instruction.op, cast, add, sub, bit_and, bit_or, bit_xor, bit_not);
    }
    default: return false;
  }
}

// A bool is 0 or 1 in its byte.
class PackedLegalizer {
 public:
  PackedLegalizer(const Loop& loop, const VectorTarget& target)
      : loop_(loop),
        builder_(target, 8 * loop.body.size()),
        bits_(static_cast<int>(CHAR_BIT * element_bytes(loop))),
        element_mask_((uint32_t{1} << bits_) - 1),
        ones_(builder_.constant(kInt32, UINT32_MAX / element_mask_)),
        top_bits_(builder_.constant(kInt32, UINT32_MAX / element_mask_ << (bits_ - 1))) {}

  std::vector<VectorInstruction> run() && {
    for (const Instruction& instruction : loop_.body) values_.push_back(lower(instruction));
    return std::move(builder_).finish();
  }

 private:
  Lanes lower(const Instruction& instruction) {
    const auto operand = [&](int which) {
      return instruction.operands[which] < 0 ? Lanes{} : values_[instruction.operands[which]];
    };
    switch (instruction.opcode) {
      case Opcode::constant: return repeated(builder_.constant(kInt32, instruction.bits));
      case Opcode::load: return load(instruction.port);
      case Opcode::store:
        return builder_.add({.op = VectorOp::store,
                             .phase = LoopPhase::point,
                             .port = instruction.port,
                             .operands = {operand(0).id, kNoValue, kNoValue}});
      default: return compute(instruction, operand(0), operand(1));
    }
  }

  Lanes repeated(Lanes element) const { return (element & element.pattern(element_mask_)) * ones_; }

  Lanes load(int32_t id) {
    const Port& port = loop_.ports[id];
    const Lanes stored = builder_.add({.op = VectorOp::load, .phase = phase_of(port), .port = id});
    if (port.column_step == Step::none) return repeated(stored);
    if (port.dtype != kBool) return stored;
    // Any byte but 0 is true. Adding 0x7f to its low bits carries into its top bit unless they are all clear.
    return (((and_not(stored, top_bits_) + ~top_bits_) | stored) & top_bits_) >> (bits_ - 1);
  }

  // A sum or difference leaves each element's top bit out, so that no carry reaches the next element.
  Lanes compute(const Instruction& instruction, Lanes a, Lanes b) const {
    switch (instruction.op) {
      case ScalarOp::add: return (and_not(a, top_bits_) + and_not(b, top_bits_)) ^ ((a ^ b) & top_bits_);
      case ScalarOp::sub: return ((a | top_bits_) - and_not(b, top_bits_)) ^ and_not(top_bits_, a ^ b);
      case ScalarOp::bit_and: return a & b;
      case ScalarOp::bit_or: return a | b;
      case ScalarOp::bit_xor: return a ^ b;
      case ScalarOp::bit_not: return instruction.dtype == kBool ? a ^ ones_ : ~a;
      default: return a;  // A cast.
    }
  }

  const Loop& loop_;
  VectorBuilder builder_;
  int bits_;
  uint32_t element_mask_;
  Lanes ones_;                 // The lowest bit of each element.
  Lanes top_bits_;             // The highest.
  std::vector<Lanes> values_;  // One for each instruction of the loop.
};

}  // namespace

bool can_pack_elements(const Loop& loop) {
  const int64_t bytes = element_bytes(loop);
  return loop.fixed_columns == 0 && (bytes == 1 || bytes == 2) &&
         std::ranges::all_of(loop.body, [&](const Instruction& each) { return can_pack(loop, each, bytes); });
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
