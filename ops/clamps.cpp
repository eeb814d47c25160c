// Ops that keep elements within limits.
#include <limits>

#include "autograd/vjp.hpp"
#include "ops/elementwise.hpp"
#include "ops/native.hpp"

namespace weft {
namespace {

using runtime::Elementwise;
using runtime::elementwise;
using runtime::Promotion;

Tensor extremum(const char* name, ScalarOp op, const Tensor& input, const Tensor& other) {
  const Operand first(input);
  const Operand second(other);
  const Elementwise common(name, Promotion::any, {&first, &second});
  return common.finish(pointwise(op, common.rounded(first), common.rounded(second)));
}

// Either limit may be missing. NaN anywhere gives NaN.
Variable limited(const Variable& x, const Variable& low, const Variable& high) {
  const Variable raised = low ? pointwise(ScalarOp::max, x, low) : x;
  return high ? pointwise(ScalarOp::min, raised, high) : raised;
}

// As in PyTorch since 2.14, an element that equals a limit gets no gradient.
Variable clamped_by_numbers(const Variable& x, const Variable& low, const Variable& high) {
  Variable result = limited(x.detached(), low, high);
  if (!x.grad_node) return result;
  Variable is_inside = low ? low < x : x < high;
  if (low && high) is_inside = is_inside & (x < high);
  return ad::with_gradient_of(result, only_where(is_inside, x));
}

// An element that equals one limit shares its gradient with it evenly. One that equals both keeps it all.
Variable clamped_by_tensors(const Variable& x, const Variable& low, const Variable& high) {
  Variable result = limited(x, low, high);
  if (!result.grad_node || !low || !high) return result;
  return ad::with_gradient_of(result, select((x == low) & (x == high), x, result));
}

// Rejects a min above an integer dtype's range, or a max below it. That limit would be the result, and would wrap.
void check_result_fits(const char* op, const optional<Operand>& min, const optional<Operand>& max, ScalarType dtype) {
  if (isFloatingType(dtype)) return;
  if (min && min->tensor() == nullptr && min->scalar().toDouble() > 0) runtime::check_fits(op, min->scalar(), dtype);
  if (max && max->tensor() == nullptr && max->scalar().toDouble() < 0) {
    WEFT_CHECK(dtype != kUInt8, op, ": ", max->scalar(), " does not fit in ", dtype_name(dtype));
    runtime::check_fits(op, max->scalar(), dtype);
  }
}

Tensor clamp_between(const char* op, const Tensor& input, const optional<Operand>& min, const optional<Operand>& max) {
  WEFT_CHECK(min || max, op, ": at least one of min and max is needed");
  const Operand elements(input);
  const Elementwise common(op, Promotion::any, {&elements, min ? &*min : &elements, max ? &*max : &elements});
  check_result_fits(op, min, max, common.dtype());
  const auto limit = [&](const optional<Operand>& operand) {
    if (!operand) return Variable();
    if (operand->tensor() == nullptr)
      runtime::check_fits(op, operand->scalar(), runtime::compute_dtype(common.dtype()));
    // A number beyond a narrow integer's range must not wrap.
    return isFloatingType(common.dtype()) ? common.rounded(*operand) : common(*operand);
  };
  const auto clamped = (min ? min : max)->tensor() == nullptr ? clamped_by_numbers : clamped_by_tensors;
  return common.finish(clamped(common(elements), limit(min), limit(max)));
}

optional<Operand> if_defined(const optional<Tensor>& tensor) {
  return tensor && tensor->defined() ? optional<Operand>(*tensor) : nullopt;
}

}  // namespace

Tensor native::minimum(const Tensor& input, const Tensor& other) {
  return extremum("minimum", ScalarOp::min, input, other);
}
Tensor native::maximum(const Tensor& input, const Tensor& other) {
  return extremum("maximum", ScalarOp::max, input, other);
}

Tensor native::min(const Tensor& input, const Tensor& other) { return input.minimum(other); }
Tensor native::max(const Tensor& input, const Tensor& other) { return input.maximum(other); }

Tensor native::clamp(const Tensor& input, const optional<Scalar>& min, const optional<Scalar>& max) {
  return clamp_between("clamp", input, min, max);
}
Tensor native::clamp(const Tensor& input, const optional<Tensor>& min, const optional<Tensor>& max) {
  return clamp_between("clamp", input, if_defined(min), if_defined(max));
}
Tensor native::clamp_min(const Tensor& input, const Operand& min) {
  return clamp_between("clamp_min", input, min, nullopt);
}
Tensor native::clamp_max(const Tensor& input, const Operand& max) {
  return clamp_between("clamp_max", input, nullopt, max);
}

Tensor native::clip(const Tensor& input, const optional<Scalar>& min, const optional<Scalar>& max) {
  return input.clamp(min, max);
}

Tensor native::nan_to_num(const Tensor& input, optional<double> nan, optional<double> posinf, optional<double> neginf) {
  if (isIntegralType(input.dtype(), true)) return input.clone();
  const double largest = detail::traits_of(input.dtype()).largest_finite;
  const auto formula = [&](const Variable& x) {
    const auto number = [&](double value) { return argument(value, x.dtype()); };
    const Variable infinity = ad::constant(x.dtype(), std::numeric_limits<double>::infinity());
    const Variable for_infinity =
        ad::select(zero_like(x) < x, number(posinf.value_or(largest)), number(neginf.value_or(-largest)));
    return ad::select(pointwise(ScalarOp::abs, x.detached()) < infinity, x,
                      ad::select(is_nan(x), number(nan.value_or(0)), for_infinity));
  };
  return elementwise("nan_to_num", Promotion::any, formula, input);
}

}  // namespace weft
