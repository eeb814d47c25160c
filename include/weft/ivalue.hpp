// A value of one of a few types: what a custom function keeps for its backward, and what a pickle holds.
#pragma once

#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "weft/containers.hpp"
#include "weft/tensor.hpp"

namespace weft {
class IValue;
}

/// Only None, numbers and strings can be keys.
template <>
struct std::hash<weft::IValue> {
  size_t operator()(const weft::IValue& key) const;
};

namespace weft {

namespace ivalue {
class Tuple;
}

using GenericDict = Dict<IValue, IValue>;

/// Each `to` method throws unless the value has that type.
class IValue {
 public:
  /// None.
  IValue();
  IValue(const IValue& other);
  IValue(IValue&& other) noexcept;
  IValue& operator=(const IValue& other);
  IValue& operator=(IValue&& other) noexcept;
  ~IValue();

  IValue(bool value);
  template <class T>
    requires(std::is_integral_v<T> && !std::is_same_v<T, bool>)
  IValue(T value) : value_(static_cast<int64_t>(value)) {}
  IValue(double value);
  IValue(const Scalar& value);
  IValue(ScalarType value);
  IValue(TypeMeta value);
  IValue(std::string value);
  IValue(const char* value);
  IValue(IntArrayRef value);
  IValue(const std::vector<int64_t>& value) : IValue(IntArrayRef(value)) {}
  IValue(const std::vector<double>& value);
  IValue(Tensor value);
  IValue(const std::vector<Tensor>& value);
  IValue(std::shared_ptr<const ivalue::Tuple> value);
  IValue(List<IValue> value);
  IValue(GenericDict value);
  template <class T>
  IValue(const List<T>& list) : IValue(List<IValue>(std::vector<IValue>(list.begin(), list.end()))) {}
  template <class DictKey, class Value>
  IValue(const Dict<DictKey, Value>& dict);
  template <class T>
  IValue(optional<T> value) : IValue(value ? IValue(std::move(*value)) : IValue()) {}

  bool isNone() const { return holds<std::monostate>(); }
  bool isBool() const { return holds<bool>(); }
  bool isInt() const { return holds<int64_t>(); }
  bool isDouble() const { return holds<double>(); }
  bool isString() const { return holds<std::string>(); }
  bool isTensor() const { return holds<Tensor>(); }

  bool isTuple() const { return holds<std::shared_ptr<const ivalue::Tuple>>(); }
  bool isGenericDict() const { return holds<GenericDict>(); }
  bool isList() const { return holds<List<IValue>>(); }
  bool isTensorList() const;

  bool toBool() const;
  int64_t toInt() const;
  double toDouble() const;
  Scalar toScalar() const;
  ScalarType toScalarType() const;
  const std::string& toStringRef() const;
  std::vector<int64_t> toIntVector() const;
  std::vector<double> toDoubleVector() const;
  const Tensor& toTensor() const;
  std::vector<Tensor> toTensorVector() const;
  std::shared_ptr<const ivalue::Tuple> toTuple() const;
  const ivalue::Tuple& toTupleRef() const { return *toTuple(); }
  GenericDict toGenericDict() const;
  List<IValue> toList() const;
  ArrayRef<IValue> toListRef() const;
  List<int64_t> toIntList() const;
  List<double> toDoubleList() const;
  List<Tensor> toTensorList() const;

  /// As keys of a dict. It throws for any other kind of value.
  friend bool operator==(const std::same_as<IValue> auto& a, const std::convertible_to<IValue> auto& b) {
    return a.key() == static_cast<const IValue&>(b).key();
  }
  /// Prints a key as it is, and names the kind of any other value.
  friend std::ostream& operator<<(std::ostream& out, const std::same_as<IValue> auto& value) {
    return value.print(out);
  }

 private:
  friend std::hash<IValue>;

  using Key = std::variant<std::monostate, bool, int64_t, double, std::string_view>;
  Key key() const;
  std::ostream& print(std::ostream& out) const;

  template <class T>
  bool holds() const {
    return std::holds_alternative<T>(value_);
  }

  template <class T>
  const T& get(const char* method) const;

  const char* type_name() const;

  std::variant<std::monostate, bool, int64_t, double, ScalarType, std::string, Tensor, List<IValue>,
               std::shared_ptr<const ivalue::Tuple>, GenericDict>
      value_;
};

template <class DictKey, class Value>
IValue::IValue(const Dict<DictKey, Value>& dict) : IValue(GenericDict()) {
  for (const auto& item : dict) toGenericDict().insert(item.key(), item.value());
}

class ivalue::Tuple {
 public:
  explicit Tuple(std::vector<IValue> elements) : elements_(std::move(elements)) {}

  static std::shared_ptr<const Tuple> create(std::vector<IValue> elements);
  template <std::convertible_to<IValue>... Elements>
  static std::shared_ptr<const Tuple> create(const Elements&... elements) {
    return create(std::vector<IValue>{IValue(elements)...});
  }

  const std::vector<IValue>& elements() const { return elements_; }
  size_t size() const { return elements_.size(); }

 private:
  std::vector<IValue> elements_;
};

}  // namespace weft
