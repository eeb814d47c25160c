// Builds a graph through smart constructors, which simplify as they go and hash-cons equal nodes.
//
// A cat is treated as a piecewise value. Its pointwise consumers, reductions and splits are "cut" at its boundaries:
// exp(cat(a, b)) becomes cat(exp(a), exp(b)). So a cat stays in the graph only where something needs it whole.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "jit/id_table.hpp"
#include "jit/simplify/boundaries.hpp"
#include "jit/size_facts.hpp"
#include "jit/stable_vector.hpp"
#include "trace/graph.hpp"
#include "trace/range.hpp"

namespace weft::jit {

using trace::Graph;
using trace::GraphNode;
using trace::NodeId;
using trace::NodeIds;
using trace::Primitive;
using trace::Range;
using trace::rank;
using trace::ScalarOp;
using trace::Shape;
using trace::ShapeRef;
using trace::Size;

// Whether it is sure to have no elements. A shape with a symbolic extent may still turn out to have none.
inline bool is_empty(ShapeRef shape) {
  return std::ranges::any_of(shape, [](const Size& extent) { return extent == 0; });
}

inline bool is_op(const GraphNode& node, ScalarOp op) {
  return node.op.primitive == Primitive::pointwise && node.op.scalar_op == op;
}

inline int64_t numel_hint(ShapeRef shape) { return size_hint(trace::numel(shape)); }

class Rewriter {
 public:
  // Cutting may make about `cut_budget` extra nodes, which keeps planning linear. With 0, nothing is cut.
  Rewriter(size_t expected_nodes, int64_t cut_budget, const SizeFacts& facts)
      : facts_(facts), cut_budget_(cut_budget), by_hash_(expected_nodes) {}

  // References stay valid while nodes are added.
  const GraphNode& operator[](NodeId id) const { return nodes_[id]; }

  const SizeFacts& facts() const { return facts_; }

  // Whether it is an input, a number or an iota, or a view of one: something that takes no work to read.
  bool is_view_of_leaf(NodeId id) const;

  // Makes pointwise() apply the rules of algebra.hpp from now on.
  void apply_algebra() { applies_algebra_ = true; }

  // The origin of the nodes that are made from now on.
  void set_origin(NodeId origin) { origin_ = origin; }

  // Adds any node, through the constructor for its primitive. If the node has an origin, this calls set_origin().
  NodeId make(GraphNode node);

  NodeId filled(ScalarType dtype, ShapeRef shape, uint64_t bits);
  // An int64 of rank 0.
  NodeId number(const Size& value);
  NodeId cast(NodeId source, ScalarType dtype);
  NodeId pointwise(ScalarOp op, ScalarType dtype, const NodeIds& operands);
  NodeId reshape(NodeId source, ShapeRef shape);
  // Adds leading dims of 1.
  NodeId with_rank(NodeId source, int rank);
  NodeId permute(NodeId source, IntArrayRef order);
  NodeId expand(NodeId source, ShapeRef shape);
  NodeId piece(NodeId source, Range range);
  NodeId cat(const NodeIds& pieces, int dim);
  // The result keeps the reduced dims.
  NodeId reduce(ScalarOp op, NodeId source, trace::DimSet dims);

  // Combines the operands pairwise, which keeps a long sum accurate.
  NodeId combine(ScalarOp op, NodeIds operands);

  // Returns `interface` with the nodes that it needs. Its outputs and symbol sources are ids from this Rewriter.
  trace::Graph finish(const trace::Graph& interface) const;

 private:
  // The piecewise form of a cat, or of a view of one.
  struct Cut {
    int dim = 0;
    NodeIds pieces;
    Boundaries boundaries;
    int64_t cells = 0;  // The number of leaf pieces, through nested cats.
    int depth = 0;
  };

  // The node's id, and whether it is new.
  std::pair<NodeId, bool> intern(GraphNode node);
  const Cut* cut_of(NodeId id) const { return cuts_[id].get(); }
  void set_cut(NodeId id, int dim, NodeIds pieces);
  bool spend(int64_t nodes);
  bool is_worth_cutting(ShapeRef shape, int64_t cells);
  template <class Change>
  static NodeIds each_piece(const Cut& cut, const Change& change);

  std::optional<NodeId> cut_pointwise(const GraphNode& node);
  std::optional<NodeId> cut_matmul(const GraphNode& node, size_t operand);
  std::optional<NodeId> cut_piece(const Cut& cut, const Range& range);
  void append_piece(NodeIds& pieces, NodeId next, int dim);

  const SizeFacts& facts_;
  int64_t cut_budget_;
  bool applies_algebra_ = false;
  NodeId origin_ = -1;
  StableVector<GraphNode> nodes_;
  std::vector<std::unique_ptr<const Cut>> cuts_;
  IdTable by_hash_;
};

}  // namespace weft::jit
