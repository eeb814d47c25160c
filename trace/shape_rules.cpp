#include "trace/shape_rules.hpp"

#include <algorithm>
#include <array>
#include <span>

namespace weft::trace {
namespace {

// By halves, since adding to a polynomial copies it.
Size total_length(ShapeRef sizes) {
  if (sizes.size() == 1) return sizes.front();
  return total_length(sizes.slice(0, sizes.size() / 2)) + total_length(sizes.slice(sizes.size() / 2));
}

Size count_of_parts(const GraphNode& node) { return numel(node.shape) * (isComplexType(node.op.dtype) ? 2 : 1); }

ShapeRef batch_of(ShapeRef matrices) { return matrices.slice(0, matrices.size() - 2); }

class Rules {
 public:
  Rules(const Graph& graph, const GraphNode& node, const std::function<void(const Agreement&)>& visit)
      : graph_(graph), node_(node), visit_(visit) {}

  void apply() const {
    const Shape& shape = node_.shape;
    switch (node_.op.primitive) {
      case Primitive::input:
      case Primitive::iota:
      case Primitive::external:
      case Primitive::external_result:
      case Primitive::fragment:
      case Primitive::fragment_result: break;
      case Primitive::scalar:
      case Primitive::constant:
      case Primitive::size: same(shape, {}); break;
      case Primitive::pointwise: {
        SmallVector<ShapeRef, 4> operands;
        for (const NodeId id : node_.operands) operands.push_back(graph_[id].shape);
        broadcast_together({operands.data(), operands.size()}, shape);
        break;
      }
      case Primitive::reshape: equal(count_of_parts(graph_[node_.operands[0]]), count_of_parts(node_)); break;
      case Primitive::permute:
        same(permuted(operand(0), unpack_order(node_.op.detail, rank(operand(0)))), shape);
        break;
      case Primitive::expand: broadcast(operand(0), shape); break;
      case Primitive::piece:
      case Primitive::slice: same_across_dim(operand(0)); break;
      case Primitive::windows: windows(operand(0)); break;
      case Primitive::cat: cat(); break;
      case Primitive::regions:
        for (size_t i = 0; i < node_.operands.size(); i += 2) same_across_dim(operand(i));
        break;
      case Primitive::overwrite:
        same(operand(0), shape);
        same_across_dim(operand(1));
        break;
      case Primitive::reduce:
        same(reduced_shape(operand(0), static_cast<DimSet>(node_.op.detail), rank(shape) == rank(operand(0))), shape);
        break;
      case Primitive::matmul: matmul(operand(0), operand(1)); break;
      case Primitive::gather:
        same_across_dim(operand(0));
        same(operand(1), shape);
        break;
      case Primitive::scatter_add:
      case Primitive::scatter_max:
        same_across_dim(operand(0));
        same(operand(1), operand(0));
        break;
      case Primitive::compact: selection(operand(0), operand(1), shape); break;
      case Primitive::spread: selection(shape, operand(1), operand(0)); break;
      case Primitive::argsort:
      case Primitive::cumsum: same(operand(0), shape); break;
    }
  }

 private:
  ShapeRef operand(size_t i) const { return graph_[node_.operands[i]].shape; }

  void equal(const Size& given, const Size& needed) const { visit_({.given = given, .needed = needed}); }

  void same(ShapeRef given, ShapeRef needed, DimSet skipped = 0) const {
    if (rank(given) != rank(needed)) return equal(rank(given), rank(needed));
    for (int dim = 0; dim < rank(given); ++dim) {
      if (!contains(skipped, dim)) equal(given[dim], needed[dim]);
    }
  }

  void same_across_dim(ShapeRef given) const { same(given, node_.shape, only_dim(node_.op.dim)); }

  void broadcast(ShapeRef given, ShapeRef needed) const {
    if (rank(given) > rank(needed)) return equal(rank(given), rank(needed));
    const size_t lead = needed.size() - given.size();
    for (size_t dim = 0; dim < given.size(); ++dim)
      visit_({.given = given[dim], .needed = needed[lead + dim], .may_broadcast = true});
  }

  // The result is no larger than its operands make it.
  void broadcast_together(std::span<const ShapeRef> operands, ShapeRef result) const {
    Shape widest(result.size(), 1);
    for (const ShapeRef given : operands) {
      broadcast(given, result);
      for (size_t back = 1; back <= std::min(given.size(), widest.size()); ++back) {
        if (given[given.size() - back] != 1) widest[widest.size() - back] = given[given.size() - back];
      }
    }
    same(widest, result);
  }

  void windows(ShapeRef source) const {
    const int dim = static_cast<uint8_t>(node_.op.dim);
    const Shape& shape = node_.shape;
    Shape filled = reduced_shape(shape, only_dim(dim + 1), false);
    filled[dim] = ((shape[dim] - 1) * node_.op.step) + ((shape[dim + 1] - 1) * node_.op.detail) + 1;
    same(source, filled);
  }

  void cat() const {
    Shape lengths;
    for (size_t i = 0; i < node_.operands.size(); ++i) {
      same_across_dim(operand(i));
      lengths.push_back(operand(i)[node_.op.dim]);
    }
    equal(total_length(lengths), node_.shape[node_.op.dim]);
  }

  void matmul(ShapeRef a, ShapeRef b) const {
    const ShapeRef result = node_.shape;
    broadcast_together(std::array{batch_of(a), batch_of(b)}, batch_of(result));
    equal(a[a.size() - 2], result[result.size() - 2]);
    equal(a.back(), b[b.size() - 2]);
    equal(b.back(), result.back());
  }

  void selection(ShapeRef wide, ShapeRef mask, ShapeRef packed) const {
    same(wide.slice(0, mask.size()), mask);
    same(wide.slice(mask.size()), packed.slice(1));
  }

  const Graph& graph_;
  const GraphNode& node_;
  const std::function<void(const Agreement&)>& visit_;
};

}  // namespace

void for_each_agreement(const Graph& graph, const std::function<void(const Agreement&)>& visit) {
  for (const GraphNode& node : graph.nodes) Rules(graph, node, visit).apply();
}

bool is_well_formed(const Graph& graph) {
  bool all_hold = true;
  for_each_agreement(graph, [&](const Agreement& agreement) { all_hold &= agreement.holds(); });
  return all_hold;
}

}  // namespace weft::trace
