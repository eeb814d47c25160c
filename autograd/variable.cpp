#include "autograd/variable.hpp"

#include <algorithm>
#include <bit>
#include <cassert>
#include <vector>

#include "autograd/vjp.hpp"

namespace weft::ad {
namespace {

// No other thread may see `result` yet, since this reads its op.
Ref<GradNode> grad_node_of(const Value& result) { return GradNode::make(result.node().op, result.shape()); }

// Gives `result` a GradNode if any operand has one, and saves only the values that its VJP will read.
template <class... Values>
Variable attach(Value result, const Values&... operands) {
  if (!(operands.grad_node || ...) || !isDifferentiableType(result.dtype())) return Variable(std::move(result));
  Ref<GradNode> grad_node = grad_node_of(result);
  (grad_node->operands.emplace_back(Value(), operands.grad_node), ...);

  const SavedValues saved = saved_values(*grad_node);
  size_t position = 0;
  bool saves_only_numbers = !saved.result;
  const auto save = [&](const Variable& operand) {
    if (saved.has(position)) {
      grad_node->operands[position].value = operand.value;
      saves_only_numbers = saves_only_numbers && is_number(operand);
    }
    ++position;
  };
  (save(operands), ...);
  grad_node->saves_only_constants = saves_only_numbers;
  if (saved.result) grad_node->result = result;
  return Variable(std::move(result), std::move(grad_node));
}

// A no-op builder returns its source, whose node may be shared and so must not be inspected.
bool is_same(const Value& result, const Variable& source) { return &result.node() == &source.value.node(); }

Variable attach_unless_same(Value result, const Variable& source) {
  return is_same(result, source) ? source : attach(std::move(result), source);
}

Variable with_range(Variable result, const Range& range) {
  if (result.grad_node) result.grad_node->ranges.push_back(range);
  return result;
}

uint64_t constant_bits(ScalarType dtype, double number) {
  if (dtype == kFloat64) return std::bit_cast<uint64_t>(number);
  if (dtype == kFloat32) return std::bit_cast<uint32_t>(static_cast<float>(number));
  if (dtype == kInt32) return static_cast<uint32_t>(static_cast<int32_t>(number));
  assert(dtype == kInt64 || number == 0);
  return static_cast<uint64_t>(static_cast<int64_t>(number));
}

}  // namespace

Ref<GradNode> leaf_grad_node(ScalarType dtype, ShapeRef shape, std::weak_ptr<GradientSink> sink) {
  Ref<GradNode> grad_node = GradNode::make(trace::Op{.primitive = trace::Primitive::input, .dtype = dtype}, shape);
  grad_node->sink = std::move(sink);
  grad_node->has_tensor.store(true, std::memory_order_relaxed);
  return grad_node;
}

Variable constant(ScalarType dtype, double number) {
  return Variable(trace::constant(dtype, constant_bits(toRealValueType(dtype), number)));
}

Variable zeros(ScalarType dtype, ShapeRef shape) { return Variable(trace::zero_filled(dtype, shape)); }

Variable cast(const Variable& source, ScalarType dtype) {
  return source.dtype() == dtype ? source : attach(trace::cast(source.value, dtype), source);
}

Variable pointwise(ScalarOp op, const Variable& a) { return attach(trace::pointwise(op, a.value), a); }

Variable pointwise(ScalarOp op, const Variable& a, const Variable& b) {
  return attach(trace::pointwise(op, a.value, b.value), a, b);
}

Variable select(const Variable& condition, const Variable& if_true, const Variable& if_false) {
  Value result = trace::pointwise(ScalarOp::select, condition.value, if_true.value, if_false.value);
  return attach(std::move(result), condition, if_true, if_false);
}

Variable reshape(const Variable& source, ShapeRef shape) {
  return shape == source.shape() ? source : attach(trace::reshape(source.value, shape), source);
}

Variable as_pairs(const Variable& source) { return attach(trace::as_pairs(source.value), source); }

Variable as_complex(const Variable& pairs) { return attach(trace::as_complex(pairs.value), pairs); }

Variable permute(const Variable& source, IntArrayRef order) {
  return attach_unless_same(trace::permute(source.value, order), source);
}

Variable transpose_matrices(const Variable& source) {
  return permute(source, trace::order_swapping(source.rank(), source.rank() - 2, source.rank() - 1));
}

Variable expand(const Variable& source, ShapeRef shape) {
  return shape == source.shape() ? source : attach(trace::expand(source.value, shape), source);
}

Variable piece(const Variable& source, const Range& range) {
  return with_range(attach(trace::piece(source.value, range), source), range);
}

Variable slice(const Variable& source, const Range& range) {
  Value value = trace::slice(source.value, range);
  return is_same(value, source) ? source : with_range(attach(std::move(value), source), range);
}

Variable cat(std::span<const Variable> pieces, int dim) {
  trace::SmallVector<Value, 8> values;
  for (const Variable& piece : pieces) values.push_back(piece.value);
  Variable result(trace::cat(values, dim));
  if (std::ranges::none_of(pieces, [](const Variable& piece) { return piece.grad_node != nullptr; })) return result;

  result.grad_node = grad_node_of(result.value);
  Size start = 0;
  for (const Variable& piece : pieces) {
    result.grad_node->operands.emplace_back(Value(), piece.grad_node);
    result.grad_node->ranges.push_back({.dim = dim, .start = start, .length = piece.shape()[dim]});
    start += piece.shape()[dim];
  }
  return result;
}

Variable overwrite(const Variable& base, const Range& range, const Variable& value) {
  Value changed = trace::overwrite(base.value, range, value.value);
  return is_same(changed, value) ? value : with_range(attach(std::move(changed), base, value), range);
}

Variable regions(ShapeRef shape, std::span<const Region> parts) {
  std::vector<trace::Region> values;
  values.reserve(parts.size());
  for (const Region& part : parts) values.push_back({.start = part.range.start, .value = part.value.value});
  Variable result(trace::regions(shape, parts.front().range.dim, parts.front().range.step, values));
  if (std::ranges::none_of(parts, [](const Region& part) { return part.value.grad_node != nullptr; })) return result;

  result.grad_node = grad_node_of(result.value);
  for (const Region& part : parts) {
    result.grad_node->operands.emplace_back(Value(), part.value.grad_node);
    result.grad_node->ranges.push_back(part.range);
  }
  return result;
}

Variable reduce(ScalarOp op, const Variable& source, DimSet dims, bool keep_dims) {
  return attach_unless_same(trace::reduce(op, source.value, dims, keep_dims), source);
}

Variable sum_to(const Variable& source, ShapeRef shape) {
  if (shape == source.shape()) return source;
  const int lead = source.rank() - trace::rank(shape);
  DimSet dims = trace::all_dims(lead);
  for (int dim = lead; dim < source.rank(); ++dim) {
    if (shape[dim - lead] != source.shape()[dim]) dims |= trace::only_dim(dim);
  }
  // 16-bit floats reach here only through views and selects. They are summed in float32, and rounded once.
  const ScalarType wide = promoteTypes(source.dtype(), kFloat32);
  return reshape(cast(reduce(ScalarOp::add, cast(source, wide), dims, lead == 0), source.dtype()), shape);
}

Variable matmul(const Variable& a, const Variable& b) { return attach(trace::matmul(a.value, b.value), a, b); }

Variable gather(const Variable& source, int dim, const Variable& index) {
  return attach(trace::gather(source.value, dim, index.value), source, index);
}

Variable scatter_add(const Variable& values, int dim, const Variable& index, const Size& extent) {
  return attach(trace::scatter_add(values.value, dim, index.value, extent), values, index);
}

Variable cumsum(const Variable& source, int dim) { return attach(trace::cumsum(source.value, dim), source); }

Variable compact(const Variable& source, const Variable& mask, const Size& rows, bool is_exact) {
  return attach(trace::compact(source.value, mask.value, rows, is_exact), source, mask);
}

Variable spread(const Variable& rows, const Variable& mask, bool is_exact) {
  return attach(trace::spread(rows.value, mask.value, is_exact), rows, mask);
}

Variable flip(const Variable& source, int dim) {
  return piece(source, {.dim = dim, .start = 0, .length = source.shape()[dim], .step = -1});
}

Variable sign(const Variable& source) {
  const Variable zero = zero_like(source);
  return cast(zero < source, source.dtype()) - cast(source < zero, source.dtype());
}

}  // namespace weft::ad
