#include "runtime/tensor/agreement.hpp"

#include <algorithm>

#include "runtime/evaluation/sizes.hpp"
#include "runtime/tensor/sym_int.hpp"
#include "runtime/tensor/value_checks.hpp"
#include "trace/symbol.hpp"

namespace weft::runtime {
namespace {

Variable number(const Size& size) { return Variable(trace::size_value(size)); }

Variable check_that(const Variable& holds, const char* op, const char* text, const Size& a, const Size& b) {
  return as_check(check_none(~holds, {.op = op, .text = text, .numbers = {a, b}}, OnCpu::may_defer));
}

// The broadcast of two compatible sizes: 0 if either is 0, and otherwise the larger.
Size joint_formula(const Size& a, const Size& b) { return min(max(a, b), a * b); }

// Whether `joint` already includes a broadcast with `part`. This keeps the size from growing along a chain of ops.
bool has_absorbed(const Size& joint, const Size& part) {
  if (joint == part) return true;
  const trace::Symbol* const outer = sole_symbol(joint);
  if (outer == nullptr || outer->kind != trace::SymbolKind::min) return false;
  const trace::Symbol* const inner = sole_symbol(outer->left);
  if (inner == nullptr || inner->kind != trace::SymbolKind::max || outer->right != inner->left * inner->right)
    return false;
  return has_absorbed(inner->left, part) || has_absorbed(inner->right, part);
}

std::optional<Size> joint_size(const Size& a, const Size& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  const bool a_may_stretch = may_equal(a, 1);
  const bool b_may_stretch = may_equal(b, 1);
  if (!a_may_stretch && !b_may_stretch && !may_equal(a, b)) return std::nullopt;
  if (!a_may_stretch || has_absorbed(a, b)) return a;
  if (!b_may_stretch || has_absorbed(b, a)) return b;
  return kept_simple(joint_formula(specialized(a), specialized(b)));
}

}  // namespace

bool may_be_at_most(const Size& a, const Size& b) {
  return is_at_most(a, b) || !is_below(with_known_symbols(b), with_known_symbols(a));
}

bool may_equal(const Size& a, const Size& b) { return a == b || (may_be_at_most(a, b) && may_be_at_most(b, a)); }

bool may_equal(ShapeRef a, ShapeRef b) {
  return std::ranges::equal(a, b, [](const Size& left, const Size& right) { return may_equal(left, right); });
}

bool may_broadcast_to(ShapeRef shape, ShapeRef target) {
  const auto may_fit = [](const Size& size, const Size& wanted) {
    return size == 1 || may_equal(size, wanted) || may_equal(size, 1);
  };
  return shape.size() <= target.size() && std::equal(shape.rbegin(), shape.rend(), target.rbegin(), may_fit);
}

std::optional<Shape> possible_joint_shape(ShapeRef a, ShapeRef b) {
  Shape joint = trace::to_shape(a);
  if (b.size() > a.size()) joint.insert(joint.begin(), b.size() - a.size(), 1);
  const size_t lead = joint.size() - b.size();
  for (size_t dim = 0; dim < b.size(); ++dim) {
    std::optional<Size> size = joint_size(joint[lead + dim], b[dim]);
    if (!size) return std::nullopt;
    joint[lead + dim] = std::move(*size);
  }
  return joint;
}

Shape joint_shape(const char* op, ShapeRef a, ShapeRef b) {
  std::optional<Shape> joint = possible_joint_shape(a, b);
  WEFT_CHECK(joint, op, ": shapes ", IntArrayRef(resolve(a)), " and ", IntArrayRef(resolve(b)), " do not broadcast");
  trace::check_shape(op, *joint);
  return std::move(*joint);
}

Variable check_equal(const char* op, const char* text, const Size& a, const Size& b) {
  if (a == b) return {};
  return check_that(number(a) == number(b), op, text, a, b);
}

Variable check_at_most(const char* op, const char* text, const Size& a, const Size& b) {
  if (is_at_most(a, b)) return {};
  return check_that(number(a) <= number(b), op, text, a, b);
}

Variable check_stretches(const char* op, const Size& size, const Size& target) {
  if (size == target || size == 1) return {};
  const Variable own = number(size);
  return check_that((own == number(target)) | (own == ad::constant(kInt64, 1)), op,
                    "sizes {1} and {2} do not broadcast", size, target);
}

Variable as_check(const trace::Status& status) { return depending_on(Variable(trace::constant(kBool, 1)), status); }

Variable under(const Variable& check, const Variable& value) { return check ? only_where(check, value) : value; }

Variable resized(const Variable& value, int dim, const Size& size) {
  if (value.shape()[dim] == size) return value;
  const trace::Range shared{.dim = dim, .start = 0, .length = min(value.shape()[dim], size)};
  const ad::Region kept{.range = shared, .value = slice(value, shared)};
  if (shared.length == size) return kept.value;
  return ad::regions(trace::with_extent(value.shape(), dim, size), {&kept, 1});
}

// A select between two views, and not a gather: it loads whole vectors, and its gradient needs no scatter.
Variable stretched(const Variable& value, int dim, const Size& size) {
  const Size& own = value.shape()[dim];
  if (own == size || !may_equal(own, 1)) return resized(value, dim, size);
  return select(number(own) == ad::constant(kInt64, 1), resized(value, dim, 1), resized(value, dim, size));
}

Variable with_size(const char* op, const Variable& value, int dim, const Size& size, const char* text) {
  const Size& own = value.shape()[dim];
  if (own == size || with_known_symbols(own) == with_known_symbols(size)) return value;
  return under(check_equal(op, text, own, size), resized(value, dim, size));
}

Variable with_shape(const char* op, Variable value, ShapeRef shape) {
  for (int dim = 0; dim < value.rank(); ++dim) {
    if (value.shape()[dim] != shape[dim]) value = with_size(op, value, dim, shape[dim]);
  }
  return value;
}

Variable fitted_to_broadcast(const char* op, Variable value, ShapeRef shape) {
  const int lead = trace::rank(shape) - value.rank();
  for (int dim = 0; dim < value.rank(); ++dim) {
    const Size& own = value.shape()[dim];
    const Size& target = shape[lead + dim];
    if (own == target || own == 1) continue;
    if (const Variable check = check_stretches(op, with_known_symbols(own), with_known_symbols(target)))
      value = under(check, stretched(value, dim, target));
  }
  return value;
}

}  // namespace weft::runtime
