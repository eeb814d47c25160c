// Declares each op's one definition, as ATen's at::native does. forms.cpp makes the public forms from these.
// A definition calls another op as a method or as `weft::name`, since a bare name would find both.
#pragma once

#include "runtime/tensor/arguments.hpp"
#include "runtime/tensor/tensor_impl.hpp"
#include "weft/ops/functions.hpp"

namespace weft {

// The names that most definitions use.
using runtime::argument;
using runtime::DimSet;
using runtime::Ints;
using runtime::read;
using runtime::ScalarOp;
using runtime::Shape;
using runtime::shape_of;
using runtime::ShapeRef;
using runtime::Size;
using runtime::Variable;
using runtime::wrap;

namespace native {

#define WEFT_OP(Result, name, forms, ...) Result name(WEFT_DEFINED(__VA_ARGS__));
#include "weft/ops/schema.hpp"

}  // namespace native
}  // namespace weft
