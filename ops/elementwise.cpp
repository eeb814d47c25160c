#include "ops/elementwise.hpp"

#include <algorithm>
#include <array>

namespace weft::runtime {
namespace {

// The fast path of promotion: if all the tensors have the same floating dtype, no number among the operands changes it.
std::optional<ScalarType> shared_floating_dtype(ArrayRef<const Operand*> operands) {
  std::optional<ScalarType> shared;
  for (const Operand* operand : operands) {
    if (operand->tensor() == nullptr) continue;
    const ScalarType dtype = operand->tensor()->impl()->dtype();
    if (shared ? *shared != dtype : !isFloatingType(dtype)) return std::nullopt;
    shared = dtype;
  }
  return shared;
}

// PyTorch's rule. Tensors with dims outrank those of rank 0, which outrank numbers. A lower rank matters only if it
// brings a higher category: bool, then integer, then float, then complex.
ScalarType result_dtype(ArrayRef<const Operand*> operands) {
  std::array<std::optional<ScalarType>, 3> by_rank;
  for (const Operand* operand : operands) {
    const Tensor* const tensor = operand->tensor();
    const ScalarType number_dtype = operand->number_type() == kFloat64 ? get_default_dtype() : operand->number_type();
    const ScalarType dtype = tensor != nullptr ? tensor->impl()->dtype() : number_dtype;
    std::optional<ScalarType>& known =
        tensor == nullptr ? by_rank[2] : by_rank[tensor->impl()->layout().sizes.empty() ? 1 : 0];
    known = known && *known != dtype ? promoteTypes(*known, dtype) : dtype;
  }
  std::optional<ScalarType> result;
  for (const std::optional<ScalarType>& dtype : by_rank) {
    if (!dtype || (result && can_cast(*dtype, *result))) continue;
    // A float keeps its precision when it turns complex.
    result = result && isFloatingType(*result) ? promoteTypes(*result, kComplexFloat) : *dtype;
  }
  return result.value_or(kFloat32);
}

// The broadcast shape if broadcasting needs a run-time check, and nullopt if it is proved. Throws if it is impossible.
std::optional<Shape> shape_unless_proved(const char* op, ArrayRef<const Layout*> layouts) {
  Shape shape = layouts.front()->sizes;
  const auto is_proved = [&](const Layout* layout) { return trace::broadcast_with(shape, layout->sizes); };
  if (std::ranges::all_of(layouts.slice(1), is_proved)) {
    trace::check_shape(op, shape);
    return std::nullopt;
  }
  shape = layouts.front()->sizes;
  for (const Layout* layout : layouts.slice(1)) shape = joint_shape(op, shape, layout->sizes);
  return shape;
}

}  // namespace

Elementwise::Elementwise(const char* op, Promotion promotion, ArrayRef<const Operand*> operands, const Tensor* mask)
    : op_(op) {
  if (mask != nullptr) note(*mask);
  for (const Operand* operand : operands) {
    if (operand->tensor() == nullptr) continue;
    WEFT_CHECK(operand->tensor()->defined(), op, ": an operand is an undefined tensor");
    note(*operand->tensor());
  }
  const auto differs = [&](const Layout* layout) { return layout->sizes != layouts_.front()->sizes; };
  if (layouts_.size() > 1 && std::any_of(layouts_.begin() + 1, layouts_.end(), differs))
    unproved_shape_ = shape_unless_proved(op, layouts_);

  const std::optional<ScalarType> floating = shared_floating_dtype(operands);
  dtype_ = floating ? *floating : result_dtype(operands);
  if (floating && promotion != Promotion::only_integer) return;
  WEFT_CHECK(promotion != Promotion::not_bool || dtype_ != kBool, op, ": bool tensors are not supported");
  const bool takes_complex = promotion == Promotion::with_complex || promotion == Promotion::to_float_or_complex;
  WEFT_CHECK(takes_complex || !isComplexType(dtype_), op, ": complex tensors are not supported");
  WEFT_CHECK(
      dtype_ != kUInt64 || takes_complex || trace::is_any_of(promotion, Promotion::to_float, Promotion::only_integer),
      op, ": uint64 tensors are not supported");
  const bool needs_fractions = promotion == Promotion::to_float || promotion == Promotion::to_float_or_complex;
  if (needs_fractions && isIntegralType(dtype_, true)) dtype_ = get_default_dtype();
  if (promotion == Promotion::only_float) check_floating(op, dtype_);
  WEFT_CHECK(promotion != Promotion::only_integer || isIntegralType(dtype_, true), op,
             ": needs integers or bools, but got ", dtype_name(dtype_));
}

void Elementwise::note(const Tensor& tensor) {
  layouts_.push_back(&tensor.impl()->layout());
  device_ = std::max(device_, device_of(tensor));
}

Variable Elementwise::read_here(const Tensor& tensor) const {
  return device_of(tensor) == device_ ? read(tensor) : as_operand(op_, device_, read(tensor));
}

Variable Elementwise::fitted(const Tensor& tensor) const {
  return unproved_shape_ ? fitted_to_broadcast(op_, read_here(tensor), *unproved_shape_) : read_here(tensor);
}

Variable Elementwise::operator()(const Operand& operand) const {
  const ScalarType wide = compute_dtype(dtype_);
  if (operand.tensor() == nullptr) return as_operand(op_, device_, number_argument(operand, wide));
  Variable variable = unproved_shape_ ? fitted(*operand.tensor()) : read_here(*operand.tensor());
  if (variable.dtype() == wide) return variable;
  // Like a number, a tensor of rank 0 is not rounded to the common dtype first.
  return cast(variable.rank() == 0 ? variable : cast(variable, dtype_), wide);
}

Variable Elementwise::rounded(const Operand& operand) const {
  Variable narrow = operand.tensor() == nullptr ? as_operand(op_, device_, number_argument(operand, dtype_))
                                                : cast(fitted(*operand.tensor()), dtype_);
  return cast(std::move(narrow), compute_dtype(dtype_));
}

Tensor Elementwise::finish(Variable result) const {
  const Ints order = result.rank() < 2 ? Ints() : memory_order(result.shape(), layouts_);
  if (result.dtype() != dtype_ && result.dtype() != kBool) result = cast(result, dtype_);
  result.value = trace::placed(std::move(result.value), device_);
  return TensorImpl::make(std::move(result), order);
}

}  // namespace weft::runtime
