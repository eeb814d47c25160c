// A scatter of few rows into many, such as an embedding table's gradient, is nearly all zeros. As a gather it fuses
// with its readers, so an optimizer reads the few rows and a map of where they are, and the zeros are never stored.
#pragma once

#include "jit/simplify/rewriter.hpp"

namespace weft::jit {

// `scatter` is a scatter_add whose operands are in `out`. Returns nothing unless it is such a scatter.
std::optional<NodeId> as_gather_if_sparse(Rewriter& out, const GraphNode& scatter, bool at_any_size);

}  // namespace weft::jit
