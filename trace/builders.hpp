// Records primitives, and works out their shapes. Callers have checked their users' arguments already.
#pragma once

#include <cstdint>
#include <span>

#include "trace/node.hpp"
#include "trace/range.hpp"

namespace weft::trace {

struct Region {
  int64_t start = 0;
  Value value;
};

Value input(ScalarType dtype, IntArrayRef shape, Data data);
Value scalar(ScalarType dtype, uint64_t bits);
Value constant(ScalarType dtype, uint64_t bits);
Value zero_filled(ScalarType dtype, IntArrayRef shape);
Value iota(ScalarType dtype, IntArrayRef shape);

Value cast(const Value& source, ScalarType dtype);
Value pointwise(ScalarOp op, const Value& a);
Value pointwise(ScalarOp op, const Value& a, const Value& b);
Value pointwise(ScalarOp op, const Value& a, const Value& b, const Value& c);

Value reshape(const Value& source, IntArrayRef shape);
// Between complex numbers, and float32 or float64 with a last dim of their two parts.
Value as_pairs(const Value& source);
Value as_complex(const Value& pairs);
Value permute(const Value& source, IntArrayRef order);
Value expand(const Value& source, IntArrayRef shape);
// The two read the same. Pieces are expected to stay where they are, so their gradients make one cat.
Value piece(const Value& source, const Range& range);
Value slice(const Value& source, const Range& range);

Value cat(std::span<const Value> pieces, int dim);
Value regions(IntArrayRef shape, int dim, int32_t step, std::span<const Region> parts);
Value overwrite(const Value& base, const Range& range, const Value& value);

Value reduce(ScalarOp op, const Value& source, DimSet dims, bool keep_dims);
Value matmul(const Value& a, const Value& b);
Value gather(const Value& source, int dim, const Value& index);
Value scatter_add(const Value& values, int dim, const Value& index, int64_t extent);
Value scatter_max(const Value& values, int dim, const Value& index, int64_t extent);
// These two take int32, int64, float32 or float64, of rank 1 or more.
Value argsort(const Value& source, int dim, bool descending);
Value cumsum(const Value& source, int dim);

// `witness` is kNoFault, or an index that lies outside [0, bound). With a negative bound, `origin` is the whole
// message. It must outlive the node.
Value guard(const Value& value, const Value& witness, const char* origin, int64_t bound);

// What a storage holds after `value` is written over `previous`.
Value write(const Value& value, const Value& previous);

// `call` is opaque here. If `after` is set, it is an external node that must run first.
Value external(std::span<const Value> inputs, const Value& after, Data call);
Value external_result(const Value& call, int64_t position, ScalarType dtype, IntArrayRef shape);

}  // namespace weft::trace
