// The compiler's first pass. It replaces each call with the kernel that the target has for it, or else with the op's
// decomposition, which then fuses like anything else.
#pragma once

#include <span>

#include "jit/backend.hpp"
#include "jit/target.hpp"
#include "trace/graph.hpp"

namespace weft::jit {

struct ExpansionContext {
  const Target& target;
  std::span<const trace::GraphSymbol> symbols{};  // Those of the graph that contains the call.
  // Compiles a for loop's body. It is null when an op is decomposed as it is recorded, and loops are then unrolled.
  LoopCompiler compile_loop = nullptr;
};

struct Expanded {
  trace::Graph graph;  // It has no `call` or `result` node, and every node has its origin set.
  bool prefers_channels_last = false;
};

Expanded expand_calls(const trace::Graph& graph, const Target& target, LoopCompiler compile_loop);

}  // namespace weft::jit
