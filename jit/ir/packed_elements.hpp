// SIMD within a register: a loop over 8- or 16-bit elements normally gives each a 32-bit lane. If it only copies, adds,
// subtracts and works on bits, it can instead keep them packed, four or two to a lane.
#pragma once

#include <vector>

#include "jit/ir/loop.hpp"
#include "jit/ir/vector_code.hpp"

namespace weft::jit {

bool can_pack_elements(const Loop& loop);

// These need a loop that can_pack_elements().
int64_t elements_per_lane(const Loop& loop);
// The same ports, but a column of each is a lane's worth of elements.
Loop with_packed_ports(const Loop& loop);
// As legalize(), for those ports.
std::vector<VectorInstruction> legalize_packed(const Loop& loop, const VectorTarget& target);

}  // namespace weft::jit
