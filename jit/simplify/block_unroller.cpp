#include "jit/simplify/block_unroller.hpp"

#include "jit/schedule/primitive_kernels.hpp"
#include "jit/schedule/size_math.hpp"
#include "jit/schedule/update_kernel.hpp"

namespace weft::jit {
namespace {

class Unroller {
 public:
  Unroller(Graph& graph, const Region& region, const Target& target)
      : graph_(graph), region_(region), target_(target), units_(units_of(graph, region)) {
    if (region.after != kNoNode) previous_results_.push_back(region.after);
  }

  void run(int64_t blocks) && {
    for (int64_t block = 0; block < blocks; ++block)
      add_block(floor_div(units_ * block, blocks), floor_div(units_ * (block + 1), blocks));
    for (const NodeId exit : region_.exits) {
      const NodeIds& parts = parts_[exit];
      const int dim = region_.members.at(exit).result;
      GraphNode& node = graph_.nodes[exit];
      node.op = {.primitive = dim == kUncut ? Primitive::reshape : Primitive::cat,
                 .dtype = node.op.dtype,
                 .dim = static_cast<int8_t>(std::max(dim, 0))};
      node.operands = dim == kUncut ? NodeIds{parts.back()} : parts;
      node.amount = 0;
      node.callee = nullptr;
    }
  }

 private:
  NodeId add(const trace::Op& op, Shape shape, NodeIds operands, const Size& amount = 0) {
    return graph_.append(
        {.op = op, .shape = std::move(shape), .operands = std::move(operands), .amount = amount, .origin = origin_});
  }

  NodeId add_pointwise(ScalarOp op, ScalarType dtype, Shape shape, NodeIds operands) {
    return add({.primitive = Primitive::pointwise, .scalar_op = op, .dtype = dtype}, std::move(shape),
               std::move(operands));
  }

  void add_block(const Size& first, const Size& end) {
    first_ = first;
    length_ = end - first;
    copies_.clear();
    NodeIds results;
    for (const auto& [id, dims] : region_.members) {
      GraphNode copy = graph_[id];
      origin_ = copy.origin;
      for (size_t i = 0; i < copy.operands.size(); ++i) {
        if (dims.operands[i] != kUncut) copy.operands[i] = block_of(copy.operands[i], dims.operands[i]);
      }
      if (dims.result != kUncut) copy.shape[dims.result] = scaled(copy.shape[dims.result], length_);
      const NodeId part =
          dims.result == kUncut ? add_term(std::move(copy), parts_[id]) : graph_.append(std::move(copy));
      copies_[{id, dims.result}] = part;
      if (!region_.exits.contains(id)) continue;
      parts_[id].push_back(part);
      if (!is_view(graph_[part].op.primitive)) results.push_back(part);
    }
    previous_results_ = std::move(results);
  }

  Size scaled(const Size& extent, const Size& units) const { return exact_quotient(extent, units_).value() * units; }

  NodeId block_of(NodeId id, int dim) {
    if (const auto known = copies_.find({id, dim}); known != copies_.end()) return known->second;
    return copies_[{id, dim}] =
               is_view_of_iota(graph_, id) ? block_of_iota(id, dim) : after_last_block(piece_for_block(id, dim));
  }

  NodeId piece_for_block(NodeId id, int dim) {
    const Size extent = graph_[id].shape[dim];
    return add({.primitive = Primitive::piece, .dtype = graph_[id].op.dtype, .dim = static_cast<int8_t>(dim)},
               trace::with_extent(graph_[id].shape, dim, scaled(extent, length_)), {id}, scaled(extent, first_));
  }

  // What comes from outside the region is read through a barrier, so that a block begins when the last one has ended.
  NodeId after_last_block(NodeId id) {
    NodeIds operands{id};
    operands.insert(operands.end(), previous_results_.begin(), previous_results_.end());
    return add({.primitive = Primitive::barrier, .dtype = graph_[id].op.dtype}, graph_[id].shape, std::move(operands));
  }

  // A barrier stores its source, and the iota of a dropout mask is as large as the mask. So a zero goes through the
  // barrier instead, and is added to it.
  NodeId block_of_iota(NodeId id, int dim) {
    const NodeId piece = piece_for_block(id, dim);
    const ScalarType dtype = graph_[id].op.dtype;
    const NodeId zero = after_last_block(add({.primitive = Primitive::iota, .dtype = dtype}, {1}, {}));
    return add_pointwise(ScalarOp::add, dtype, graph_[piece].shape, {piece, zero});
  }

  // Returns the total so far. A scatter adds to that in place, unless it is long enough to be fused.
  NodeId add_term(GraphNode term, const NodeIds& totals) {
    const trace::Op op = term.op;
    const Shape shape = term.shape;
    if (op.primitive == Primitive::scatter_add && !totals.empty() &&
        !is_long_scatter(graph_[term.operands[0]].shape, shape, target_)) {
      term.callee = std::make_shared<ScatterKernel>(trace::ValueType{.dtype = op.dtype, .shape = shape},
                                                    graph_[term.operands[0]].shape, op.dim, kernels::Combiner::add);
      term.operands.insert(term.operands.begin(), totals.back());
      term.op = {.primitive = Primitive::library, .dtype = op.dtype};
      return graph_.append(std::move(term));
    }
    const NodeId part = graph_.append(std::move(term));
    if (totals.empty()) return part;
    const bool has_own_op = is_any_of(op.primitive, Primitive::reduce, Primitive::scatter_reduce);
    return add_pointwise(has_own_op ? op.scalar_op : ScalarOp::add, op.dtype, shape, {totals.back(), part});
  }

  Graph& graph_;
  const Region& region_;
  const Target& target_;
  Size units_;
  std::map<NodeId, NodeIds> parts_;  // By exit.
  NodeIds previous_results_;
  // These describe the block that is being added. The first two are in units.
  Size first_ = 0;
  Size length_ = 0;
  NodeId origin_ = -1;
  std::map<std::pair<NodeId, int>, NodeId> copies_;
};

}  // namespace

bool is_view_of_iota(const Graph& graph, NodeId id) {
  while (is_view(graph[id].op.primitive) && graph[id].op.primitive != Primitive::barrier) id = graph[id].operands[0];
  return graph[id].op.primitive == Primitive::iota;
}

Size units_of(const Graph& graph, const Region& region) {
  std::optional<Size> units;
  const auto divide = [&](NodeId id, int dim) {
    if (dim != kUncut) units = units ? common_divisor(*units, graph[id].shape[dim]) : graph[id].shape[dim];
  };
  for (const auto& [id, dims] : region.members) {
    divide(id, dims.result);
    for (size_t i = 0; i < dims.operands.size(); ++i) divide(graph[id].operands[i], dims.operands[i]);
  }
  return units.value_or(1);
}

void unroll_blocks(Graph& graph, const Region& region, int64_t blocks, const Target& target) {
  Unroller(graph, region, target).run(blocks);
}

}  // namespace weft::jit
