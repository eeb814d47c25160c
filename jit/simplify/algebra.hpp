// Constant folding and algebraic identities. Each rule gives the same value for every input, NaN, infinity and the sign
// of zero included. So x * 1 is x, but for floats x * 0, x + 0 and x - x stay as they are.
#pragma once

#include <optional>

#include "jit/simplify/rewriter.hpp"

namespace weft::jit {

// A simpler node for this pointwise one, if there is any. It may need broadcasting to the node's shape.
std::optional<NodeId> simplify_algebra(Rewriter& out, const GraphNode& node);

}  // namespace weft::jit
