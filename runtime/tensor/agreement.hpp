// Shape checks on data-dependent sizes. If two sizes provably differ, the op throws at its call. If they cannot be
// proved equal, the op records a deferred check and pads or truncates one operand, so no access goes out of bounds.
#pragma once

#include <optional>

#include "autograd/variable.hpp"

namespace weft::runtime {

using ad::Variable;
using trace::Shape;
using trace::ShapeRef;
using trace::Size;

// ---- Queries at the call. False means provably not. They use the symbols that are already computed. ----

bool may_be_at_most(const Size& a, const Size& b);
bool may_equal(const Size& a, const Size& b);
bool may_equal(ShapeRef a, ShapeRef b);
bool may_broadcast_to(ShapeRef shape, ShapeRef target);

// The shape that the two broadcast to, if they turn out to. Nothing if they cannot.
std::optional<Shape> possible_joint_shape(ShapeRef a, ShapeRef b);

// The same, but throws if they cannot.
Shape joint_shape(const char* op, ShapeRef a, ShapeRef b);

// ---- Checks. Each returns a scalar `true` that is poisoned on failure, or null if it provably passes. ----

// In `text`, which is a literal, {1} is `a` and {2} is `b`.
Variable check_equal(const char* op, const char* text, const Size& a, const Size& b);
Variable check_at_most(const char* op, const char* text, const Size& a, const Size& b);

// That `size` is `target` or 1.
Variable check_stretches(const char* op, const Size& size, const Size& target);

// The same form, for any deferred check.
Variable as_check(const trace::Status& status);

// `value`, made to depend on `check`, so that a failure poisons it and its gradient.
Variable under(const Variable& check, const Variable& value);

// ---- Unchecked changes of size. ----

// The first `size` indices of `dim`, with zeros for those that it lacks.
Variable resized(const Variable& value, int dim, const Size& size);

// The same, unless `dim` turns out to have size 1: then `size` copies.
Variable stretched(const Variable& value, int dim, const Size& size);

// ---- Checked changes of size. They record nothing if the sizes provably agree. ----

// `value`, whose `dim` must turn out to have `size`. In `text`, {1} is the size that it has, and {2} is `size`.
Variable with_size(const char* op, const Variable& value, int dim, const Size& size,
                   const char* text = "a dim has size {1}, but must have size {2}");
Variable with_shape(const char* op, Variable value, ShapeRef shape);

// `value`, with sizes that are sure to broadcast to `shape`, which has at least its rank.
Variable fitted_to_broadcast(const char* op, Variable value, ShapeRef shape);

// The same, expanded to `shape`.
inline Variable broadcast_lazily(const char* op, const Variable& value, ShapeRef shape) {
  return expand(fitted_to_broadcast(op, value, shape), shape);
}

}  // namespace weft::runtime
