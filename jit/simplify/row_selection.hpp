// A choice of rows, by a slice, an index or a mask, apart from the shape of any one value. It applies to every value
// whose row-major elements fall into that many equal rows, so it passes through reshapes: the last token of
// [batch, length, width] is also some rows of [batch * length, width].
#pragma once

#include <functional>
#include <optional>

#include "jit/simplify/rewriter.hpp"

namespace weft::jit {

// Of `extent` rows, it keeps `length`, and does so `outer` times over.
class RowSelection {
 public:
  // Nothing, unless the node is a slice, piece, gather or compaction of rows, and is_worth_selecting() holds.
  static std::optional<RowSelection> made_by(const Graph& graph, const GraphNode& node);
  // The same for the gradient of one, which spreads its first operand among rows of zeros.
  static std::optional<RowSelection> undone_by(const Graph& graph, const GraphNode& node);

  double share() const;
  bool may_repeat() const { return kind_ == Primitive::gather; }
  bool operator==(const RowSelection&) const = default;

  // The last of the leading dims that number the rows. That dim may also run within a row.
  std::optional<int> row_dim(ShapeRef shape) const;
  // For a shape that has a row_dim(). The selected rows are all in that dim, and the rank stays the same.
  Shape selected_shape(ShapeRef shape) const;

  // These add nodes to the end of the graph, and give them this origin.
  NodeId select(Graph& graph, NodeId whole, NodeId origin) const;
  NodeId spread(Graph& graph, NodeId selected, const Shape& shape, NodeId origin) const;

  // How an operand lies against the rows of a node that works row by row.
  enum class Use : uint8_t {
    shared,     // The same for every row.
    by_rows,    // It has those rows too.
    broadcast,  // It differs along some of the leading dims.
  };
  // Nothing, unless each row of the node's result depends only on that row of its operands.
  std::optional<trace::SmallVector<Use, 3>> uses_in(const Graph& graph, const GraphNode& node) const;

  // Adds a copy of a node that has uses_in(), for the selected rows. `selected` gives an operand that is used by rows.
  NodeId copy_for_rows(Graph& graph, GraphNode node, const std::function<NodeId(NodeId)>& selected) const;

 private:
  static std::optional<RowSelection> between(const Graph& graph, const GraphNode& node, ShapeRef whole,
                                             ShapeRef selected);
  Size rows() const { return outer_ * extent_; }
  Shape lines(ShapeRef whole, const Size& count) const;
  NodeId chooser_for(Graph& graph, const Shape& selected, NodeId origin) const;

  Primitive kind_ = Primitive::slice;
  Size outer_ = 1;
  Size extent_ = 1;
  Size length_ = 1;
  NodeId chooser_ = -1;     // A slice's start, a gather's index or a compaction's mask.
  Size outer_indices_ = 1;  // A gather's index has this many lists: one, or one for each of `outer_`.
  Size start_ = 0;          // These two are a piece's.
  int32_t start_argument_ = -1;
};

}  // namespace weft::jit
