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
  std::span<const trace::GraphSymbol> symbols{};  // Of the graph that the call is in.
  // For the body of a loop. It is null while an op is decomposed as it is recorded, and loops are then unrolled.
  LoopCompiler compile_loop = nullptr;
};

struct Expanded {
  trace::Graph graph;  // It has no call or result. Each node's origin is set.
  bool prefers_channels_last = false;
};

Expanded expand_calls(const trace::Graph& graph, const Target& target, LoopCompiler compile_loop);

}  // namespace weft::jit
