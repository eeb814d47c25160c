// Turns a simplified graph into terms.
#pragma once

#include "jit/options.hpp"
#include "jit/schedule/terms.hpp"
#include "trace/graph.hpp"

namespace weft::jit {

Program lower(const trace::Graph& graph, const SizeFacts& facts, const Options& options);

}  // namespace weft::jit
