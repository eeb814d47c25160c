// A loop that mixes widths gives each 8- or 16-bit element a 32-bit lane. If all of its arrays have one such width, it
// can keep them packed instead, four or two to a lane, unless it divides, reduces or computes on floats.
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
