// Finds the unbroadcast value of a node: it has the same rank, but extent 1 along each dim where the node is known to
// be constant. Predication needs this: the gradient of a sum is a broadcast, so it does not depend on the mask.
#pragma once

#include <optional>

#include "jit/simplify/rewriter.hpp"

namespace weft::jit {

// The operands of `node` are in `out`, and `unbroadcasts` are their unbroadcast values. Returns nothing if unknown.
std::optional<NodeId> find_unbroadcast(Rewriter& out, const GraphNode& node, const NodeIds& unbroadcasts);

}  // namespace weft::jit
