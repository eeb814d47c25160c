// Converts nodes recorded on placeholders, such as an op's decomposition, into a Graph.
#pragma once

#include <span>

#include "trace/graph.hpp"

namespace weft::trace {

// A value with no data, that stands for an operand while a decomposition or a loop's body is recorded.
Value placeholder(const ValueType& type);

// The graph's first nodes are its inputs, one for each placeholder. It has no arguments, so scalars become constants.
// Its sizes may mention the symbols of the graph that is being compiled, which the caller adds if it needs them.
Graph flatten(std::span<const Value> placeholders, std::span<const Value> outputs);

}  // namespace weft::trace
