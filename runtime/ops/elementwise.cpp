#include "runtime/ops/elementwise.hpp"

#include <array>

namespace weft::runtime {
namespace {

int category(ScalarType dtype) {
  if (dtype == kBool) return 0;
  if (isComplexType(dtype)) return 3;
  return isFloatingType(dtype) ? 2 : 1;
}

// PyTorch's rule. Tensors with dims outrank those of rank 0, which outrank numbers. A lower rank matters only if it
// brings a higher category: bool, then integer, then float, then complex.
ScalarType result_dtype(ArrayRef<const Operand*> operands) {
  std::array<std::optional<ScalarType>, 3> by_rank;
  for (const Operand* operand : operands) {
    const Tensor* const tensor = operand->tensor();
    const Scalar& number = operand->scalar();
    const ScalarType number_dtype = number.isFloatingPoint() ? kFloat32 : number.type();
    const ScalarType dtype = tensor != nullptr ? tensor->impl()->dtype() : number_dtype;
    std::optional<ScalarType>& known =
        tensor == nullptr ? by_rank[2] : by_rank[tensor->impl()->layout().sizes.empty() ? 1 : 0];
    known = known && *known != dtype ? promoteTypes(*known, dtype) : dtype;
  }
  std::optional<ScalarType> result;
  for (const std::optional<ScalarType>& dtype : by_rank) {
    if (!dtype || (result && category(*dtype) <= category(*result))) continue;
    // A float keeps its precision when it turns complex.
    result = result && isFloatingType(*result) ? promoteTypes(*result, kComplexFloat) : *dtype;
  }
  return result.value_or(kFloat32);
}

}  // namespace

Elementwise::Elementwise(const char* op, Promotion promotion, ArrayRef<const Operand*> operands, const Tensor* mask) {
  if (mask != nullptr) layouts_.push_back(&mask->impl()->layout());
  for (const Operand* operand : operands) {
    if (operand->tensor() == nullptr) continue;
    WEFT_CHECK(operand->tensor()->defined(), op, ": an operand is an undefined tensor");
    layouts_.push_back(&operand->tensor()->impl()->layout());
  }
  if (layouts_.size() > 1) {
    Shape shape = layouts_.front()->sizes;
    for (size_t i = 1; i < layouts_.size(); ++i) {
      if (layouts_[i]->sizes == shape) continue;
      const Shape before = shape;
      WEFT_CHECK(trace::broadcast_with(shape, layouts_[i]->sizes), op, ": shapes ", IntArrayRef(before), " and ",
                 IntArrayRef(layouts_[i]->sizes), " do not broadcast");
      trace::check_shape(op, shape);
    }
  }

  dtype_ = result_dtype(operands);
  WEFT_CHECK(promotion != Promotion::not_bool || dtype_ != kBool, op, ": bool tensors are not supported");
  const bool takes_complex = promotion == Promotion::with_complex || promotion == Promotion::to_float_or_complex;
  WEFT_CHECK(takes_complex || !isComplexType(dtype_), op, ": complex tensors are not supported");
  const bool needs_fractions = promotion == Promotion::to_float || promotion == Promotion::to_float_or_complex;
  if (needs_fractions && isIntegralType(dtype_, true)) dtype_ = kFloat32;
  if (promotion == Promotion::only_float) check_floating(op, dtype_);
  WEFT_CHECK(promotion != Promotion::only_integer || isIntegralType(dtype_, true), op,
             ": needs integers or bools, but got ", dtype_name(dtype_));
}

Traced Elementwise::operator()(const Operand& operand) const {
  const ScalarType wide = compute_dtype(dtype_);
  if (operand.tensor() == nullptr) return argument(operand.scalar(), wide);
  Traced variable = read(*operand.tensor());
  if (variable.dtype() == wide) return variable;
  // An operand of rank 0 keeps its digits, as a number does.
  return cast(variable.rank() == 0 ? variable : cast(variable, dtype_), wide);
}

Traced Elementwise::rounded(const Operand& operand) const {
  const Traced narrow =
      operand.tensor() == nullptr ? argument(operand.scalar(), dtype_) : cast(read(*operand.tensor()), dtype_);
  return cast(narrow, compute_dtype(dtype_));
}

Tensor Elementwise::finish(const Traced& result) const {
  const bool is_final = result.dtype() == dtype_ || result.dtype() == kBool;
  return TensorImpl::make(is_final ? result : cast(result, dtype_), memory_order(result.shape(), layouts_));
}

}  // namespace weft::runtime
