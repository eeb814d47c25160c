// Comparisons, and ops that take masks.
#include "runtime/ops/elementwise.hpp"
#include "weft/autograd.hpp"
#include "weft/ops/pointwise.hpp"

namespace weft {
namespace {

using runtime::Elementwise;
using runtime::elementwise;
using runtime::Promotion;
using runtime::ScalarOp;
using runtime::Variable;

Tensor compare(const char* name, ScalarOp op, const Operand& left, const Operand& right) {
  const Elementwise common(name, Promotion::any, {&left, &right});
  // A number is rounded as the tensor's elements were, so a float16 0.1 equals 0.1.
  const auto side = [&](const Operand& operand) {
    const Variable wide = common(operand).detached();
    return isFloatingType(common.dtype()) ? cast(cast(wide, common.dtype()), wide.dtype()) : wide;
  };
  return common.finish(pointwise(op, side(left), side(right)));
}

Tensor logical(const char* name, ScalarOp op, const Tensor& left, const Tensor& right) {
  const auto formula = [op](const Variable& a, const Variable& b) {
    return pointwise(op, cast(a, kBool), cast(b, kBool));
  };
  return elementwise(name, Promotion::any, formula, left.to(kBool), right.to(kBool));
}

void check_mask(const char* op, const Tensor& mask) {
  WEFT_CHECK(mask.dtype() == kBool, op, ": the mask must be bool, but it is ", dtype_name(mask.dtype()));
}

}  // namespace

Tensor Tensor::eq(const Operand& other) const { return compare("eq", ScalarOp::eq, *this, other); }
Tensor Tensor::ne(const Operand& other) const { return compare("ne", ScalarOp::ne, *this, other); }
Tensor Tensor::lt(const Operand& other) const { return compare("lt", ScalarOp::lt, *this, other); }
Tensor Tensor::le(const Operand& other) const { return compare("le", ScalarOp::le, *this, other); }
Tensor Tensor::gt(const Operand& other) const { return compare("gt", ScalarOp::lt, other, *this); }
Tensor Tensor::ge(const Operand& other) const { return compare("ge", ScalarOp::le, other, *this); }
Tensor Tensor::logical_and(const Tensor& other) const {
  return logical("logical_and", ScalarOp::bit_and, *this, other);
}
Tensor Tensor::logical_or(const Tensor& other) const { return logical("logical_or", ScalarOp::bit_or, *this, other); }

Tensor where(const Tensor& condition, const Operand& input, const Operand& other) {
  check_mask("where", condition);
  const Elementwise common("where", Promotion::with_complex, {&input, &other}, &condition);
  return common.finish(select(runtime::read(condition), common(input), common(other)));
}

Tensor Tensor::masked_fill(const Tensor& mask, const Operand& value) const {
  check_mask("masked_fill", mask);
  const Tensor* const tensor = value.tensor();
  WEFT_CHECK(tensor == nullptr || tensor->dim() == 0, "masked_fill: the value must have rank 0, but its shape is ",
             tensor->sizes());
  if (tensor == nullptr) runtime::check_fits("masked_fill", value.scalar(), dtype());
  const Operand input(*this);
  const Elementwise common("masked_fill", Promotion::with_complex, {&input}, &mask);
  const Variable filler =
      tensor != nullptr ? cast(runtime::read(*tensor), dtype()) : runtime::argument(value.scalar(), dtype());
  return common.finish(autograd::select(runtime::read(mask), filler, runtime::read(*this)));
}

bool Tensor::equal(const Tensor& other) const { return sizes() == other.sizes() && eq(other).all().item<bool>(); }

bool Tensor::allclose(const Tensor& other, double rtol, double atol, bool equal_nan) const {
  WEFT_CHECK(dtype() == other.dtype(), "allclose: the dtypes ", dtype_name(dtype()), " and ", dtype_name(other.dtype()),
             " differ");
  WEFT_CHECK(rtol >= 0 && atol >= 0, "allclose: the tolerances must not be negative");
  const NoGradGuard no_grad;
  const auto formula = [&](const Variable& a, const Variable& b) {
    const Variable error = pointwise(ScalarOp::abs, a - b);
    const Variable allowed =
        runtime::argument(atol, a.dtype()) + (runtime::argument(rtol, a.dtype()) * pointwise(ScalarOp::abs, b));
    const Variable is_finite = error - error == zero_like(error);
    const Variable is_close = (a == b) | (is_finite & (error <= allowed));
    return equal_nan ? is_close | ((a != a) & (b != b)) : is_close;
  };
  return elementwise("allclose", Promotion::to_float, formula, *this, other).all().item<bool>();
}

}  // namespace weft
