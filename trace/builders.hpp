// One function for each primitive, which records a node and infers its shape. The caller has validated the arguments.
#pragma once

#include <cstdint>
#include <span>

#include "trace/callee.hpp"
#include "trace/range.hpp"

namespace weft::trace {

struct Region {
  Size start = 0;
  Value value;
};

// `value` as a pending node with no other owner, so the caller may set its fields. A shared one gets a no-op reshape.
Value unshared(Value value);

// For a node that is being recorded. Throws if it is on another device already.
void inherit_device(Node& node, DeviceId device);

namespace detail {
Value assign_device(Value value, DeviceId device);
}  // namespace detail

// Assigns `device` to `value` if it has none yet. Other nodes inherit the device of their operands.
inline Value placed(Value value, DeviceId device) {
  return value.node().device == kUnplaced ? detail::assign_device(std::move(value), device) : std::move(value);
}

Value input(ScalarType dtype, ShapeRef shape, Data data, DeviceId device = kHost);
Value scalar(ScalarType dtype, uint64_t bits);
Value constant(ScalarType dtype, uint64_t bits);
// An int64 of rank 0, whose value is an argument of the plan.
Value size_value(const Size& size);
Value zero_filled(ScalarType dtype, ShapeRef shape);
Value iota(ScalarType dtype, ShapeRef shape);

// The dtype that kernels hold uint16, uint32 or uint64 in. Any other is its own.
constexpr ScalarType signed_dtype(ScalarType dtype) {
  return isBarebonesUnsignedType(dtype) ? weft::detail::signed_dtype_of_size(elementSize(dtype)) : dtype;
}

Value cast(const Value& source, ScalarType dtype);
// The same bits, as another dtype of their size.
Value bitcast(const Value& source, ScalarType dtype);
Value pointwise(ScalarOp op, const Value& a);
Value pointwise(ScalarOp op, const Value& a, const Value& b);
Value pointwise(ScalarOp op, const Value& a, const Value& b, const Value& c);

Value reshape(const Value& source, ShapeRef shape);
// Between complex numbers, and float32 or float64 with a last dim of their two parts.
Value as_pairs(const Value& source);
Value as_complex(const Value& pairs);
Value permute(const Value& source, IntArrayRef order);
Value expand(const Value& source, ShapeRef shape);
// Both read `range`. A piece is one result of a split, whose start rarely changes, so the pieces' gradients join into
// one cat. A slice's start is an operand, and its gradient is a `regions` node.
Value piece(const Value& source, const Range& range);
Value slice(const Value& source, const Range& range);
// The last window must end at the last index of `dim`.
Value unfold(const Value& source, int dim, const Window& window);
Value barrier(const Value& source, std::span<const Value> dependencies);

Value cat(std::span<const Value> pieces, int dim);
Value regions(ShapeRef shape, int dim, int32_t step, std::span<const Region> parts);
Value overwrite(const Value& base, const Range& range, const Value& value);

Value reduce(ScalarOp op, const Value& source, DimSet dims, bool keep_dims);
Value matmul(const Value& a, const Value& b);
Value indirect_matmul(const Value& a, int row_dims, bool is_transposed, const Value& b);
Value gather(const Value& source, int dim, const Value& index);
Value scatter_add(const Value& values, int dim, const Value& index, const Size& extent);
// These four take int32, int64, float32 or float64, of rank 1 or more.
Value scatter_reduce(ScalarOp combiner, const Value& values, int dim, const Value& index, const Size& extent);
Value argsort(const Value& source, int dim, bool descending);
Value cumsum(const Value& source, int dim);
Value scan(ScalarOp combiner, const Value& source, int dim);

// `is_exact` promises that there are as many rows as the mask has true elements.
Value compact(const Value& source, const Value& mask, const Size& rows, bool is_exact);
Value spread(const Value& rows, const Value& mask, bool is_exact);

// A node that has a callee: a library kernel, or a tuple, which has no type.
Value call_node(Primitive primitive, std::shared_ptr<Callee> callee, Operands operands, const ValueType& type = {});
Value result(const Value& tuple, int64_t position, const ValueType& type);
// Records an op as one `call` node, and returns its results.
Operands call(std::shared_ptr<Composite> callee, Operands operands);
// `previous_call`, if set, is an external node that must run first. The new node inherits no error status.
Value external(std::span<const Value> inputs, const Value& previous_call, std::shared_ptr<Callee> callee);

}  // namespace weft::trace
