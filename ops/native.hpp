// Declares each op's one definition, as ATen's at::native does. forms.cpp makes the public forms from these.
// A definition calls another op as a method or as `weft::name`, since a bare name would find both.
#pragma once

#include "weft/ops/functions.hpp"

namespace weft::native {

#define WEFT_OP(Result, name, forms, ...) Result name(WEFT_DEFINED(__VA_ARGS__));
#include "weft/ops/schema.hpp"

}  // namespace weft::native
