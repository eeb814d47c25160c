// Turns a simplified graph into terms.
#pragma once

#include "jit/schedule/terms.hpp"
#include "jit/target.hpp"
#include "trace/graph.hpp"

namespace weft::jit {

Program lower(const trace::Graph& graph, const SizeFacts& facts, const Target& target);

}  // namespace weft::jit
