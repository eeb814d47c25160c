// A node's core is the value that it repeats: of the same rank, but 1 along each dim where the node is known not to
// change. The gradient of a sum is all repetition, so it is the same whichever rows were summed.
#pragma once

#include <optional>

#include "jit/simplify/rewriter.hpp"

namespace weft::jit {

// `node` has its operands in `out`, and `unbroadcasts` are theirs. Nothing, if no repetition is known.
std::optional<NodeId> find_unbroadcast(Rewriter& out, const GraphNode& node, const NodeIds& unbroadcasts);

}  // namespace weft::jit
