#include "trace/builders.hpp"

#include <bit>
#include <cassert>

#include "trace/error_status.hpp"
#include "trace/symbol.hpp"

namespace weft::trace {

void inherit_device(Node& node, DeviceId device) {
  if (device == node.device || device == kUnplaced) return;
  if (node.device != kUnplaced) [[unlikely]] {
    const bool is_pointwise = node.op.primitive == Primitive::pointwise;
    throw_mixed_devices(is_pointwise ? info(node.op.scalar_op).name : info(node.op.primitive).name, node.device,
                        device);
  }
  node.device = device;
}

namespace {

[[gnu::always_inline]] inline void add_operand(Node& node, const Value& operand) {
  inherit_device(node, operand.node().device);
  node.operands.push_back(operand);
  inherit_errors(node, operand.node());
}

// For a new node that may have sizes which its operands lack.
Value depending_on_sizes(Value value) {
  Node& node = value.node();
  if (!has_symbols(node)) return value;
  for_each_leaf(node, [&](const Symbol& leaf) {
    if (leaf.is_specialized() || !leaf.source) return;  // A Graph's symbols have no source.
    inherit_device(node, leaf.source.node().device);
    inherit_errors(node, leaf.source.node());
  });
  return value;
}

template <class... Values>
Value record(const Op& op, ShapeRef shape, const Values&... operands) {
  Ref<Node> node = Node::make(op, shape);
  (add_operand(*node, operands), ...);
  return Value(std::move(node));
}

Op along(Primitive primitive, ScalarType dtype, int dim, int32_t step = 1, Payload payload = {}) {
  return {.primitive = primitive, .dtype = dtype, .dim = static_cast<int8_t>(dim), .step = step, .payload = payload};
}

// Kernels hold a complex number as its parts, and an unsigned one as a signed one. Few ops are the same on those.
bool is_held_in_another_dtype(ScalarType dtype) { return dtype >= kComplexFloat; }

void check_real(std::string_view op, ScalarType dtype) {
  WEFT_CHECK(!is_held_in_another_dtype(dtype), op, ": ", isComplexType(dtype) ? "complex" : dtype_name(dtype),
             " tensors are not supported");
}

[[gnu::cold]] void check_pointwise(ScalarOp op, ScalarType dtype) {
  using enum ScalarOp;
  if (is_any_of(op, neg, add, sub, select)) return;
  if (isComplexType(dtype) || !is_any_of(op, mul, eq, ne, bit_and, bit_or, bit_xor)) check_real(info(op).name, dtype);
}

Value real_constant(double number) { return constant(kFloat64, std::bit_cast<uint64_t>(number)); }

// A cast to or from uint16, uint32 or uint64, in terms of the signed type of that size.
Value cast_of_unsigned(const Value& source, ScalarType dtype) {
  using enum ScalarOp;
  if (isBarebonesUnsignedType(dtype)) {
    if (dtype != kUInt64 || !isDifferentiableType(source.dtype()))
      return trace::bitcast(trace::cast(source, signed_dtype(dtype)), dtype);
    const Value x = trace::cast(source, kFloat64);
    const Value is_high = pointwise(le, real_constant(0x1p63), x);
    return trace::cast(trace::cast(pointwise(select, is_high, pointwise(sub, x, real_constant(0x1p64)), x), kInt64),
                       dtype);
  }
  const Value bits = trace::bitcast(source, signed_dtype(source.dtype()));
  if (!isDifferentiableType(dtype) && elementSize(dtype) <= elementSize(bits.dtype())) return trace::cast(bits, dtype);
  if (source.dtype() == kUInt16)
    return trace::cast(pointwise(bit_and, trace::cast(bits, kInt32), constant(kInt32, UINT16_MAX)), dtype);
  const Value low = pointwise(bit_and, trace::cast(bits, kInt64), constant(kInt64, UINT32_MAX));
  if (source.dtype() == kUInt32) return trace::cast(low, dtype);
  // float64 holds each half exactly, so their sum is rounded once.
  const Value high = trace::cast(pointwise(sub, bits, low), kFloat64);
  const Value carry = pointwise(select, pointwise(lt, high, real_constant(0)), real_constant(0x1p64), real_constant(0));
  return trace::cast(pointwise(add, pointwise(add, high, carry), trace::cast(low, kFloat64)), dtype);
}

// Every operand but select's condition has the dtype of the last.
template <class... Values>
[[gnu::always_inline]] inline Value record_pointwise(ScalarOp op, ScalarType operand_dtype, const Value& first,
                                                     const Values&... rest) {
  assert(info(op).arity == 1 + sizeof...(rest) && ((rest.dtype() == operand_dtype) && ...));
  assert(first.dtype() == (op == ScalarOp::select ? kBool : operand_dtype));
  if (is_held_in_another_dtype(operand_dtype)) check_pointwise(op, operand_dtype);
  const ScalarType dtype = is_comparison(op) ? kBool : operand_dtype;
  Value result =
      record({.primitive = Primitive::pointwise, .scalar_op = op, .dtype = dtype}, first.shape(), first, rest...);
  const bool broadcasts =
      ((rest.shape().empty() || rest.shape() == first.shape() || broadcast_with(result.node().shape, rest.shape())) &&
       ...);
  WEFT_CHECK(broadcasts, info(op).name, ": the operands' shapes do not broadcast");
  return result;
}

bool is_whole(const Value& source, const Range& range) {
  return range.length == source.shape()[range.dim] && range.step == 1;
}

}  // namespace

Value unshared(Value value) {
  if (value.node().references() == 1 && !is_ready(value)) return value;
  return record({.primitive = Primitive::reshape, .dtype = value.dtype()}, value.shape(), value);
}

Value detail::assign_device(Value value, DeviceId device) {
  value = unshared(std::move(value));
  value.node().device = device;
  return value;
}

Value input(ScalarType dtype, ShapeRef shape, Data data, DeviceId device) {
  Value result = record({.primitive = Primitive::input, .dtype = dtype}, shape);
  result.node().device = device;
  result.node().data = std::move(data);
  result.node().state.store(State::ready, std::memory_order_relaxed);
  return result;
}

Value scalar(ScalarType dtype, uint64_t bits) {
  return record({.primitive = Primitive::scalar, .dtype = dtype, .payload = Payload::bits(bits)}, {});
}

Value constant(ScalarType dtype, uint64_t bits) {
  return record({.primitive = Primitive::constant, .dtype = dtype, .payload = Payload::bits(bits)}, {});
}

Value size_value(const Size& size) {
  if (size.is_constant()) return scalar(kInt64, static_cast<uint64_t>(size.constant()));
  Value result = record({.primitive = Primitive::size, .dtype = kInt64}, {});
  result.node().amount = size;
  return depending_on_sizes(std::move(result));
}

Value zero_filled(ScalarType dtype, ShapeRef shape) { return expand(constant(dtype, 0), shape); }

Value iota(ScalarType dtype, ShapeRef shape) {
  return depending_on_sizes(record({.primitive = Primitive::iota, .dtype = dtype}, shape));
}

Value cast(const Value& source, ScalarType dtype) {
  if (source.dtype() == dtype) return source;
  if (isBarebonesUnsignedType(std::max(source.dtype(), dtype))) [[unlikely]]
    return cast_of_unsigned(source, dtype);
  return record({.primitive = Primitive::pointwise, .scalar_op = ScalarOp::cast, .dtype = dtype}, source.shape(),
                source);
}

Value bitcast(const Value& source, ScalarType dtype) {
  return record({.primitive = Primitive::pointwise, .scalar_op = ScalarOp::bitcast, .dtype = dtype}, source.shape(),
                source);
}

Value pointwise(ScalarOp op, const Value& a) { return record_pointwise(op, a.dtype(), a); }

Value pointwise(ScalarOp op, const Value& a, const Value& b) { return record_pointwise(op, b.dtype(), a, b); }

Value pointwise(ScalarOp op, const Value& a, const Value& b, const Value& c) {
  return record_pointwise(op, c.dtype(), a, b, c);
}

Value reshape(const Value& source, ShapeRef shape) {
  assert(numel(shape) == numel(source.shape()));
  if (shape == source.shape()) return source;
  return record({.primitive = Primitive::reshape, .dtype = source.dtype()}, shape, source);
}

Value as_pairs(const Value& source) {
  Shape shape = source.shape();
  shape.push_back(2);
  return record({.primitive = Primitive::reshape, .dtype = toRealValueType(source.dtype())}, shape, source);
}

Value as_complex(const Value& pairs) {
  assert(pairs.shape().back() == 2);
  const ScalarType dtype = toComplexType(pairs.dtype());
  return record({.primitive = Primitive::reshape, .dtype = dtype}, ShapeRef(pairs.shape()).slice(0, pairs.rank() - 1),
                pairs);
}

Value permute(const Value& source, IntArrayRef order) {
  if (std::ranges::is_sorted(order)) return source;
  const Op op{.primitive = Primitive::permute, .dtype = source.dtype(), .payload = Payload::order(order)};
  return record(op, permuted(source.shape(), order), source);
}

Value expand(const Value& source, ShapeRef shape) {
  assert(broadcasts_to(source.shape(), shape));
  if (shape == source.shape()) return source;
  return depending_on_sizes(record({.primitive = Primitive::expand, .dtype = source.dtype()}, shape, source));
}

Value piece(const Value& source, const Range& range) {
  const Op op = along(Primitive::piece, source.dtype(), range.dim, range.step);
  Value result = record(op, with_extent(source.shape(), range.dim, range.length), source);
  result.node().amount = range.start;
  return depending_on_sizes(std::move(result));
}

Value slice(const Value& source, const Range& range) {
  if (is_whole(source, range)) return source;
  const Op op = along(Primitive::slice, source.dtype(), range.dim, range.step);
  const Shape shape = with_extent(source.shape(), range.dim, range.length);
  return depending_on_sizes(record(op, shape, source, size_value(range.start)));
}

Value unfold(const Value& source, int dim, const Window& window) {
  Shape shape = with_extent(source.shape(), dim, window.count_in(source.shape()[dim]));
  assert(source.shape()[dim] == window.extent_of(shape[dim]));
  shape.insert(shape.begin() + dim + 1, window.size);
  const auto stride = static_cast<int32_t>(window.stride);
  return record(along(Primitive::unfold, source.dtype(), dim, stride, Payload::dilation(window.dilation)), shape,
                source);
}

Value barrier(const Value& source, std::span<const Value> dependencies) {
  Value result = record({.primitive = Primitive::barrier, .dtype = source.dtype()}, source.shape(), source);
  for (const Value& dependency : dependencies) {
    if (numel(dependency.shape()) != 0) add_operand(result.node(), dependency);
  }
  return result;
}

Value cat(std::span<const Value> pieces, int dim) {
  const Value& first = pieces.front();
  Value result = record(along(Primitive::cat, first.dtype(), dim), with_extent(first.shape(), dim, 0));
  result.node().operands.reserve(pieces.size());
  for (const Value& piece : pieces) {
    add_operand(result.node(), piece);
    result.node().shape[dim] += piece.shape()[dim];
  }
  return result;
}

Value regions(ShapeRef shape, int dim, int32_t step, std::span<const Region> parts) {
  Value result = depending_on_sizes(record(along(Primitive::regions, parts.front().value.dtype(), dim, step), shape));
  for (const Region& part : parts) {
    add_operand(result.node(), part.value);
    add_operand(result.node(), size_value(part.start));
  }
  return result;
}

Value overwrite(const Value& base, const Range& range, const Value& value) {
  if (is_whole(base, range)) return value;
  const Op op = along(Primitive::overwrite, base.dtype(), range.dim, range.step);
  return record(op, base.shape(), base, value, size_value(range.start));
}

Value reduce(ScalarOp op, const Value& source, DimSet dims, bool keep_dims) {
  if (op != ScalarOp::add) check_real(info(op).name, source.dtype());
  if (dims == 0) return source;
  const Op reduction{
      .primitive = Primitive::reduce, .scalar_op = op, .dtype = source.dtype(), .payload = Payload::dims(dims)};
  return record(reduction, reduced_shape(source.shape(), dims, keep_dims), source);
}

Value matmul(const Value& a, const Value& b) {
  check_real("matmul", a.dtype());
  const int rows_dim = a.rank() - 2;
  Shape shape = to_shape(ShapeRef(a.shape()).slice(0, rows_dim));
  const bool broadcasts = broadcast_with(shape, ShapeRef(b.shape()).slice(0, rows_dim));
  WEFT_CHECK(broadcasts && a.shape().back() == b.shape()[rows_dim], "matmul: shapes ", ShapeRef(a.shape()), " and ",
             ShapeRef(b.shape()), " cannot be multiplied");
  shape.push_back(a.shape()[rows_dim]);
  shape.push_back(b.shape().back());
  return record({.primitive = Primitive::matmul, .dtype = a.dtype()}, shape, a, b);
}

Value indirect_matmul(const Value& a, int row_dims, bool is_transposed, const Value& b) {
  const ShapeRef shape = a.shape();
  const Size rows = numel(is_transposed ? shape.slice(row_dims) : shape.slice(0, row_dims));
  const Op op = along(Primitive::indirect_matmul, a.dtype(), row_dims, 1, Payload::flag(is_transposed));
  return record(op, {rows, b.shape().back()}, a, b);
}

Value gather(const Value& source, int dim, const Value& index) {
  return record(along(Primitive::gather, source.dtype(), dim), index.shape(), source, index);
}

Value scatter_add(const Value& values, int dim, const Value& index, const Size& extent) {
  const Op op = along(Primitive::scatter_add, values.dtype(), dim);
  return depending_on_sizes(record(op, with_extent(values.shape(), dim, extent), values, index));
}

Value scatter_reduce(ScalarOp combiner, const Value& values, int dim, const Value& index, const Size& extent) {
  check_real("scatter_reduce", values.dtype());
  Op op = along(Primitive::scatter_reduce, values.dtype(), dim);
  op.scalar_op = combiner;
  return depending_on_sizes(record(op, with_extent(values.shape(), dim, extent), values, index));
}

Value argsort(const Value& source, int dim, bool descending) {
  check_real("sort", source.dtype());
  return record(along(Primitive::argsort, kInt64, dim, 1, Payload::flag(descending)), source.shape(), source);
}

Value cumsum(const Value& source, int dim) {
  return record(along(Primitive::cumsum, source.dtype(), dim), source.shape(), source);
}

Value scan(ScalarOp combiner, const Value& source, int dim) {
  check_real("scan", source.dtype());
  Op op = along(Primitive::scan, source.dtype(), dim);
  op.scalar_op = combiner;
  return record(op, source.shape(), source);
}

Value compact(const Value& source, const Value& mask, const Size& rows, bool is_exact) {
  assert(ShapeRef(source.shape()).slice(0, mask.rank()) == mask.shape());
  Shape shape = to_shape(ShapeRef(source.shape()).slice(mask.rank()));
  shape.insert(shape.begin(), rows);
  const Op op{.primitive = Primitive::compact, .dtype = source.dtype(), .payload = Payload::flag(is_exact)};
  return depending_on_sizes(record(op, shape, source, mask));
}

Value spread(const Value& rows, const Value& mask, bool is_exact) {
  Shape shape = mask.shape();
  shape.insert(shape.end(), rows.shape().begin() + 1, rows.shape().end());
  return record({.primitive = Primitive::spread, .dtype = rows.dtype(), .payload = Payload::flag(is_exact)}, shape,
                rows, mask);
}

Value call_node(Primitive primitive, std::shared_ptr<Callee> callee, Operands operands, const ValueType& type) {
  Value result = record({.primitive = primitive, .dtype = type.dtype}, type.shape);
  Node& node = result.node();
  node.side = std::make_unique<SideRecord>();
  node.side->callee = std::move(callee);
  node.operands = std::move(operands);
  for (const Value& operand : node.operands) {
    inherit_device(node, operand.node().device);
    inherit_errors(node, operand.node());
  }
  return result;
}

Value result(const Value& tuple, int64_t position, const ValueType& type) {
  const Op op{.primitive = Primitive::result, .dtype = type.dtype, .payload = Payload::position(position)};
  return record(op, type.shape, tuple);
}

Operands call(std::shared_ptr<Composite> callee, Operands operands) {
  const ValueTypes types = callee->shape_rule(ShapeRule(operands));
  Operands results;
  if (types.size() == 1) {
    results.push_back(call_node(Primitive::call, std::move(callee), std::move(operands), types.front()));
    return results;
  }
  const Value tuple = call_node(Primitive::call, std::move(callee), std::move(operands));
  tuple.node().op.payload = Payload::flag(true);
  results.reserve(types.size());
  for (const ValueType& type : types) results.push_back(result(tuple, std::ssize(results), type));
  return results;
}

Value external(std::span<const Value> inputs, const Value& previous_call, std::shared_ptr<Callee> callee) {
  const Op op{.primitive = Primitive::external, .dtype = kBool, .payload = Payload::count(std::ssize(inputs))};
  Value result = record(op, {Size(0)});
  Node& node = result.node();
  node.operands.insert(node.operands.end(), inputs.begin(), inputs.end());
  if (previous_call) node.operands.push_back(previous_call);
  for (const Value& input : inputs)
    node.cancellable_in_step = std::max(node.cancellable_in_step, input.node().cancellable_in_step);
  node.side = std::make_unique<SideRecord>(SideRecord{.callee = std::move(callee)});
  node.device = kHost;
  return result;
}

}  // namespace weft::trace
