#include "jit/simplify/simplify.hpp"

#include <cstdlib>
#include <utility>

#include "jit/simplify/complex.hpp"
#include "jit/simplify/products.hpp"
#include "jit/simplify/rewriter.hpp"

namespace weft::jit {
namespace {

using trace::Graph;
using trace::numel;
using trace::rank;

int64_t cut_budget(const Graph& trace, const Options& options) {
  return options.uses(Pass::piecewise) ? (int64_t{16} * trace.size()) + 4096 : 0;
}

// A write's previous value matters only if the write is dropped, and then the graph is captured afresh.
std::vector<bool> find_live_nodes(const Graph& trace) {
  std::vector<bool> is_live(trace.size());
  for (const trace::Output& output : trace.outputs) is_live[output.node] = true;
  for (NodeId id = trace.size() - 1; id >= 0; --id) {
    if (!is_live[id]) continue;
    for (const NodeId operand : trace[id].operands) {
      is_live[operand] = true;
      if (trace[id].op.primitive == Primitive::write) break;
    }
  }
  return is_live;
}

class Simplifier {
 public:
  Simplifier(const Graph& trace, const Arguments& arguments, const Options& options)
      : trace_(trace), arguments_(arguments), out_(trace.size(), cut_budget(trace, options)) {}

  Simplified run() && {
    const std::vector<bool> is_live = find_live_nodes(trace_);
    std::vector<int32_t> pieces(trace_.size());
    for (const GraphNode& node : trace_.nodes) {
      if (node.op.primitive == Primitive::piece) ++pieces[node.operands[0]];
    }
    std::vector<NodeId> rewritten(trace_.size());
    std::vector<NodeId> witnesses;
    for (NodeId id = 0; id < trace_.size(); ++id) {
      if (!is_live[id]) continue;
      GraphNode node = trace_[id];
      for (NodeId& operand : node.operands) operand = rewritten[operand];
      if (node.op.primitive == Primitive::guard) {
        result_.checked_nodes.push_back(id);
        witnesses.push_back(node.operands[1]);
      }
      const bool has_siblings = node.op.primitive == Primitive::piece && pieces[trace_[id].operands[0]] > 1;
      rewritten[id] = rewrite(std::move(node), has_siblings);
    }

    Graph interface{.nodes = {}, .outputs = trace_.outputs, .input_expires = trace_.input_expires};
    std::vector<NodeId> outputs;
    outputs.reserve(trace_.outputs.size() + witnesses.size());
    for (const trace::Output& output : trace_.outputs) outputs.push_back(rewritten[output.node]);
    outputs.insert(outputs.end(), witnesses.begin(), witnesses.end());
    interface.outputs.resize(outputs.size(), {.role = trace::OutputRole::witness});
    result_.graph = out_.finish(std::move(interface), outputs);
    return std::move(result_);
  }

 private:
  NodeId rewrite(GraphNode node, bool has_siblings) {
    if (numel(node.shape) == 0) return out_.make(std::move(node));
    switch (node.op.primitive) {
      case Primitive::guard:
      case Primitive::write: return node.operands[0];
      case Primitive::piece: return piece(std::move(node), has_siblings);
      case Primitive::slice: return slice(std::move(node), false);
      case Primitive::regions: return regions(node);
      case Primitive::overwrite: return overwrite(node);
      default: return out_.make(std::move(node));
    }
  }

  bool can_assume(NodeId start) const { return !arguments_.varies[out_[start].op.detail]; }

  int64_t assume(NodeId start) {
    const auto scalar = static_cast<int32_t>(out_[start].op.detail);
    result_.guards.push_back({.scalar = scalar, .bits = arguments_.scalars[scalar]});
    return static_cast<int64_t>(arguments_.scalars[scalar]);
  }

  // Data that exists can be read from anywhere at no cost, so a moving minibatch never needs a guard.
  bool is_view_of_input(NodeId id) const {
    constexpr int kDeepestView = 8;
    for (int depth = 0; depth < kDeepestView && info(out_[id].op.primitive).cost == trace::Cost::free; ++depth) {
      if (out_[id].operands.empty()) return true;
      id = out_[id].operands[0];
    }
    return false;
  }

  NodeId piece(GraphNode node, bool has_siblings) {
    if (node.start_argument < 0) return out_.make(std::move(node));
    const trace::Op start{
        .primitive = Primitive::scalar, .dtype = kInt64, .detail = std::exchange(node.start_argument, -1)};
    node.operands.push_back(out_.make({.op = start, .shape = {}, .operands = {}}));
    node.op.primitive = Primitive::slice;
    node.op.detail = 0;
    return slice(std::move(node), has_siblings);
  }

  // Siblings may cancel against a cat, or share a loop, but only if their starts are known.
  NodeId slice(GraphNode node, bool has_siblings) {
    const NodeId source = node.operands[0];
    const NodeId start = node.operands[1];
    if ((!has_siblings && is_view_of_input(source)) || !can_assume(start)) return out_.make(std::move(node));
    return out_.piece(
        source, {.dim = node.op.dim, .start = assume(start), .length = node.shape[node.op.dim], .step = node.op.step});
  }

  NodeId regions(const GraphNode& node) {
    const int dim = node.op.dim;
    bool is_known = node.op.step == 1;
    for (size_t i = 1; i < node.operands.size(); i += 2) is_known = is_known && can_assume(node.operands[i]);
    if (!is_known) return scattered_regions(node);

    std::vector<Range> ranges;
    for (size_t i = 0; i < node.operands.size(); i += 2) {
      ranges.push_back(
          {.dim = dim, .start = assume(node.operands[i + 1]), .length = out_[node.operands[i]].shape[dim]});
    }
    const ScalarType sum_dtype = node.op.dtype == kFloat64 ? kFloat64 : kFloat32;
    NodeIds sums;
    for (const trace::Layer& layer : trace::deal_into_layers(ranges, node.shape)) {
      NodeIds parts;
      for (const auto& [range, length] : layer.segments) {
        const bool is_gap = range == trace::Layer::kGap;
        parts.push_back(is_gap ? out_.filled(node.op.dtype, trace::with_extent(node.shape, dim, length), 0)
                               : node.operands[2 * static_cast<size_t>(range)]);
      }
      sums.push_back(cast(out_.cat(parts, dim), sum_dtype));
    }
    return cast(out_.combine(ScalarOp::add, sums), node.op.dtype);
  }

  // Right wherever the regions lie, and linear in their size.
  NodeId scattered_regions(const GraphNode& node) {
    const int dim = node.op.dim;
    NodeIds values;
    NodeIds positions;
    for (size_t i = 0; i < node.operands.size(); i += 2) {
      const NodeId value = in_rising_order(node.operands[i], node.op);
      const NodeId steps = integer(ScalarOp::mul, iota(out_[value].shape[dim]), number(std::abs(node.op.step)));
      values.push_back(value);
      positions.push_back(integer(ScalarOp::add, steps, node.operands[i + 1]));
    }
    const NodeId all = out_.cat(values, dim);
    const trace::Op op{.primitive = Primitive::scatter_add, .dtype = node.op.dtype, .dim = node.op.dim};
    return out_.make(
        {.op = op, .shape = node.shape, .operands = {all, spread(out_.cat(positions, 0), dim, out_[all].shape)}});
  }

  NodeId overwrite(const GraphNode& node) {
    const NodeId base = node.operands[0];
    const NodeId value = node.operands[1];
    const int dim = node.op.dim;
    const int64_t length = out_[value].shape[dim];
    if (length == 0) return base;
    if (node.op.step != 1 || !can_assume(node.operands[2])) return selected_overwrite(node);

    const int64_t start = assume(node.operands[2]);
    const NodeId before = out_.piece(base, {.dim = dim, .start = 0, .length = start});
    const NodeId after =
        out_.piece(base, {.dim = dim, .start = start + length, .length = node.shape[dim] - start - length});
    return out_.cat({before, value, after}, dim);
  }

  // Right wherever the slice lies: each index takes the value's nearest element, if that is its own.
  NodeId selected_overwrite(const GraphNode& node) {
    const int dim = node.op.dim;
    const NodeId value = in_rising_order(node.operands[1], node.op);
    const NodeId step = number(std::abs(node.op.step));
    const NodeId distance = integer(ScalarOp::sub, iota(node.shape[dim]), node.operands[2]);
    NodeId nearest = node.op.step == 1 ? distance : integer(ScalarOp::div, distance, step);
    nearest = integer(ScalarOp::min, integer(ScalarOp::max, nearest, number(0)), number(out_[value].shape[dim] - 1));
    const NodeId is_inside = out_.pointwise(ScalarOp::eq, kBool, {integer(ScalarOp::mul, nearest, step), distance});

    const trace::Op op{.primitive = Primitive::gather, .dtype = node.op.dtype, .dim = node.op.dim};
    const NodeId stretched =
        out_.make({.op = op, .shape = node.shape, .operands = {value, spread(nearest, dim, node.shape)}});
    return out_.pointwise(ScalarOp::select, node.op.dtype,
                          {spread(is_inside, dim, node.shape), stretched, node.operands[0]});
  }

  NodeId in_rising_order(NodeId value, const trace::Op& op) {
    if (op.step > 0) return value;
    return out_.piece(value, {.dim = op.dim, .start = 0, .length = out_[value].shape[op.dim], .step = -1});
  }

  // Lays a vector along `dim`, and repeats it along the others.
  NodeId spread(NodeId vector, int dim, const Shape& shape) {
    return out_.expand(out_.reshape(vector, trace::with_extent(Shape(rank(shape), 1), dim, shape[dim])), shape);
  }

  NodeId iota(int64_t length) {
    return out_.make({.op = {.primitive = Primitive::iota, .dtype = kInt64}, .shape = {length}, .operands = {}});
  }
  NodeId number(int64_t value) { return out_.filled(kInt64, {}, static_cast<uint64_t>(value)); }
  NodeId integer(ScalarOp op, NodeId a, NodeId b) { return out_.pointwise(op, kInt64, {a, b}); }
  NodeId cast(NodeId source, ScalarType dtype) {
    return out_[source].op.dtype == dtype ? source : out_.pointwise(ScalarOp::cast, dtype, {source});
  }

  const Graph& trace_;
  const Arguments& arguments_;
  Rewriter out_;
  Simplified result_;
};

}  // namespace

Simplified simplify(const Graph& trace, const Arguments& arguments, const Options& options) {
  const std::optional<RealGraph> real = without_complex(trace);
  Simplified simplified = Simplifier(real ? real->graph : trace, arguments, options).run();
  if (real) {
    for (NodeId& checked : simplified.checked_nodes) checked = real->origins[checked];
  }
  if (options.uses(Pass::products)) simplified.graph = merge_products(std::move(simplified.graph));
  return simplified;
}

}  // namespace weft::jit
