// Writes loops for tests, one call an instruction.
#pragma once

#include <cstdint>

#include "jit/ir/loop.hpp"
#include "kernels/element.hpp"

namespace weft::jit {

// How a port moves.
struct Motion {
  Step step = Step::unit;
  bool with_row = true;
  Field field{};
};

inline constexpr Motion kScalar{.step = Step::none, .with_row = false};
inline constexpr Motion kPerRow{.step = Step::none};
inline constexpr Motion kPerColumn{.with_row = false};
inline constexpr Motion kStrided{.step = Step::strided};

// Each call returns the position of its instruction. Ports are numbered in the order of the calls that make them.
class LoopWriter {
 public:
  const Loop& loop() const { return loop_; }
  ScalarType dtype(int32_t value) const { return loop_.body[value].dtype; }

  template <class T>
  int32_t constant(ScalarType dtype, T value) {
    return add({.dtype = dtype, .bits = kernels::element_bits(dtype, value)});
  }

  int32_t load(ScalarType dtype, Motion motion = {}) {
    return add({.opcode = Opcode::load, .dtype = dtype, .port = port(dtype, motion)});
  }

  int32_t index(ScalarType dtype, Motion motion = {}) {
    return add({.opcode = Opcode::index, .dtype = dtype, .port = port(dtype, motion)});
  }

  int32_t gather(ScalarType dtype, int32_t offset, Motion motion) {
    return add({.opcode = Opcode::gather, .dtype = dtype, .port = port(dtype, motion), .operands = {offset, -1, -1}});
  }

  int32_t compute(ScalarOp op, int32_t a, int32_t b = -1, int32_t c = -1) {
    const ScalarType result = trace::is_comparison(op) ? kBool : dtype(op == ScalarOp::select ? b : a);
    return add({.opcode = Opcode::compute, .op = op, .dtype = result, .operands = {a, b, c}});
  }

  int32_t cast(int32_t value, ScalarType to, ScalarOp op = ScalarOp::cast) {
    return add({.opcode = Opcode::compute, .op = op, .dtype = to, .operands = {value, -1, -1}});
  }

  void store(int32_t value, Motion motion = {}) {
    write(Opcode::store, ScalarOp::add, value, port(dtype(value), motion));
  }

  void reduce(ScalarOp op, int32_t value, ScalarType stored) {
    write(Opcode::reduce, op, value, port(stored, kPerRow));
  }

  void accumulate(ScalarOp op, int32_t value, Motion motion) {
    write(Opcode::accumulate, op, value, port(dtype(value), motion));
  }

 private:
  int32_t port(ScalarType dtype, Motion motion) {
    loop_.ports.push_back(
        {.dtype = dtype, .column_step = motion.step, .moves_with_row = motion.with_row, .field = motion.field});
    return static_cast<int32_t>(loop_.ports.size()) - 1;
  }

  int32_t add(const Instruction& instruction) {
    loop_.body.push_back(instruction);
    return static_cast<int32_t>(loop_.body.size()) - 1;
  }

  void write(Opcode opcode, ScalarOp op, int32_t value, int32_t port) {
    add({.opcode = opcode, .op = op, .dtype = dtype(value), .port = port, .operands = {value, -1, -1}});
  }

  Loop loop_;
};

// A port on an array, with strides in elements.
template <class T>
PortArgument port_on(const T* data, int64_t row_stride, int64_t column_stride = 1) {
  constexpr auto kSize = static_cast<int64_t>(sizeof(T));
  return {.start = reinterpret_cast<int64_t>(data),
          .row_stride = row_stride * kSize,
          .column_stride = column_stride * kSize};
}

}  // namespace weft::jit
