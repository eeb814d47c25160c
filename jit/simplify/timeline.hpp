// An estimate of when each node runs, for the passes that recompute values.
#pragma once

#include <vector>

#include "jit/simplify/rewriter.hpp"

namespace weft::jit {

constexpr NodeId kNoNode = -1;

// A point in the plan. Its level counts the costly nodes on the longest path to it, and `after` is the last of those.
struct Moment {
  int32_t level = 0;
  NodeId after = kNoNode;
};

// A costly node runs as early as it can, and a cheap one when its first user does.
class Timeline {
 public:
  // A value is kept "for long" if it must wait for more levels than this. The reductions of a softmax or a norm add one
  // each, a matmul two, and a total more than this.
  static constexpr int32_t kShortWait = 3;

  explicit Timeline(const Graph& graph);

  const Moment& operator[](NodeId id) const { return moments_[id]; }

  // The node itself, or the one that it is a view of. A barrier counts as no view here.
  NodeId owner(NodeId id) const { return owners_[id]; }

 private:
  std::vector<Moment> moments_;
  std::vector<NodeId> owners_;
};

// How many of a node's operands, from the first, it reads. A barrier only waits for the others.
inline size_t value_operands(const GraphNode& node) {
  return node.op.primitive == Primitive::barrier ? 1 : node.operands.size();
}

// Adds a barrier through which a copy reads `source`, since the scheduler would otherwise run the copy as early as the
// original. Returns `source` itself if that is no array.
NodeId delayed(Graph& graph, NodeId source, const Moment& moment);

}  // namespace weft::jit
