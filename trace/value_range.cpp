#include "trace/value_range.hpp"

#include <algorithm>

namespace weft::trace {
namespace {

constexpr size_t kMostNodesSearched = 32;

// The operands whose elements are the only ones that `node` can hold, if it does no more than choose among them.
std::span<const Value> candidates(const Node& node) {
  const std::span<const Value> operands(node.operands.data(), node.operands.size());
  const ScalarOp op = node.op.scalar_op;
  const bool is_extreme = op == ScalarOp::min || op == ScalarOp::max;
  switch (node.op.primitive) {
    case Primitive::reshape:
    case Primitive::permute:
    case Primitive::expand:
    case Primitive::piece:
    case Primitive::slice:
    case Primitive::guard: return operands.first(1);
    case Primitive::cat: return operands;
    // Of no elements, an extreme is the dtype's limit.
    case Primitive::reduce: {
      const Shape reduced = reduced_shape(operands[0].shape(), ~static_cast<DimSet>(node.op.detail), false);
      return operands.first(is_extreme && is_below(0, numel(reduced)) ? 1 : 0);
    }
    case Primitive::pointwise:
      if (op == ScalarOp::select) return operands.subspan(1);
      return is_extreme || (op == ScalarOp::cast && node.op.dtype == kInt64) ? operands : operands.first(0);
    default: return {};
  }
}

std::optional<Interval> places_in(const Size& count, ScalarType dtype) {
  if (dtype == kInt32 && upper_bound(count) > INT32_MAX) return std::nullopt;
  return Interval{.lowest = 0, .highest = std::max<int64_t>(upper_bound(count) - 1, 0)};
}

std::optional<Interval> own_range(const Node& node) {
  switch (node.op.primitive) {
    case Primitive::iota: return places_in(numel(node.shape), node.op.dtype);
    case Primitive::argsort: return places_in(node.shape[node.op.dim], kInt64);
    case Primitive::size: return range_of(node.amount);
    case Primitive::scalar:
    case Primitive::constant: {
      const int64_t number = node.op.dtype == kInt32 ? static_cast<int32_t>(node.op.detail) : node.op.detail;
      return Interval{.lowest = number, .highest = number};
    }
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<Interval> range_of_elements(const Value& value) {
  Interval all{.lowest = INT64_MAX, .highest = INT64_MIN};
  SmallVector<const Node*, kMostNodesSearched> found{&value.node()};
  for (size_t next = 0; next < found.size(); ++next) {
    const Node& node = *found[next];
    const bool is_wide_integer = node.op.dtype == kInt32 || node.op.dtype == kInt64;
    if (!is_wide_integer || node.state.load(std::memory_order_relaxed) >= State::ready) return std::nullopt;
    if (const std::optional<Interval> range = own_range(node)) {
      all = {.lowest = std::min(all.lowest, range->lowest), .highest = std::max(all.highest, range->highest)};
      continue;
    }
    const std::span<const Value> operands = candidates(node);
    if (operands.empty() || found.size() + operands.size() > kMostNodesSearched) return std::nullopt;
    for (const Value& operand : operands) found.push_back(&operand.node());
  }
  return all;
}

}  // namespace weft::trace
