// Rewrites a graph of primitives into one that is cheaper to run, and has fewer kinds of node.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "jit/expand.hpp"
#include "trace/graph.hpp"

namespace weft::jit {

// A plan may assume the value of a piece's or slice's start, to route it through a cat or to know that regions are
// disjoint. Each assumption is a guard, checked on every use of the plan. A start that has been seen to vary is not
// assumed.
struct Guard {
  int32_t scalar = 0;
  uint64_t bits = 0;

  bool holds(std::span<const uint64_t> scalars) const { return scalars[scalar] == bits; }
};

struct Arguments {
  std::span<const uint64_t> scalars;
  const std::vector<bool>& varies;  // By scalar.
};

struct Simplified {
  // It has no `regions` or `overwrite` node, and a `slice` only where the start is a `scalar`.
  trace::Graph graph;
  std::vector<Guard> guards;
};

Simplified simplify(Expanded expanded, const Arguments& arguments, const Target& target);

}  // namespace weft::jit
