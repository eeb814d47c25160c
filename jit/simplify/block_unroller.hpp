// Turns a region of a graph into a sequence of blocks, for blocking.cpp.
#pragma once

#include <map>
#include <set>

#include "jit/simplify/block_dims.hpp"
#include "jit/simplify/timeline.hpp"
#include "jit/target.hpp"

namespace weft::jit {

// Nodes that run together, a block at a time.
struct Region {
  std::map<NodeId, BlockDims> members{};  // Ids are in topological order.
  std::set<NodeId> exits{};               // The members that are needed whole.
  NodeId after = kNoNode;                 // The first block waits for this node.
};

// A block computes its part of such an operand for itself.
bool is_view_of_iota(const Graph& graph, NodeId id);

// Every dim that the region cuts divides into this many equal parts. A block is a whole number of them.
Size units_of(const Graph& graph, const Region& region);

// Adds a copy of the members for each block, and turns each exit into a cat or a total of its copies. The other members
// stay as they are. The nodes are then out of order.
void unroll_blocks(Graph& graph, const Region& region, int64_t blocks, const Target& target);

}  // namespace weft::jit
