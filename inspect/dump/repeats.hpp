// Finds the blocks that a trace repeats, in a row or side by side: time steps, layers, experts, parameters' updates.
#pragma once

#include <cstdint>
#include <vector>

#include "inspect/dump/report.hpp"

namespace weft::inspection {

// Corresponding nodes in different copies of a block, in order. They have the same op, dtype and phase. Either one
// launch computes them all, or the launches themselves repeat.
using Twins = std::vector<int32_t>;

// A picture may draw one node for each part. The first and last copies often lack a few parts.
struct Repeat {
  int32_t copies = 0;
  std::vector<Twins> parts;
};

// No node is in two parts. It looks only at edges, since a trace's order is not the program's, and it takes about
// linear time.
std::vector<Repeat> find_repeats(const Trace& trace);

}  // namespace weft::inspection
