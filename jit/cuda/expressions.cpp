#include "jit/cuda/expressions.hpp"

#include <charconv>

#include "kernels/element.hpp"
#include "weft/error.hpp"

namespace weft::jit::cuda {
namespace {

// The shortest text that reads back as the same value.
template <class T>
std::string float_literal(ScalarType dtype, uint64_t bits, std::string_view suffix) {
  const auto value = kernels::read_element<T>(dtype, &bits);
  if (!std::isnormal(value) && value != 0)
    return str("from_word<", type_name(dtype), ">(0x", std::hex, bits, "ULL) /* ", value, " */");
  std::array<char, 32> digits{};
  std::string text(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return text.append(suffix);
}

std::string call(std::string_view function, std::span<const std::string> operands) {
  std::string text = str(function, '(');
  for (const std::string& operand : operands) text.append(&operand == operands.data() ? "" : ", ").append(operand);
  return text + ')';
}

}  // namespace

std::string_view type_name(ScalarType dtype) {
  switch (dtype) {
    case kBool: return "bool";
    case kUInt8: return "u8";
    case kInt8: return "i8";
    case kInt16: return "i16";
    case kInt32: return "i32";
    case kInt64: return "i64";
    case kFloat16: return "f16";
    case kBFloat16: return "bf16";
    case kFloat32: return "float";
    case kFloat64: return "double";
    case kUInt16:
    case kUInt32:
    case kUInt64:
    case kComplexFloat:
    case kComplexDouble: break;
  }
  fail("CUDA: a kernel cannot hold a ", dtype_name(dtype));
}

std::string literal(ScalarType dtype, uint64_t bits) {
  if (dtype == kFloat32) return float_literal<float>(dtype, bits, "F");
  if (dtype == kFloat64) return float_literal<double>(dtype, bits, "");
  if (isFloatingType(dtype)) return str(type_name(dtype), '{', bits & UINT16_MAX, '}');
  const auto value = kernels::read_element<int64_t>(dtype, &bits);
  if (dtype == kBool) return value != 0 ? "true" : "false";
  if (value == INT64_MIN) return "static_cast<i64>(1ULL << 63)";
  return dtype == kInt64 ? str(value, "LL") : str(type_name(dtype), '(', value, ')');
}

std::string_view functor_name(ScalarOp op) {
  switch (op) {
    case ScalarOp::add: return "Add";
    case ScalarOp::mul: return "Mul";
    case ScalarOp::min: return "Min";
    case ScalarOp::max: return "Max";
    default: fail("CUDA: ", info(op).name, " is no reduction");
  }
}

std::string expression(ScalarOp op, ScalarType dtype, std::span<const std::string> operands) {
  const bool is_float = isFloatingType(dtype);
  const auto infix = [&](std::string_view sign) { return str(operands[0], ' ', sign, ' ', operands[1]); };
  const auto math = [&](std::string_view name) { return call(str(name, dtype == kFloat32 ? "f" : ""), operands); };
  const auto functor = [&] { return call(str(functor_name(op), "()"), operands); };
  const auto conversion = [&](std::string_view name) { return call(str(name, '<', type_name(dtype), '>'), operands); };
  switch (op) {
    case ScalarOp::cast: return conversion("cast");
    // Any byte but zero is true.
    case ScalarOp::bitcast: return conversion(dtype == kBool ? "cast" : "bit_cast");
    case ScalarOp::neg: return is_float ? "-" + operands[0] : call("negate", operands);
    case ScalarOp::abs: return is_float ? math("fabs") : call("magnitude", operands);
    case ScalarOp::add: return is_float ? infix("+") : functor();
    case ScalarOp::sub: return is_float ? infix("-") : call("subtract", operands);
    case ScalarOp::mul: return is_float ? infix("*") : functor();
    case ScalarOp::div: return is_float ? infix("/") : call("quotient", operands);
    case ScalarOp::rem: return is_float ? math("fmod") : call("left_over", operands);
    case ScalarOp::min:
    case ScalarOp::max: return functor();
    case ScalarOp::eq: return infix("==");
    case ScalarOp::ne: return infix("!=");
    case ScalarOp::lt: return infix("<");
    case ScalarOp::le: return infix("<=");
    case ScalarOp::select: return str(operands[0], " ? ", operands[1], " : ", operands[2]);
    case ScalarOp::bit_and: return infix("&");
    case ScalarOp::bit_or: return infix("|");
    case ScalarOp::bit_xor: return infix("^");
    case ScalarOp::bit_not: return (dtype == kBool ? "!" : "~") + operands[0];
    case ScalarOp::round: return math("rint");
    case ScalarOp::floor:
    case ScalarOp::ceil:
    case ScalarOp::trunc:
    case ScalarOp::sqrt:
    case ScalarOp::exp:
    case ScalarOp::expm1:
    case ScalarOp::log:
    case ScalarOp::log1p:
    case ScalarOp::tanh:
    case ScalarOp::sigmoid:
    case ScalarOp::sin:
    case ScalarOp::cos:
    case ScalarOp::erf:
    case ScalarOp::atan2:
    case ScalarOp::pow: return math(info(op).name);
    case ScalarOp::random_bits: break;
  }
  return call("random_bits", operands);
}

}  // namespace weft::jit::cuda
