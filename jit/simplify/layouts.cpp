#include "jit/simplify/passes.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "jit/schedule/access.hpp"

namespace weft::jit {
namespace {

using trace::Ints;
using trace::inverse_order;
using trace::permuted;

constexpr int kFewestDims = 3;

// Whether `order` is the identity, ignoring dims of extent 1.
bool is_plain(ShapeRef shape, IntArrayRef order) {
  int64_t last = -1;
  return std::ranges::all_of(order, [&](int64_t dim) { return shape[dim] == 1 || std::exchange(last, dim) < dim; });
}

bool moves_last_dim(ShapeRef shape, IntArrayRef order) {
  Ints long_dims;
  for (const int64_t dim : order) {
    if (shape[dim] != 1) long_dims.push_back(dim);
  }
  return !long_dims.empty() && long_dims.back() != std::ranges::max(long_dims);
}

class LayoutCarrier {
 public:
  LayoutCarrier(const Graph& graph, const SizeFacts& facts) : graph_(graph), out_(graph.size(), 0, facts) {}

  Graph run() && {
    values_.reserve(graph_.size());
    for (const GraphNode& node : graph_.nodes) {
      out_.set_origin(node.origin);
      std::optional<Permuted> carried = is_empty(node.shape) ? std::nullopt : carry(node);
      if (carried && is_plain(node.shape, carried->order))
        carried = Permuted{.node = out_.reshape(carried->node, node.shape)};
      values_.push_back(carried ? std::move(*carried) : Permuted{.node = remake(node)});
    }
    return out_.finish(interface_of(graph_, [&](NodeId id) { return as_recorded(id); }));
  }

 private:
  // `node` holds a recorded node's value, permuted by `order`. That is empty for the recorded order.
  struct Permuted {
    NodeId node = 0;
    Ints order{};
  };

  NodeId permute(NodeId source, IntArrayRef order) {
    const Shape& shape = out_[source].shape;
    return is_plain(shape, order) ? out_.reshape(source, permuted(shape, order)) : out_.permute(source, order);
  }

  NodeId as_recorded(NodeId id) {
    const Permuted& value = values_[id];
    return value.order.empty() ? value.node : permute(value.node, inverse_order(value.order));
  }

  // The node's value permuted by `order`, with leading dims of 1 added as needed. A value of rank 0 stays as it is.
  NodeId in_order(NodeId id, IntArrayRef order) {
    if (graph_[id].shape.empty()) return values_[id].node;
    const Permuted& value = values_[id];
    if (value.order.size() == order.size()) return permute(value.node, permuted(inverse_order(value.order), order));
    return permute(out_.with_rank(as_recorded(id), rank(order)), order);
  }

  NodeId remake(GraphNode node) {
    for (NodeId& operand : node.operands) operand = as_recorded(operand);
    return out_.make(std::move(node));
  }

  std::optional<Permuted> carry(const GraphNode& node) {
    switch (node.op.primitive) {
      case Primitive::permute: return carry_through_permute(node);
      case Primitive::reshape: return carry_through_reshape(node);
      case Primitive::cat: return pads_input(node) ? std::nullopt : carry_dim_for_dim(node);
      case Primitive::pointwise:
      case Primitive::expand:
      case Primitive::piece:
      case Primitive::slice:
      case Primitive::reduce:
      case Primitive::gather:
      case Primitive::scatter_add: return carry_dim_for_dim(node);
      default: return std::nullopt;
    }
  }

  // Whether the cat pads an input of the plan, viewed with its channels last. The input must be transposed anyway, and
  // is then transposed straight into the padded buffer. A few channels would leave that copy's vectors almost empty.
  bool pads_input(const GraphNode& cat) const {
    constexpr int64_t kFewestChannels = 8;
    const auto is_viewed_input = [&](NodeId id) {
      return graph_[id].op.primitive == Primitive::permute &&
             graph_[graph_[id].operands[0]].op.primitive == Primitive::input;
    };
    return cat.op.dim != rank(cat.shape) - 1 && planning_size(cat.shape.back()) >= kFewestChannels &&
           std::ranges::any_of(cat.operands, is_viewed_input);
  }

  std::optional<Permuted> carry_through_permute(const GraphNode& node) {
    const Permuted& source = values_[node.operands[0]];
    const Ints back = inverse_order(node.op.order(rank(node.shape)));
    if (!source.order.empty()) return Permuted{.node = source.node, .order = permuted(back, source.order)};
    // The order of an im2col view's dims is for the matmul that reads it.
    const bool is_start = rank(node.shape) >= kFewestDims && moves_last_dim(node.shape, back) &&
                          graph_[node.operands[0]].op.primitive != Primitive::unfold;
    return is_start ? std::optional(Permuted{.node = source.node, .order = back}) : std::nullopt;
  }

  // The layout survives a reshape if the dims that it merges are also adjacent in memory.
  std::optional<Permuted> carry_through_reshape(const GraphNode& node) {
    const Permuted& source = values_[node.operands[0]];
    if (source.order.empty()) return std::nullopt;
    Access layout = dense_access(out_[source.node].shape);
    layout.strides = permuted(layout.strides, inverse_order(source.order));
    const View all{.extents = node.shape, .access = dense_access(node.shape)};
    std::optional<Access> access = compose(all, graph_[node.operands[0]].shape, layout, out_.facts());
    if (!access) return std::nullopt;

    // A dim of extent 1 stays beside the one before it, where a cat along it would want to be.
    Ints planning_strides;
    for (int dim = 0; dim < rank(node.shape); ++dim) {
      const int64_t before = dim == 0 ? INT64_MAX : planning_strides.back();
      planning_strides.push_back(node.shape[dim] == 1 ? before : planning_size(access->strides[dim]));
    }
    Ints order(node.shape.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](int64_t dim) { return planning_strides[dim]; });
    const Shape shape = permuted(node.shape, order);
    access->strides = permuted(access->strides, order);
    if (!is_dense(shape, *access)) return std::nullopt;
    return Permuted{.node = out_.reshape(source.node, shape), .order = std::move(order)};
  }

  // For an op whose dims match its operands'. It adopts the layout of the largest permuted operand.
  std::optional<Permuted> carry_dim_for_dim(const GraphNode& node) {
    const Ints* order = nullptr;
    int64_t most_elements = 0;
    for (const NodeId operand : node.operands) {
      const int64_t elements = planning_size(trace::numel(graph_[operand].shape));
      if (values_[operand].order.empty() || values_[operand].order.size() != node.shape.size() ||
          elements <= most_elements)
        continue;
      order = &values_[operand].order;
      most_elements = elements;
    }
    if (order == nullptr) return std::nullopt;

    const Ints new_dim = inverse_order(*order);
    GraphNode moved = node;
    moved.shape = permuted(node.shape, *order);
    for (NodeId& operand : moved.operands) operand = in_order(operand, *order);
    if (node.op.primitive == Primitive::reduce) {
      trace::DimSet dims = 0;
      for (int dim = 0; dim < rank(new_dim); ++dim) {
        if (trace::contains(node.op.dims(), dim)) dims |= trace::only_dim(static_cast<int>(new_dim[dim]));
      }
      moved.op.payload = trace::Payload::dims(dims);
    } else {
      moved.op.dim = static_cast<int8_t>(new_dim[node.op.dim]);
    }
    return Permuted{.node = out_.make(std::move(moved)), .order = *order};
  }

  const Graph& graph_;
  Rewriter out_;
  std::vector<Permuted> values_;
};

}  // namespace

Graph carry_layouts(const Graph& graph, const SizeFacts& facts) { return LayoutCarrier(graph, facts).run(); }

}  // namespace weft::jit
