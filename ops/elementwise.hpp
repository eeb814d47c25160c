// What every pointwise op shares, like ATen's TensorIterator: broadcasting, promotion, and the result's dtype and
// strides.
#pragma once

#include "runtime/tensor/arguments.hpp"

namespace weft::runtime {

enum class Promotion : uint8_t {
  any,                  // Any dtype that is not complex.
  not_bool,             // The same, but an error if the operands promote to bool.
  to_float,             // Integers and bools promote to float32.
  only_float,           // An error unless the operands promote to a float.
  only_integer,         // An error unless they promote to an integer or to bool.
  with_complex,         // Any dtype at all.
  to_float_or_complex,  // Integers and bools promote to float32.
};

// What a pointwise op's operands have in common.
class Elementwise {
 public:
  // `mask` is broadcast with the operands, but takes no part in promotion.
  Elementwise(const char* op, Promotion promotion, ArrayRef<const Operand*> operands, const Tensor* mask = nullptr);

  ScalarType dtype() const { return dtype_; }

  // The elements of a tensor among the operands, with sizes that are sure to broadcast with the others'.
  Variable fitted(const Tensor& tensor) const;

  // In the compute dtype, so that 16-bit floats are widened once.
  Variable operator()(const Operand& operand) const;

  // The same, but rounded or wrapped to the common dtype first. Discontinuous ops need that: a float16 0.1 must compare
  // equal to the number 0.1.
  Variable rounded(const Operand& operand) const;

  // Rounds once, to the common dtype. A bool result stays bool.
  Tensor finish(Variable result) const;

 private:
  void note(const Tensor& tensor);
  Variable read_here(const Tensor& tensor) const;

  const char* op_;
  DeviceId device_ = trace::kHost;       // A GPU, if any operand is on one.
  std::optional<Shape> unproved_shape_;  // The result's shape, if broadcasting needs a run-time check.
  ScalarType dtype_;
  trace::SmallVector<const Layout*, 4> layouts_;
};

// `formula` takes one Variable for each operand, all of one dtype.
template <class Formula, class... Operands>
Tensor elementwise(const char* op, Promotion promotion, const Formula& formula, const Operands&... operands) {
  const auto apply = [&](const auto&... each) {
    const Elementwise common(op, promotion, {&each...});
    return common.finish(formula(common(each)...));
  };
  return apply(static_cast<const Operand&>(operands)...);
}

}  // namespace weft::runtime
