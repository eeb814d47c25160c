// A value of one of a few types, for what a custom function keeps between its forward and its backward.
#pragma once

#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "weft/tensor.hpp"

namespace weft {

/// Each `to` method throws unless the value has that type.
class IValue {
 public:
  /// None.
  IValue() = default;
  IValue(bool value) : value_(value) {}
  template <class T>
    requires(std::is_integral_v<T> && !std::is_same_v<T, bool>)
  IValue(T value) : value_(static_cast<int64_t>(value)) {}
  IValue(double value) : value_(value) {}
  IValue(const Scalar& value);
  IValue(ScalarType value) : value_(value) {}
  IValue(std::string value) : value_(std::move(value)) {}
  IValue(const char* value) : value_(std::string(value)) {}
  IValue(IntArrayRef value) : value_(value.vec()) {}
  IValue(std::vector<int64_t> value) : value_(std::move(value)) {}
  IValue(std::vector<double> value) : value_(std::move(value)) {}
  IValue(Tensor value) : value_(std::move(value)) {}
  IValue(std::vector<Tensor> value) : value_(std::move(value)) {}
  template <class T>
  IValue(optional<T> value) : IValue(value ? IValue(std::move(*value)) : IValue()) {}

  bool isNone() const { return holds<std::monostate>(); }
  bool isBool() const { return holds<bool>(); }
  bool isInt() const { return holds<int64_t>(); }
  bool isDouble() const { return holds<double>(); }
  bool isString() const { return holds<std::string>(); }
  bool isTensor() const { return holds<Tensor>(); }

  bool toBool() const { return get<bool>("toBool"); }
  int64_t toInt() const { return get<int64_t>("toInt"); }
  double toDouble() const { return get<double>("toDouble"); }
  Scalar toScalar() const;
  ScalarType toScalarType() const { return get<ScalarType>("toScalarType"); }
  const std::string& toStringRef() const { return get<std::string>("toStringRef"); }
  std::vector<int64_t> toIntVector() const { return get<std::vector<int64_t>>("toIntVector"); }
  std::vector<double> toDoubleVector() const { return get<std::vector<double>>("toDoubleVector"); }
  const Tensor& toTensor() const { return get<Tensor>("toTensor"); }
  std::vector<Tensor> toTensorVector() const { return get<std::vector<Tensor>>("toTensorVector"); }

 private:
  template <class T>
  bool holds() const {
    return std::holds_alternative<T>(value_);
  }

  template <class T>
  const T& get(const char* method) const {
    WEFT_CHECK(holds<T>(), method, ": the IValue holds ", type_name());
    return std::get<T>(value_);
  }

  const char* type_name() const;

  std::variant<std::monostate, bool, int64_t, double, ScalarType, std::string, std::vector<int64_t>,
               std::vector<double>, Tensor, std::vector<Tensor>>
      value_;
};

}  // namespace weft
