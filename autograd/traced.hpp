// The primitives, on values that carry their history. Ops and gradient rules are both written with these, so a
// gradient is an ordinary graph: it fuses, and can be differentiated again.
#pragma once

#include <memory>
#include <span>

#include "autograd/history.hpp"
#include "trace/builders.hpp"

namespace weft::autograd {

using trace::DimSet;
using trace::Range;
using trace::ScalarOp;

Ref<History> leaf_history(ScalarType dtype, ShapeRef shape, std::weak_ptr<GradientSink> sink);

// Whether it has rank 0 and is made from no tensor. So keeping it keeps no memory.
inline bool is_number(const Traced& value) {
  return value.rank() == 0 && value.value.node().device == trace::kUnplaced;
}

// A number that is part of the plan. `dtype` is int32, int64, float32, float64 or complex, unless the number is 0.
Traced constant(ScalarType dtype, double number);
Traced zeros(ScalarType dtype, ShapeRef shape);

Traced cast(const Traced& source, ScalarType dtype);
Traced pointwise(ScalarOp op, const Traced& a);
Traced pointwise(ScalarOp op, const Traced& a, const Traced& b);
Traced select(const Traced& condition, const Traced& if_true, const Traced& if_false);

Traced reshape(const Traced& source, ShapeRef shape);
Traced as_pairs(const Traced& source);
Traced as_complex(const Traced& pairs);
Traced permute(const Traced& source, IntArrayRef order);
Traced transpose_matrices(const Traced& source);
Traced expand(const Traced& source, ShapeRef shape);
Traced piece(const Traced& source, const Range& range);
Traced slice(const Traced& source, const Range& range);
Traced windows(const Traced& source, int dim, const trace::Sliding& sliding);
Traced cat(std::span<const Traced> pieces, int dim);
Traced overwrite(const Traced& base, const Range& range, const Traced& value);

struct Region {
  Range range;
  Traced value;
};

// Zeros, plus each value at its range. The ranges share their dim and step.
Traced regions(ShapeRef shape, std::span<const Region> parts);

// `op` is add, mul, min or max. The gradient of mul divides by each element, so none may be zero.
Traced reduce(ScalarOp op, const Traced& source, DimSet dims, bool keep_dims);
// Undoes a broadcast from `shape`.
Traced sum_to(const Traced& source, ShapeRef shape);
Traced matmul(const Traced& a, const Traced& b);
Traced gather(const Traced& source, int dim, const Traced& index);
Traced scatter_add(const Traced& values, int dim, const Traced& index, const Size& extent);
Traced cumsum(const Traced& source, int dim);
Traced compact(const Traced& source, const Traced& mask, const Size& rows, bool is_exact);
Traced spread(const Traced& rows, const Traced& mask, bool is_exact);
Traced flip(const Traced& source, int dim);

// Arithmetic in one dtype. A plain number becomes a constant of that dtype.
inline Traced operator-(const Traced& a) { return pointwise(ScalarOp::neg, a); }
inline Traced operator+(const Traced& a, const Traced& b) { return pointwise(ScalarOp::add, a, b); }
inline Traced operator-(const Traced& a, const Traced& b) { return pointwise(ScalarOp::sub, a, b); }
inline Traced operator*(const Traced& a, const Traced& b) { return pointwise(ScalarOp::mul, a, b); }
inline Traced operator/(const Traced& a, const Traced& b) { return pointwise(ScalarOp::div, a, b); }
inline Traced operator+(const Traced& a, double b) { return a + constant(a.dtype(), b); }
inline Traced operator-(const Traced& a, double b) { return a - constant(a.dtype(), b); }
inline Traced operator*(const Traced& a, double b) { return a * constant(a.dtype(), b); }
inline Traced operator-(double a, const Traced& b) { return constant(b.dtype(), a) - b; }
inline Traced operator/(double a, const Traced& b) { return constant(b.dtype(), a) / b; }

// Masks.
inline Traced operator==(const Traced& a, const Traced& b) { return pointwise(ScalarOp::eq, a, b); }
inline Traced operator!=(const Traced& a, const Traced& b) { return pointwise(ScalarOp::ne, a, b); }
inline Traced operator<(const Traced& a, const Traced& b) { return pointwise(ScalarOp::lt, a, b); }
inline Traced operator<=(const Traced& a, const Traced& b) { return pointwise(ScalarOp::le, a, b); }
inline Traced operator&(const Traced& a, const Traced& b) { return pointwise(ScalarOp::bit_and, a, b); }
inline Traced operator|(const Traced& a, const Traced& b) { return pointwise(ScalarOp::bit_or, a, b); }
inline Traced operator~(const Traced& a) { return pointwise(ScalarOp::bit_not, a); }
inline Traced is_nan(const Traced& a) { return pointwise(ScalarOp::ne, a, a); }

inline Traced zero_like(const Traced& like) { return constant(like.dtype(), 0); }
inline Traced zero_where(const Traced& mask, const Traced& value) { return select(mask, zero_like(value), value); }
inline Traced only_where(const Traced& mask, const Traced& value) { return select(mask, value, zero_like(value)); }

// -1, 0 or 1, with no history. NaN gives 0.
Traced sign(const Traced& source);

}  // namespace weft::autograd
