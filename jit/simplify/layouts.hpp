// Chooses the order in which the dims of a convolutional network's values lie in memory.
#pragma once

#include "jit/size_facts.hpp"
#include "trace/graph.hpp"

namespace weft::jit {

// A convolution works with its channels last, and ends with a permute to the user's order. This moves each permute that
// changes the last dim past the ops that follow it, until it meets the next convolution's and cancels. So what is
// stored in between has its channels last too. A graph with no windows is left alone.
trace::Graph carry_layouts(const trace::Graph& graph, const SizeFacts& facts);

}  // namespace weft::jit
