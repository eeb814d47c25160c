#include "trace/shape_rules.hpp"

#include <algorithm>
#include <array>
#include <map>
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

SmallVector<ShapeRule::Operand, 4> operands_of(const Graph& graph, const GraphNode& node) {
  SmallVector<ShapeRule::Operand, 4> operands;
  for (const NodeId id : node.operands) operands.push_back({.dtype = graph[id].op.dtype, .shape = graph[id].shape});
  return operands;
}

class NodeRule : ShapeRule {
 public:
  // `tuples` holds the result types of the calls that have been visited.
  NodeRule(const Graph& graph, NodeId id, const AgreementVisitor& visit, std::map<NodeId, ValueTypes>& tuples)
      : ShapeRule(operands_of(graph, graph[id]), graph[id].op.is_tuple() ? nullptr : &graph[id].shape, visit),
        graph_(graph),
        id_(id),
        node_(graph[id]),
        tuples_(tuples) {}

  void apply() const {
    const Shape& shape = node_.shape;
    switch (node_.op.primitive) {
      case Primitive::input:
      case Primitive::iota:
      case Primitive::library:
      case Primitive::subgraph:
      case Primitive::external: break;
      case Primitive::call: call(); break;
      case Primitive::result: result_of_tuple(); break;
      case Primitive::scalar:
      case Primitive::constant:
      case Primitive::size: same(shape, {}); break;
      case Primitive::pointwise: {
        SmallVector<ShapeRef, 4> operands;
        for (const NodeId id : node_.operands) operands.push_back(graph_[id].shape);
        broadcast_together(operands, shape);
        break;
      }
      case Primitive::reshape: equal(count_of_parts(graph_[node_.operands[0]]), count_of_parts(node_)); break;
      case Primitive::permute: same(permuted(operand(0), node_.op.order(rank(operand(0)))), shape); break;
      case Primitive::expand: broadcast(operand(0), shape); break;
      case Primitive::piece:
      case Primitive::slice: same_across_dim(operand(0)); break;
      case Primitive::unfold: unfold(operand(0)); break;
      case Primitive::cat: cat(); break;
      case Primitive::regions:
        for (size_t i = 0; i < node_.operands.size(); i += 2) same_across_dim(operand(i));
        break;
      case Primitive::overwrite:
        same(operand(0), shape);
        same_across_dim(operand(1));
        break;
      case Primitive::reduce:
        same(reduced_shape(operand(0), node_.op.dims(), rank(shape) == rank(operand(0))), shape);
        break;
      case Primitive::matmul: matmul(operand(0), operand(1)); break;
      case Primitive::indirect_matmul: indirect_matmul(operand(0), operand(1)); break;
      case Primitive::gather:
        same_across_dim(operand(0));
        same(operand(1), shape);
        break;
      case Primitive::scatter_add:
      case Primitive::scatter_reduce:
        same_across_dim(operand(0));
        same(operand(1), operand(0));
        break;
      case Primitive::compact: selection(operand(0), operand(1), shape); break;
      case Primitive::spread: selection(shape, operand(1), operand(0)); break;
      case Primitive::barrier:
      case Primitive::argsort:
      case Primitive::scan:
      case Primitive::cumsum: same(operand(0), shape); break;
    }
  }

 private:
  ShapeRef operand(size_t i) const { return graph_[node_.operands[i]].shape; }

  void same_across_dim(ShapeRef given) const { same(given, node_.shape, only_dim(node_.op.dim)); }

  void call() const {
    ValueTypes types = callee_of<Composite>(node_).shape_rule(*this);
    if (!node_.op.is_tuple()) return same(types.front().shape, node_.shape);
    tuples_.emplace(id_, std::move(types));
  }

  void result_of_tuple() const {
    const auto types = tuples_.find(node_.operands[0]);
    if (types != tuples_.end()) same(types->second[node_.op.position()].shape, node_.shape);
  }

  void unfold(ShapeRef source) const {
    const int dim = static_cast<uint8_t>(node_.op.dim);
    const Shape& shape = node_.shape;
    Shape filled = reduced_shape(shape, only_dim(dim + 1), false);
    filled[dim] = ((shape[dim] - 1) * node_.op.step) + ((shape[dim + 1] - 1) * node_.op.dilation()) + 1;
    same(source, filled);
  }

  void indirect_matmul(ShapeRef a, ShapeRef b) const {
    Shape matrix{numel(a.slice(0, node_.op.dim)), numel(a.slice(node_.op.dim))};
    if (node_.op.is_transposed()) std::swap(matrix[0], matrix[1]);
    matmul(matrix, b);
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
  NodeId id_;
  const GraphNode& node_;
  std::map<NodeId, ValueTypes>& tuples_;
};

}  // namespace

ShapeRule::ShapeRule(std::span<const Value> operands) {
  operands_.reserve(operands.size());
  for (const Value& operand : operands) operands_.push_back({.dtype = operand.dtype(), .shape = operand.shape()});
}

ShapeRule ShapeRule::for_first(size_t count) const {
  ShapeRule rule = *this;
  rule.operands_.erase(rule.operands_.begin() + count, rule.operands_.end());
  rule.result_ = nullptr;
  return rule;
}

void ShapeRule::equal(const Size& given, const Size& needed) const {
  if (visit_ != nullptr) (*visit_)({.given = given, .needed = needed});
}

void ShapeRule::same(ShapeRef given, ShapeRef needed, DimSet skipped) const {
  if (visit_ == nullptr) return;
  if (rank(given) != rank(needed)) return equal(rank(given), rank(needed));
  for (int dim = 0; dim < rank(given); ++dim) {
    if (!contains(skipped, dim)) equal(given[dim], needed[dim]);
  }
}

void ShapeRule::broadcast(ShapeRef given, ShapeRef needed) const {
  if (visit_ == nullptr) return;
  if (rank(given) > rank(needed)) return equal(rank(given), rank(needed));
  const size_t lead = needed.size() - given.size();
  for (size_t dim = 0; dim < given.size(); ++dim)
    (*visit_)({.given = given[dim], .needed = needed[lead + dim], .may_broadcast = true});
}

void ShapeRule::broadcast_together(std::span<const ShapeRef> operands, ShapeRef result) const {
  Shape widest(result.size(), 1);
  for (const ShapeRef given : operands) {
    broadcast(given, result);
    for (size_t back = 1; back <= std::min(given.size(), widest.size()); ++back) {
      if (given[given.size() - back] != 1) widest[widest.size() - back] = given[given.size() - back];
    }
  }
  same(widest, result);
}

void for_each_agreement(const Graph& graph, const AgreementVisitor& visit) {
  std::map<NodeId, ValueTypes> tuples;
  for (NodeId id = 0; id < graph.size(); ++id) NodeRule(graph, id, visit, tuples).apply();
}

bool is_well_formed(const Graph& graph) {
  bool all_hold = true;
  for_each_agreement(graph, [&](const Agreement& agreement) { all_hold &= agreement.holds(); });
  return all_hold;
}

}  // namespace weft::trace
