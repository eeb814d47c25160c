// Rewrites a loop's body in the types and ops that a vector unit has.
#pragma once

#include <vector>

#include "jit/ir/loop.hpp"
#include "jit/ir/vector_code.hpp"

namespace weft::jit {

// That of a load from the port.
LoopPhase phase_of(const Port& port);

// The result has no repeated or unused instruction, and keeps the order of the loop's reads and writes.
std::vector<VectorInstruction> legalize(const Loop& loop, const VectorTarget& target);

}  // namespace weft::jit
