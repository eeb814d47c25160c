// The primitives on Variables, which also build the autograd graph. Ops and VJPs are both written with these, so a
// gradient is an ordinary graph: it fuses, and can be differentiated again.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <utility>

#include "autograd/grad_node.hpp"
#include "trace/builders.hpp"

namespace weft::ad {

using trace::DimSet;
using trace::Range;
using trace::ScalarOp;

using Variables = trace::SmallVector<Variable, 3>;

inline bool requires_grad(ArrayRef<Variable> values) {
  return std::ranges::any_of(values, [](const Variable& value) { return value.grad_node != nullptr; });
}

Ref<GradNode> leaf_grad_node(ScalarType dtype, ShapeRef shape, std::weak_ptr<GradientSink> sink);

// Whether it has rank 0 and depends on no tensor, so saving it retains no buffer.
inline bool is_number(const Variable& value) {
  return value.rank() == 0 && value.value.node().device == trace::kUnplaced;
}

// A number that is part of the plan. `dtype` is int32, int64, float32, float64 or complex, unless the number is 0.
Variable constant(ScalarType dtype, double number);
Variable zeros(ScalarType dtype, ShapeRef shape);

Variable cast(const Variable& source, ScalarType dtype);
Variable pointwise(ScalarOp op, const Variable& a);
Variable pointwise(ScalarOp op, const Variable& a, const Variable& b);
Variable select(const Variable& condition, const Variable& if_true, const Variable& if_false);

Variable reshape(const Variable& source, ShapeRef shape);
Variable as_pairs(const Variable& source);
Variable as_complex(const Variable& pairs);
Variable permute(const Variable& source, IntArrayRef order);
Variable transpose_matrices(const Variable& source);
Variable expand(const Variable& source, ShapeRef shape);
Variable piece(const Variable& source, const Range& range);
Variable slice(const Variable& source, const Range& range);
Variable cat(std::span<const Variable> pieces, int dim);
Variable overwrite(const Variable& base, const Range& range, const Variable& value);

// Most calls of these change nothing, and a temporary then passes through with no reference counted.
inline Variable cast(Variable&& source, ScalarType dtype) {
  return source.dtype() == dtype ? std::move(source) : cast(std::as_const(source), dtype);
}
inline Variable reshape(Variable&& source, ShapeRef shape) {
  return shape == source.shape() ? std::move(source) : reshape(std::as_const(source), shape);
}
inline Variable expand(Variable&& source, ShapeRef shape) {
  return shape == source.shape() ? std::move(source) : expand(std::as_const(source), shape);
}

struct Region {
  Range range;
  Variable value;
};

// Zeros, plus each value at its range. The ranges share their dim and step.
Variable regions(ShapeRef shape, std::span<const Region> parts);

// `op` is add, mul, min or max. The gradient of mul divides by each element, so none may be zero.
Variable reduce(ScalarOp op, const Variable& source, DimSet dims, bool keep_dims);
// Undoes a broadcast from `shape`.
Variable sum_to(const Variable& source, ShapeRef shape);
Variable matmul(const Variable& a, const Variable& b);
Variable gather(const Variable& source, int dim, const Variable& index);
Variable scatter_add(const Variable& values, int dim, const Variable& index, const Size& extent);
Variable cumsum(const Variable& source, int dim);
Variable compact(const Variable& source, const Variable& mask, const Size& rows, bool is_exact);
Variable spread(const Variable& rows, const Variable& mask, bool is_exact);
Variable flip(const Variable& source, int dim);

// Arithmetic in one dtype. A plain number becomes a constant of that dtype.
inline Variable operator-(const Variable& a) { return pointwise(ScalarOp::neg, a); }
inline Variable operator+(const Variable& a, const Variable& b) { return pointwise(ScalarOp::add, a, b); }
inline Variable operator-(const Variable& a, const Variable& b) { return pointwise(ScalarOp::sub, a, b); }
inline Variable operator*(const Variable& a, const Variable& b) { return pointwise(ScalarOp::mul, a, b); }
inline Variable operator/(const Variable& a, const Variable& b) { return pointwise(ScalarOp::div, a, b); }
inline Variable operator+(const Variable& a, double b) { return a + constant(a.dtype(), b); }
inline Variable operator-(const Variable& a, double b) { return a - constant(a.dtype(), b); }
inline Variable operator*(const Variable& a, double b) { return a * constant(a.dtype(), b); }
inline Variable operator-(double a, const Variable& b) { return constant(b.dtype(), a) - b; }
inline Variable operator/(double a, const Variable& b) { return constant(b.dtype(), a) / b; }

// Masks.
inline Variable operator==(const Variable& a, const Variable& b) { return pointwise(ScalarOp::eq, a, b); }
inline Variable operator!=(const Variable& a, const Variable& b) { return pointwise(ScalarOp::ne, a, b); }
inline Variable operator<(const Variable& a, const Variable& b) { return pointwise(ScalarOp::lt, a, b); }
inline Variable operator<=(const Variable& a, const Variable& b) { return pointwise(ScalarOp::le, a, b); }
inline Variable operator&(const Variable& a, const Variable& b) { return pointwise(ScalarOp::bit_and, a, b); }
inline Variable operator|(const Variable& a, const Variable& b) { return pointwise(ScalarOp::bit_or, a, b); }
inline Variable operator~(const Variable& a) { return pointwise(ScalarOp::bit_not, a); }
inline Variable is_nan(const Variable& a) { return pointwise(ScalarOp::ne, a, a); }

inline Variable zero_like(const Variable& like) { return constant(like.dtype(), 0); }
inline Variable zero_where(const Variable& mask, const Variable& value) {
  return select(mask, zero_like(value), value);
}
inline Variable only_where(const Variable& mask, const Variable& value) {
  return select(mask, value, zero_like(value));
}

// -1, 0 or 1, and not differentiable. NaN gives 0.
Variable sign(const Variable& source);

}  // namespace weft::ad
