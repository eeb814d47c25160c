// Builds vector code from ordinary C++ expressions, with common subexpression elimination.
#pragma once

#include <cstdint>
#include <vector>

#include "jit/ir/vector_code.hpp"

namespace weft::jit {

class VectorBuilder;

// A value under construction, and the type that ops will read it as.
struct Lanes {
  VectorBuilder* builder = nullptr;
  int32_t id = kNoValue;
  ScalarType type = kInt32;

  int width() const { return static_cast<int>(elementSize(type)); }
  Lanes as(ScalarType other) const { return {.builder = builder, .id = id, .type = other}; }
  Lanes as_integer() const { return as(width() == 4 ? kInt32 : kInt64); }

  // Constants of this type.
  Lanes number(double value) const;
  Lanes pattern(uint64_t bits) const;
};

class VectorBuilder {
 public:
  VectorBuilder(const VectorTarget& target, size_t expected_size);

  const VectorTarget& target() const { return target_; }
  const VectorInstruction& operator[](Lanes value) const { return code_[value.id]; }

  // The instruction's phase is raised to cover those of its operands.
  Lanes add(VectorInstruction instruction);
  Lanes constant(ScalarType type, uint64_t bits);

  // Eliminates dead code: returns only the instructions that a write to memory depends on, in order.
  std::vector<VectorInstruction> finish() &&;

 private:
  int32_t& table_entry(const VectorInstruction& instruction);

  VectorTarget target_;
  std::vector<VectorInstruction> code_;
  std::vector<int32_t> table_;  // Open addressing over code_. Its size is a power of two.
};

// An operand that may be written as a number, which then takes the type of the op.
class LanesOrNumber {
 public:
  LanesOrNumber(Lanes value) : value_(value) {}
  LanesOrNumber(double number) : number_(number) {}

  Lanes like(Lanes other) const { return value_.id == kNoValue ? other.number(number_) : value_; }

 private:
  Lanes value_;
  double number_ = 0;
};

// The result has the type of `a`.
Lanes unary(VectorOp op, Lanes a, uint64_t bits = 0);
Lanes binary(VectorOp op, Lanes a, LanesOrNumber b);

inline Lanes operator+(Lanes a, LanesOrNumber b) { return binary(VectorOp::add, a, b); }
inline Lanes operator-(Lanes a, LanesOrNumber b) { return binary(VectorOp::sub, a, b); }
inline Lanes operator*(Lanes a, LanesOrNumber b) { return binary(VectorOp::mul, a, b); }
inline Lanes operator/(Lanes a, LanesOrNumber b) { return binary(VectorOp::div, a, b); }
inline Lanes operator&(Lanes a, Lanes b) { return binary(VectorOp::bit_and, a, b); }
inline Lanes operator|(Lanes a, Lanes b) { return binary(VectorOp::bit_or, a, b); }
inline Lanes operator^(Lanes a, Lanes b) { return binary(VectorOp::bit_xor, a, b); }
inline Lanes operator~(Lanes a) { return a ^ a.pattern(~uint64_t{0}); }
inline Lanes operator<<(Lanes a, int count) { return unary(VectorOp::shift_left, a, count); }
inline Lanes operator>>(Lanes a, int count) { return unary(VectorOp::shift_right, a, count); }
inline Lanes and_not(Lanes a, Lanes b) { return binary(VectorOp::and_not, a, b); }

// Both keep a NaN in `a`.
inline Lanes at_most(Lanes a, LanesOrNumber limit) { return binary(VectorOp::min, a, limit); }
inline Lanes at_least(Lanes a, LanesOrNumber limit) { return binary(VectorOp::max, a, limit); }

inline Lanes round(Lanes a, Rounding mode) { return unary(VectorOp::round, a, static_cast<uint64_t>(mode)); }
inline Lanes sign_bit(Lanes a) { return a & a.number(-0.0); }
inline Lanes magnitude(Lanes a) { return a & a.pattern(~uint64_t{0} >> (65 - 8 * a.width())); }

Lanes fma(Lanes a, LanesOrNumber b, LanesOrNumber c);
Lanes fnma(Lanes a, LanesOrNumber b, LanesOrNumber c);
Lanes convert(Lanes a, ScalarType type);

// These give masks as wide as their operands.
Lanes equal(Lanes a, LanesOrNumber b);
Lanes not_equal(Lanes a, LanesOrNumber b);
Lanes less(Lanes a, LanesOrNumber b);
Lanes less_equal(Lanes a, LanesOrNumber b);

// The mask may have either width.
Lanes select(Lanes mask, Lanes if_set, LanesOrNumber if_clear);

// Gives the function's result in the lanes of `mask`, and `usual` in the others.
Lanes call_where(Lanes mask, LaneFunction function, Lanes a, Lanes b, Lanes usual);

}  // namespace weft::jit
