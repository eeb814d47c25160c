#include "trace/scalar_op.hpp"

namespace weft::trace {

ScalarOpInfo info(ScalarOp op) {
  switch (op) {
    case ScalarOp::cast: return {.name = "cast", .arity = 1, .cost = 1};
    case ScalarOp::bitcast: return {.name = "bitcast", .arity = 1, .cost = 0};
    case ScalarOp::neg: return {.name = "neg", .arity = 1, .cost = 1};
    case ScalarOp::abs: return {.name = "abs", .arity = 1, .cost = 1};
    case ScalarOp::add: return {.name = "add", .arity = 2, .cost = 1};
    case ScalarOp::sub: return {.name = "sub", .arity = 2, .cost = 1};
    case ScalarOp::mul: return {.name = "mul", .arity = 2, .cost = 1};
    case ScalarOp::div: return {.name = "div", .arity = 2, .cost = 6};
    case ScalarOp::rem: return {.name = "rem", .arity = 2, .cost = 60};
    case ScalarOp::min: return {.name = "min", .arity = 2, .cost = 2};
    case ScalarOp::max: return {.name = "max", .arity = 2, .cost = 2};
    case ScalarOp::eq: return {.name = "eq", .arity = 2, .cost = 1};
    case ScalarOp::ne: return {.name = "ne", .arity = 2, .cost = 1};
    case ScalarOp::lt: return {.name = "lt", .arity = 2, .cost = 1};
    case ScalarOp::le: return {.name = "le", .arity = 2, .cost = 1};
    case ScalarOp::select: return {.name = "select", .arity = 3, .cost = 1};
    case ScalarOp::bit_and: return {.name = "bit_and", .arity = 2, .cost = 1};
    case ScalarOp::bit_or: return {.name = "bit_or", .arity = 2, .cost = 1};
    case ScalarOp::bit_xor: return {.name = "bit_xor", .arity = 2, .cost = 1};
    case ScalarOp::bit_not: return {.name = "bit_not", .arity = 1, .cost = 1};
    case ScalarOp::floor: return {.name = "floor", .arity = 1, .cost = 1};
    case ScalarOp::ceil: return {.name = "ceil", .arity = 1, .cost = 1};
    case ScalarOp::trunc: return {.name = "trunc", .arity = 1, .cost = 1};
    case ScalarOp::round: return {.name = "round", .arity = 1, .cost = 1};
    case ScalarOp::sqrt: return {.name = "sqrt", .arity = 1, .cost = 8};
    case ScalarOp::exp: return {.name = "exp", .arity = 1, .cost = 14};
    case ScalarOp::expm1: return {.name = "expm1", .arity = 1, .cost = 20};
    case ScalarOp::log: return {.name = "log", .arity = 1, .cost = 24};
    case ScalarOp::log1p: return {.name = "log1p", .arity = 1, .cost = 30};
    case ScalarOp::tanh: return {.name = "tanh", .arity = 1, .cost = 24};
    case ScalarOp::sigmoid: return {.name = "sigmoid", .arity = 1, .cost = 22};
    case ScalarOp::sin: return {.name = "sin", .arity = 1, .cost = 30};
    case ScalarOp::cos: return {.name = "cos", .arity = 1, .cost = 30};
    case ScalarOp::erf: return {.name = "erf", .arity = 1, .cost = 30};
    case ScalarOp::atan2: return {.name = "atan2", .arity = 2, .cost = 40};
    case ScalarOp::pow: return {.name = "pow", .arity = 2, .cost = 80};
    case ScalarOp::random_bits: return {.name = "random_bits", .arity = 3, .cost = 24};
  }
  return {};
}

}  // namespace weft::trace
