// Finds the work that must run by blocks, if a matmul's result is never to be whole in memory.
#pragma once

#include <vector>

#include "jit/simplify/block_unroller.hpp"
#include "jit/tuning/schedule.hpp"

namespace weft::jit {

// Whether a node is about as large as a value of this many elements, and so must be blocked with it.
inline bool is_large_beside(const GraphNode& node, int64_t elements) { return numel_hint(node.shape) > elements / 8; }

// The regions that compute the rows of `matmul` and all that reads them, in the order that they run in. Most often
// there is one. If some reader needs a total over every row first, as the gradient of a perplexity does, it goes in a
// later round, which computes its large operands again. There are none if the result is better stored.
std::vector<Region> rounds_of_blocks(const Graph& graph, NodeId matmul, const MemoryTuning& tuning);

}  // namespace weft::jit
