#include "jit/simplify/slices.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "jit/tuning/simplify.hpp"

namespace weft::jit {
namespace {

bool may_overlap_too_often(std::vector<Range> ranges) {
  std::ranges::stable_sort(ranges, {}, [](const Range& range) { return size_hint(range.start); });
  int layers = 1;
  for (size_t i = 1; i < ranges.size() && layers <= tuning::kMostOverlappingLayers; ++i) {
    const Size gap = ranges[i].start - ranges[i - 1].start - ranges[i - 1].length;
    if (!gap.is_constant() && !is_at_most(0, gap)) ++layers;
  }
  return layers > tuning::kMostOverlappingLayers;
}

}  // namespace

int64_t SliceRewriter::assume(int64_t scalar) {
  guards_.push_back({.scalar = static_cast<int32_t>(scalar), .bits = arguments_.scalars[scalar]});
  return static_cast<int64_t>(arguments_.scalars[scalar]);
}

NodeId SliceRewriter::piece(GraphNode node, bool has_siblings) {
  if (node.start_argument < 0) return out_.make(std::move(node));
  const trace::Op start{.primitive = Primitive::scalar,
                        .dtype = kInt64,
                        .payload = trace::Payload::position(std::exchange(node.start_argument, -1))};
  node.operands.push_back(out_.make({.op = start, .shape = {}, .operands = {}}));
  node.op.primitive = Primitive::slice;
  node.amount = 0;
  return slice(std::move(node), has_siblings);
}

// A slice of an input costs nothing at any start, so a moving minibatch never needs a guard. But sibling slices may
// cancel against a cat, or share a loop, if their starts are known.
NodeId SliceRewriter::slice(GraphNode node, bool has_siblings) {
  const NodeId source = node.operands[0];
  const NodeId start = node.operands[1];
  const bool needs_no_start = !is_symbolic(start) && !has_siblings && out_.is_view_of_leaf(source);
  if (needs_no_start || !is_known(start)) return out_.make(std::move(node));
  return out_.piece(
      source, {.dim = node.op.dim, .start = known(start), .length = node.shape[node.op.dim], .step = node.op.step});
}

NodeId SliceRewriter::regions(const GraphNode& node) {
  const int dim = node.op.dim;
  for (size_t i = 1; i < node.operands.size(); i += 2) {
    const NodeId start = node.operands[i];
    if (!is_known(start) || (node.op.step != 1 && is_symbolic(start))) return scattered_regions(node);
  }
  if (node.op.step != 1) {
    const std::optional<Size> row_count = exact_quotient(node.shape[dim], Size(std::abs(node.op.step)));
    const bool is_grid = row_count && rank(node.shape) < trace::kMaxRank;
    return is_grid ? interleaved_regions(node, *row_count) : scattered_regions(node);
  }
  std::vector<Range> ranges;
  NodeIds values;
  for (size_t i = 0; i < node.operands.size(); i += 2) {
    values.push_back(node.operands[i]);
    ranges.push_back({.dim = dim, .start = known(node.operands[i + 1]), .length = out_[values.back()].shape[dim]});
  }
  return may_overlap_too_often(ranges) ? scattered_regions(node) : sum_of_layers(node.shape, ranges, values);
}

NodeId SliceRewriter::sum_of_layers(ShapeRef shape, const std::vector<Range>& ranges, const NodeIds& values) {
  const ScalarType dtype = out_[values.front()].op.dtype;
  NodeIds layers;
  for (const trace::Layer& layer : trace::disjoint_layers(ranges, shape)) {
    NodeIds parts;
    for (const auto& [range, length] : layer.segments) {
      const bool is_gap = range == trace::Layer::kGap;
      parts.push_back(is_gap ? out_.filled(dtype, trace::with_extent(shape, layer.dim, length), 0) : values[range]);
    }
    layers.push_back(out_.cat(parts, layer.dim));
  }
  if (layers.size() == 1) return layers.front();
  for (NodeId& layer : layers) layer = out_.cast(layer, dtype == kFloat64 ? kFloat64 : kFloat32);
  return out_.cast(out_.combine(ScalarOp::add, layers), dtype);
}

// For strided regions: if the dim is reshaped to [rows, step], each region lies in one column.
NodeId SliceRewriter::interleaved_regions(const GraphNode& node, const Size& row_count) {
  const int dim = node.op.dim;
  const int64_t step = std::abs(node.op.step);
  const Shape rows = trace::with_extent(node.shape, dim, row_count);
  Shape column = rows;
  column.insert(column.begin() + dim + 1, 1);

  std::vector<Range> column_ranges;
  NodeIds columns;
  for (size_t i = 0; i < node.operands.size(); i += 2) {
    const NodeId value = in_rising_order(node.operands[i], node.op);
    const int64_t start = known(node.operands[i + 1]).constant();
    const Range filled{.dim = dim, .start = start / step, .length = out_[value].shape[dim]};
    columns.push_back(out_.reshape(sum_of_layers(rows, {filled}, {value}), column));
    column_ranges.push_back({.dim = dim + 1, .start = start % step, .length = 1});
  }
  return out_.reshape(sum_of_layers(trace::with_extent(column, dim + 1, step), column_ranges, columns), node.shape);
}

// The general case: one scatter_add, whose cost is linear in the regions' size.
NodeId SliceRewriter::scattered_regions(const GraphNode& node) {
  const int dim = node.op.dim;
  NodeIds values;
  NodeIds positions;
  for (size_t i = 0; i < node.operands.size(); i += 2) {
    const NodeId value = in_rising_order(node.operands[i], node.op);
    const NodeId steps = integer(ScalarOp::mul, iota(out_[value].shape[dim]), out_.number(std::abs(node.op.step)));
    values.push_back(value);
    positions.push_back(integer(ScalarOp::add, steps, node.operands[i + 1]));
  }
  const NodeId all = out_.cat(values, dim);
  const trace::Op op{.primitive = Primitive::scatter_add, .dtype = node.op.dtype, .dim = node.op.dim};
  return out_.make(
      {.op = op, .shape = node.shape, .operands = {all, along(out_.cat(positions, 0), dim, out_[all].shape)}});
}

NodeId SliceRewriter::overwrite(const GraphNode& node) {
  const int dim = node.op.dim;
  const NodeId base = node.operands[0];
  const NodeId value = node.operands[1];
  if (out_[value].shape[dim] == 0) return base;
  if (node.op.step != 1 || !is_known(node.operands[2])) return selected_overwrite(node);
  const Size start = known(node.operands[2]);
  const Size end = start + out_[value].shape[dim];
  const NodeId before = out_.piece(base, {.dim = dim, .start = 0, .length = start});
  const NodeId after = out_.piece(base, {.dim = dim, .start = end, .length = node.shape[dim] - end});
  return out_.cat({before, value, after}, dim);
}

// The general case: each index gathers the nearest element of the value, and selects it only if that is an exact hit.
NodeId SliceRewriter::selected_overwrite(const GraphNode& node) {
  const int dim = node.op.dim;
  NodeId value = in_rising_order(node.operands[1], node.op);
  const Size length = out_[value].shape[dim];
  const NodeId step = out_.number(std::abs(node.op.step));
  const NodeId distance = integer(ScalarOp::sub, iota(node.shape[dim]), node.operands[2]);
  NodeId nearest = node.op.step == 1 ? distance : integer(ScalarOp::div, distance, step);
  nearest = integer(ScalarOp::min, integer(ScalarOp::max, nearest, out_.number(0)), out_.number(length - 1));
  NodeId is_inside = out_.pointwise(ScalarOp::eq, kBool, {integer(ScalarOp::mul, nearest, step), distance});
  if (!out_.facts().is_at_most(1, length)) {
    // An empty value has no nearest element, so it gets one that is never selected.
    const NodeId exists = out_.pointwise(ScalarOp::le, kBool, {out_.number(0), nearest});
    is_inside = out_.pointwise(ScalarOp::bit_and, kBool, {is_inside, exists});
    nearest = integer(ScalarOp::max, nearest, out_.number(0));
    value = out_.cat({value, out_.filled(node.op.dtype, trace::with_extent(node.shape, dim, 1), 0)}, dim);
  }

  const trace::Op op{.primitive = Primitive::gather, .dtype = node.op.dtype, .dim = node.op.dim};
  const NodeId stretched =
      out_.make({.op = op, .shape = node.shape, .operands = {value, along(nearest, dim, node.shape)}});
  return out_.pointwise(ScalarOp::select, node.op.dtype,
                        {along(is_inside, dim, node.shape), stretched, node.operands[0]});
}

NodeId SliceRewriter::in_rising_order(NodeId value, const trace::Op& op) {
  if (op.step > 0) return value;
  return out_.piece(value, {.dim = op.dim, .start = 0, .length = out_[value].shape[op.dim], .step = -1});
}

// Lays a vector along `dim`, and repeats it along the others.
NodeId SliceRewriter::along(NodeId vector, int dim, const Shape& shape) {
  return out_.expand(out_.reshape(vector, trace::with_extent(Shape(rank(shape), 1), dim, shape[dim])), shape);
}

NodeId SliceRewriter::iota(const Size& length) {
  return out_.make({.op = {.primitive = Primitive::iota, .dtype = kInt64}, .shape = {length}, .operands = {}});
}

}  // namespace weft::jit
