// Rewrites of matrix products that only one node uses.
#pragma once

#include "jit/options.hpp"
#include "jit/size_facts.hpp"
#include "trace/graph.hpp"

namespace weft::jit {

// The transpose of a product becomes the product of the transposes, so its result is written where it is wanted.
// A sum of products with short inner dims becomes one product of cats: a weight that is used at every time step
// gets its gradient from a single product, and no step's share is ever stored. Likewise, a table that is looked up
// many times gets its gradient from a single scatter.
// On the CPU, a small weight's gradient becomes a sum of products, one for each group of the batch's rows. Each thread
// then multiplies the rows that it has just computed, which never leave its cache.
trace::Graph merge_matmuls(trace::Graph graph, const SizeFacts& facts, const Options& options);

}  // namespace weft::jit
