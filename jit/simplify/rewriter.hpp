// Builds a graph through constructors that simplify as they go. Equal nodes are made once.
//
// A cat is a value defined piecewise. Pointwise ops, reductions and splits of it are made piece by piece, so a cat
// is left in the graph only where something needs it whole.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "jit/id_table.hpp"
#include "jit/stable_vector.hpp"
#include "trace/graph.hpp"
#include "trace/range.hpp"

namespace weft::jit {

using trace::GraphNode;
using trace::NodeId;
using trace::NodeIds;
using trace::Primitive;
using trace::Range;
using trace::ScalarOp;
using trace::Shape;

// A sum of fewer products than this is added up tile by tile, in cache. A longer one is better as one product of cats.
constexpr size_t kFewestMergedProducts = 8;

class Rewriter {
 public:
  // Cutting may make about `cut_budget` extra nodes, which keeps planning linear. With 0, nothing is cut.
  Rewriter(size_t expected_nodes, int64_t cut_budget) : cut_budget_(cut_budget), by_hash_(expected_nodes) {}

  // References stay valid while nodes are added.
  const GraphNode& operator[](NodeId id) const { return nodes_[id]; }

  // Whether it is an input, a number or an iota, or a view of one: something that takes no work to read.
  bool is_view_of_leaf(NodeId id) const;

  // Any node, through the constructor for its primitive.
  NodeId make(GraphNode node);

  NodeId filled(ScalarType dtype, IntArrayRef shape, uint64_t bits);
  NodeId pointwise(ScalarOp op, ScalarType dtype, const NodeIds& operands);
  NodeId reshape(NodeId source, IntArrayRef shape);
  NodeId permute(NodeId source, IntArrayRef order);
  NodeId expand(NodeId source, IntArrayRef shape);
  NodeId piece(NodeId source, Range range);
  NodeId cat(const NodeIds& pieces, int dim);

  // Combines the operands pairwise, which keeps a long sum accurate.
  NodeId combine(ScalarOp op, NodeIds operands);

  // `interface`, with its nodes replaced by those that `outputs` need.
  trace::Graph finish(trace::Graph interface, const std::vector<NodeId>& outputs) const;

 private:
  // The piecewise form of a cat, or of a view of one.
  struct Cut {
    int dim = 0;
    NodeIds pieces;
    std::vector<int64_t> starts;  // Of each piece, and then the extent.
    int64_t cells = 0;            // Pieces, counting those of pieces.
    int depth = 0;
  };

  // The node's id, and whether it is new.
  std::pair<NodeId, bool> intern(GraphNode node);
  const Cut* cut_of(NodeId id) const { return cuts_[id].get(); }
  void set_cut(NodeId id, int dim, NodeIds pieces);
  bool spend(int64_t nodes);
  bool is_worth_cutting(IntArrayRef shape, int64_t cells);
  template <class Change>
  static NodeIds each_piece(const Cut& cut, const Change& change);

  NodeId reduce(ScalarOp op, NodeId source, trace::DimSet dims);
  std::optional<NodeId> cut_pointwise(const GraphNode& node);
  std::optional<NodeId> cut_product(const GraphNode& node, size_t operand);
  std::optional<NodeId> cut_piece(const Cut& cut, const Range& range);
  void append_piece(NodeIds& pieces, NodeId next, int dim);

  int64_t cut_budget_;
  StableVector<GraphNode> nodes_;
  std::vector<std::unique_ptr<const Cut>> cuts_;
  IdTable by_hash_;
};

}  // namespace weft::jit
