// The kernel IR's types, constants and ops, as CUDA text.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "jit/ir/loop.hpp"

namespace weft::jit::cuda {

std::string_view type_name(ScalarType dtype);

// An expression of that type, whose bits are exactly these.
std::string literal(ScalarType dtype, uint64_t bits);

// "Add", for a reduction's op.
std::string_view functor_name(ScalarOp op);

// `dtype` is the result's, and `operands` are names.
std::string expression(ScalarOp op, ScalarType dtype, std::span<const std::string> operands);

}  // namespace weft::jit::cuda
