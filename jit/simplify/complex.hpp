// Rewrites each complex node as a real one with a last dim of 2, so that nothing later in the compiler sees a complex
// number. The bytes of inputs and outputs are the same either way.
#pragma once

#include <optional>
#include <vector>

#include "trace/graph.hpp"

namespace weft::jit {

struct RealGraph {
  trace::Graph graph;
  std::vector<trace::NodeId> origins;  // For each node, the one in the trace that it was made for.
};

// Nothing, if the trace has no complex node.
std::optional<RealGraph> without_complex(const trace::Graph& trace);

}  // namespace weft::jit
