// Runs the kernel IR in plain C++: the oracle for generated code, and the back end of other processors.
#pragma once

#include <cstdint>

#include "jit/ir/loop.hpp"

namespace weft::jit {

// `arguments` has one entry for each port. Rows and columns are at least 1. Safe to call from many threads.
void interpret(const Loop& loop, const PortArgument* arguments, int64_t rows, int64_t columns);

}  // namespace weft::jit
