// What an op takes where libtorch has one overload for a tensor and another for a number.
#pragma once

#include <type_traits>

#include "weft/scalar.hpp"
#include "weft/sym_int.hpp"

namespace weft {

class Tensor;

/// A tensor or a number, for a parameter that may be either. It borrows a tensor or a `SymInt`.
class Operand {
 public:
  Operand(const Tensor& tensor) : tensor_(&tensor) {}
  Operand(const Scalar& scalar) : scalar_(scalar) {}
  Operand(const SymInt& size) : size_(&size) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  Operand(T number) : scalar_(number) {}

  /// Null for a number.
  const Tensor* tensor() const { return tensor_; }
  /// Null unless the number is a `SymInt`.
  const SymInt* size() const { return size_; }
  /// The number. A `SymInt` is computed.
  Scalar scalar() const { return size_ != nullptr ? Scalar(size_->guard_int()) : scalar_; }
  /// The number's `type()`, for which nothing is computed.
  ScalarType number_type() const { return scalar_.type(); }

 private:
  const Tensor* tensor_ = nullptr;
  const SymInt* size_ = nullptr;
  Scalar scalar_;
};

}  // namespace weft
