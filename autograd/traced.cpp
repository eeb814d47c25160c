#include "autograd/traced.hpp"

#include <algorithm>
#include <bit>
#include <cassert>
#include <vector>

#include "autograd/rules.hpp"

namespace weft::autograd {
namespace {

// Starts the history of `result`, which no other thread can see yet.
Ref<History> history_of(const Value& result) { return History::make(result.node().op, result.shape()); }

// Gives `result` a history if any operand has one, saving just the values that its gradient rule will read.
template <class... Values>
Traced attach(Value result, const Values&... operands) {
  if (!(operands.history || ...) || !isDifferentiableType(result.dtype())) return Traced(std::move(result));
  Ref<History> history = history_of(result);
  (history->operands.emplace_back(Value(), operands.history), ...);

  const SavedValues saved = saved_values(*history);
  size_t position = 0;
  bool saves_only_numbers = !saved.result;
  const auto save = [&](const Traced& operand) {
    if (saved.operands.test(position)) {
      history->operands[position].value = operand.value;
      saves_only_numbers = saves_only_numbers && is_number(operand);
    }
    ++position;
  };
  (save(operands), ...);
  history->saves_only_constants = saves_only_numbers;
  if (saved.result) history->result = result;
  return Traced(std::move(result), std::move(history));
}

// A builder that has nothing to do returns its source, whose node is not ours to inspect.
bool is_same(const Value& result, const Traced& source) { return &result.node() == &source.value.node(); }

Traced attach_unless_same(Value result, const Traced& source) {
  return is_same(result, source) ? source : attach(std::move(result), source);
}

Traced with_range(Traced result, const Range& range) {
  if (result.history) result.history->ranges.push_back(range);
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

Ref<History> leaf_history(ScalarType dtype, ShapeRef shape, std::weak_ptr<GradientSink> sink) {
  Ref<History> history = History::make(trace::Op{.primitive = trace::Primitive::input, .dtype = dtype}, shape);
  history->sink = std::move(sink);
  history->has_tensor.store(true, std::memory_order_relaxed);
  return history;
}

Traced constant(ScalarType dtype, double number) {
  return Traced(trace::constant(dtype, constant_bits(toRealValueType(dtype), number)));
}

Traced zeros(ScalarType dtype, ShapeRef shape) { return Traced(trace::zero_filled(dtype, shape)); }

Traced cast(const Traced& source, ScalarType dtype) {
  return attach_unless_same(trace::cast(source.value, dtype), source);
}

Traced pointwise(ScalarOp op, const Traced& a) { return attach(trace::pointwise(op, a.value), a); }

Traced pointwise(ScalarOp op, const Traced& a, const Traced& b) {
  return attach(trace::pointwise(op, a.value, b.value), a, b);
}

Traced select(const Traced& condition, const Traced& if_true, const Traced& if_false) {
  Value result = trace::pointwise(ScalarOp::select, condition.value, if_true.value, if_false.value);
  return attach(std::move(result), condition, if_true, if_false);
}

Traced reshape(const Traced& source, ShapeRef shape) {
  return attach_unless_same(trace::reshape(source.value, shape), source);
}

Traced as_pairs(const Traced& source) { return attach(trace::as_pairs(source.value), source); }

Traced as_complex(const Traced& pairs) { return attach(trace::as_complex(pairs.value), pairs); }

Traced permute(const Traced& source, IntArrayRef order) {
  return attach_unless_same(trace::permute(source.value, order), source);
}

Traced transpose_matrices(const Traced& source) {
  return permute(source, trace::order_swapping(source.rank(), source.rank() - 2, source.rank() - 1));
}

Traced expand(const Traced& source, ShapeRef shape) {
  return attach_unless_same(trace::expand(source.value, shape), source);
}

Traced piece(const Traced& source, const Range& range) {
  return with_range(attach(trace::piece(source.value, range), source), range);
}

Traced slice(const Traced& source, const Range& range) {
  Value value = trace::slice(source.value, range);
  return is_same(value, source) ? source : with_range(attach(std::move(value), source), range);
}

Traced windows(const Traced& source, int dim, const trace::Sliding& sliding) {
  return attach(trace::windows(source.value, dim, sliding), source);
}

Traced cat(std::span<const Traced> pieces, int dim) {
  trace::SmallVector<Value, 8> values;
  for (const Traced& piece : pieces) values.push_back(piece.value);
  Traced result(trace::cat({values.data(), values.size()}, dim));
  if (std::ranges::none_of(pieces, [](const Traced& piece) { return piece.history != nullptr; })) return result;

  result.history = history_of(result.value);
  Size start = 0;
  for (const Traced& piece : pieces) {
    result.history->operands.emplace_back(Value(), piece.history);
    result.history->ranges.push_back({.dim = dim, .start = start, .length = piece.shape()[dim]});
    start += piece.shape()[dim];
  }
  return result;
}

Traced overwrite(const Traced& base, const Range& range, const Traced& value) {
  Value changed = trace::overwrite(base.value, range, value.value);
  return is_same(changed, value) ? value : with_range(attach(std::move(changed), base, value), range);
}

Traced regions(ShapeRef shape, std::span<const Region> parts) {
  std::vector<trace::Region> values;
  values.reserve(parts.size());
  for (const Region& part : parts) values.push_back({.start = part.range.start, .value = part.value.value});
  Traced result(trace::regions(shape, parts.front().range.dim, parts.front().range.step, values));
  if (std::ranges::none_of(parts, [](const Region& part) { return part.value.history != nullptr; })) return result;

  result.history = history_of(result.value);
  for (const Region& part : parts) {
    result.history->operands.emplace_back(Value(), part.value.history);
    result.history->ranges.push_back(part.range);
  }
  return result;
}

Traced reduce(ScalarOp op, const Traced& source, DimSet dims, bool keep_dims) {
  return attach_unless_same(trace::reduce(op, source.value, dims, keep_dims), source);
}

Traced sum_to(const Traced& source, ShapeRef shape) {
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

Traced matmul(const Traced& a, const Traced& b) { return attach(trace::matmul(a.value, b.value), a, b); }

Traced gather(const Traced& source, int dim, const Traced& index) {
  return attach(trace::gather(source.value, dim, index.value), source, index);
}

Traced scatter_add(const Traced& values, int dim, const Traced& index, const Size& extent) {
  return attach(trace::scatter_add(values.value, dim, index.value, extent), values, index);
}

Traced cumsum(const Traced& source, int dim) { return attach(trace::cumsum(source.value, dim), source); }

Traced compact(const Traced& source, const Traced& mask, const Size& rows, bool is_exact) {
  return attach(trace::compact(source.value, mask.value, rows, is_exact), source, mask);
}

Traced spread(const Traced& rows, const Traced& mask, bool is_exact) {
  return attach(trace::spread(rows.value, mask.value, is_exact), rows, mask);
}

Traced flip(const Traced& source, int dim) {
  return piece(source, {.dim = dim, .start = 0, .length = source.shape()[dim], .step = -1});
}

Traced sign(const Traced& source) {
  const Traced zero = zero_like(source);
  return cast(zero < source, source.dtype()) - cast(source < zero, source.dtype());
}

}  // namespace weft::autograd
