// Computes on selected rows where they lie, under their mask, so that they need not be compacted or counted first.
#pragma once

#include <cstdint>

#include "jit/size_facts.hpp"
#include "trace/graph.hpp"

namespace weft::jit {

// A value that comes from exact compactions by one mask, through pointwise ops, views, cats and reductions within
// rows, has a wide form: the same work on every row, selected or not. A reduction over the rows becomes one of
// select(mask, wide, identity), and an exact spread becomes select(mask, wide, 0). So whatever an unselected row
// comes to, NaN included, is dropped. A compaction stays only where something else needs it.
//
// `graph` is simplified: equal masks are one node, and a cat of selections has been cut into them.
trace::Graph predicate_selections(trace::Graph graph, int64_t cut_budget, const SizeFacts& facts);

}  // namespace weft::jit
