#include "jit/ir/loop.hpp"

#include <charconv>
#include <string_view>

#include "kernels/element.hpp"

namespace weft::jit {
namespace {

std::string_view step_name(Step step) {
  switch (step) {
    case Step::none: return "none";
    case Step::unit: return "unit";
    case Step::strided: break;
  }
  return "strided";
}

std::string_view opcode_name(Opcode opcode) {
  switch (opcode) {
    case Opcode::constant: return "constant";
    case Opcode::load: return "load";
    case Opcode::index: return "index";
    case Opcode::gather: return "gather";
    case Opcode::compute: return "";
    case Opcode::store: return "store";
    case Opcode::reduce: return "reduce_";
    case Opcode::accumulate: break;
  }
  return "accumulate_";
}

// The shortest text that reads back as the same value.
template <class T>
std::string number_text(ScalarType dtype, uint64_t bits) {
  std::array<char, 32> text{};
  const auto value = kernels::read_element<T>(dtype, &bits);
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

std::string constant_text(ScalarType dtype, uint64_t bits) {
  if (dtype == kFloat64) return number_text<double>(dtype, bits);
  return isFloatingType(dtype) ? number_text<float>(dtype, bits) : number_text<int64_t>(dtype, bits);
}

std::string instruction_text(const Instruction& instruction, size_t position) {
  const Opcode opcode = instruction.opcode;
  const bool combines = opcode == Opcode::reduce || opcode == Opcode::accumulate;
  std::string text;
  if (!combines && opcode != Opcode::store) text.append("%").append(std::to_string(position)).append(" = ");
  text.append(opcode_name(opcode));
  if (combines || opcode == Opcode::compute) text.append(trace::info(instruction.op).name);
  text.append(".").append(dtype_name(instruction.dtype));

  std::string_view separator = " ";
  const auto append_field = [&](std::string_view prefix, const std::string& field) {
    text.append(separator).append(prefix).append(field);
    separator = ", ";
  };
  if (opcode == Opcode::constant) append_field("", constant_text(instruction.dtype, instruction.bits));
  if (instruction.port >= 0) append_field("p", std::to_string(instruction.port));
  for (const int32_t operand : instruction.operands) {
    if (operand >= 0) append_field("%", std::to_string(operand));
  }
  return text;
}

}  // namespace

size_t hash_value(const Loop& loop) {
  uint64_t hash = loop.body.size();
  const auto mix = [&hash](auto field) {
    hash = (hash ^ static_cast<uint64_t>(field)) * 0x9e3779b97f4a7c15U;
    hash ^= hash >> 32;
  };
  mix(loop.fixed_columns);
  for (const Port& port : loop.ports) {
    mix(port.dtype);
    mix(port.column_step);
    mix(port.moves_with_row);
    mix(port.is_streamed);
    mix(port.is_reversed);
    mix(port.field.record);
    mix(port.field.record_size);
    mix(port.field.index);
  }
  for (const Instruction& instruction : loop.body) {
    mix(instruction.opcode);
    mix(instruction.op);
    mix(instruction.dtype);
    mix(instruction.port);
    for (const int32_t operand : instruction.operands) mix(operand);
    mix(instruction.bits);
  }
  return hash;
}

std::string to_text(const Loop& loop) {
  std::string text;
  if (loop.fixed_columns > 0) text.append("columns ").append(std::to_string(loop.fixed_columns)).append("\n");
  for (size_t i = 0; i < loop.ports.size(); ++i) {
    const Port& port = loop.ports[i];
    text.append("p").append(std::to_string(i)).append(": ").append(dtype_name(port.dtype));
    text.append(", row step ").append(step_name(port.moves_with_row ? Step::strided : Step::none));
    text.append(", column step ").append(step_name(port.column_step));
    if (port.is_streamed) text.append(", streamed");
    if (port.is_reversed) text.append(", reversed");
    if (port.field.exists()) {
      text.append(", field ").append(std::to_string(port.field.index));
      text.append(" of ").append(std::to_string(port.field.record_size));
      text.append(" from p").append(std::to_string(port.field.record));
    }
    text.append("\n");
  }
  for (size_t i = 0; i < loop.body.size(); ++i) text.append(instruction_text(loop.body[i], i)).append("\n");
  return text;
}

}  // namespace weft::jit
