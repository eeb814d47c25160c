#include "jit/ir/vector_builder.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "kernels/element.hpp"

namespace weft::jit {
namespace {

LoopPhase join(LoopPhase a, LoopPhase b) {
  const auto [earlier, later] = std::minmax(a, b);
  return earlier == LoopPhase::row && later == LoopPhase::column ? LoopPhase::point : later;
}

size_t hash(const VectorInstruction& instruction) {
  constexpr uint64_t kOdd = 0x9e3779b97f4a7c15U;
  uint64_t state = (instruction.bits ^ (instruction.bits >> 32)) * kOdd + static_cast<uint64_t>(instruction.op);
  state = state * kOdd + instruction.port;
  for (const int32_t operand : instruction.operands) state = state * kOdd + operand;
  return (state * kOdd) >> 32;
}

bool writes_memory(VectorOp op) { return op == VectorOp::store || op == VectorOp::accumulate; }

Lanes ternary(VectorOp op, ScalarType type, Lanes a, Lanes b, Lanes c) {
  return a.builder->add({.op = op, .type = type, .operands = {a.id, b.id, c.id}});
}

bool is_zero(Lanes value) {
  const VectorInstruction& instruction = (*value.builder)[value];
  return instruction.op == VectorOp::constant && instruction.bits == 0;
}

}  // namespace

Lanes Lanes::number(double value) const { return pattern(kernels::element_bits(type, value)); }

Lanes Lanes::pattern(uint64_t bits) const { return builder->constant(type, bits); }

VectorBuilder::VectorBuilder(const VectorTarget& target, size_t expected_size)
    : target_(target), table_(std::bit_ceil(2 * expected_size + 2), kNoValue) {
  code_.reserve(expected_size);
}

int32_t& VectorBuilder::table_entry(const VectorInstruction& instruction) {
  for (size_t probe = hash(instruction);; ++probe) {
    int32_t& entry = table_[probe & (table_.size() - 1)];
    if (entry == kNoValue || code_[entry] == instruction) return entry;
  }
}

Lanes VectorBuilder::add(VectorInstruction instruction) {
  for (const int32_t operand : instruction.operands) {
    if (operand != kNoValue) instruction.phase = join(instruction.phase, code_[operand].phase);
  }
  if (2 * code_.size() >= table_.size()) {
    table_.assign(4 * table_.size(), kNoValue);
    for (size_t i = 0; i < code_.size(); ++i) table_entry(code_[i]) = static_cast<int32_t>(i);
  }
  int32_t& entry = table_entry(instruction);
  if (entry == kNoValue) {
    entry = static_cast<int32_t>(code_.size());
    code_.push_back(instruction);
  }
  return {.builder = this, .id = entry, .type = instruction.type};
}

Lanes VectorBuilder::constant(ScalarType type, uint64_t bits) {
  if (elementSize(type) == 4) return add({.type = kInt32, .bits = static_cast<uint32_t>(bits)}).as(type);
  return add({.type = kInt64, .bits = bits}).as(type);
}

std::vector<VectorInstruction> VectorBuilder::finish() && {
  std::vector<uint8_t> is_live(code_.size());
  for (size_t i = code_.size(); i-- > 0;) {
    if (writes_memory(code_[i].op)) is_live[i] = 1;
    if (is_live[i] == 0) continue;
    for (const int32_t operand : code_[i].operands) {
      if (operand != kNoValue) is_live[operand] = 1;
    }
  }

  std::vector<int32_t> new_ids(code_.size());
  int32_t kept = 0;
  for (size_t i = 0; i < code_.size(); ++i) {
    if (is_live[i] == 0) continue;
    for (int32_t& operand : code_[i].operands) {
      if (operand != kNoValue) operand = new_ids[operand];
    }
    code_[kept] = code_[i];
    new_ids[i] = kept++;
  }
  code_.resize(kept);
  return std::move(code_);
}

Lanes unary(VectorOp op, Lanes a, uint64_t bits) {
  return a.builder->add({.op = op, .type = a.type, .operands = {a.id, kNoValue, kNoValue}, .bits = bits});
}

Lanes binary(VectorOp op, Lanes a, LanesOrNumber b) { return ternary(op, a.type, a, b.like(a), {}); }

Lanes fma(Lanes a, LanesOrNumber b, LanesOrNumber c) {
  const Lanes factor = b.like(a);
  return ternary(VectorOp::fma, a.type, a, factor, c.like(a));
}

Lanes fnma(Lanes a, LanesOrNumber b, LanesOrNumber c) {
  const Lanes factor = b.like(a);
  return ternary(VectorOp::fnma, a.type, a, factor, c.like(a));
}

Lanes convert(Lanes a, ScalarType type) {
  if (a.type == type) return a;
  return a.builder->add(
      {.op = VectorOp::convert, .type = type, .source = a.type, .operands = {a.id, kNoValue, kNoValue}});
}

Lanes equal(Lanes a, LanesOrNumber b) { return binary(VectorOp::eq, a, b).as_integer(); }

Lanes not_equal(Lanes a, LanesOrNumber b) {
  return isFloatingType(a.type) ? binary(VectorOp::ne, a, b).as_integer() : ~equal(a, b);
}

Lanes less(Lanes a, LanesOrNumber b) { return binary(VectorOp::lt, a, b).as_integer(); }

Lanes less_equal(Lanes a, LanesOrNumber b) {
  return isFloatingType(a.type) ? binary(VectorOp::le, a, b).as_integer() : ~less(b.like(a), a);
}

Lanes select(Lanes mask, Lanes if_set, LanesOrNumber if_clear) {
  const Lanes fitted = convert(mask, if_set.as_integer().type);
  const Lanes other = if_clear.like(if_set);
  if (is_zero(other)) return if_set & fitted;
  if (is_zero(if_set)) return and_not(other, fitted).as(if_set.type);
  return ternary(VectorOp::select, if_set.type, fitted, if_set, other);
}

Lanes call_where(Lanes mask, LaneFunction function, Lanes a, Lanes b, Lanes usual) {
  const Lanes called = a.builder->add({.op = VectorOp::call,
                                       .type = a.type,
                                       .operands = {a.id, b.id, mask.id},
                                       .bits = reinterpret_cast<uintptr_t>(function)});
  return select(mask, called, usual);
}

}  // namespace weft::jit
