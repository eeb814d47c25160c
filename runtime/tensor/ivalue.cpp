#include "weft/ivalue.hpp"

#include <algorithm>
#include <array>

namespace weft {
namespace {

template <class Range>
List<IValue> boxed(const Range& elements) {
  return List<IValue>(std::vector<IValue>(elements.begin(), elements.end()));
}

template <class T, class Unbox>
std::vector<T> unboxed(const List<IValue>& list, Unbox unbox) {
  std::vector<T> elements(list.size());
  std::ranges::transform(list, elements.begin(), unbox);
  return elements;
}

}  // namespace

template <class T>
const T& IValue::get(const char* method) const {
  WEFT_CHECK(holds<T>(), method, ": the IValue holds ", type_name());
  return std::get<T>(value_);
}

IValue::IValue() = default;
IValue::IValue(const IValue& other) = default;
IValue::IValue(IValue&& other) noexcept = default;
IValue& IValue::operator=(const IValue& other) = default;
IValue& IValue::operator=(IValue&& other) noexcept = default;
IValue::~IValue() = default;

IValue::IValue(bool value) : value_(value) {}

IValue::IValue(double value) : value_(value) {}

IValue::IValue(ScalarType value) : value_(value) {}

IValue::IValue(TypeMeta value) : value_(value.toScalarType()) {}

IValue::IValue(std::string value) : value_(std::move(value)) {}

IValue::IValue(const char* value) : value_(std::string(value)) {}

IValue::IValue(Tensor value) : value_(std::move(value)) {}

IValue::IValue(std::shared_ptr<const ivalue::Tuple> value) : value_(std::move(value)) {}

IValue::IValue(List<IValue> value) : value_(std::move(value)) {}

IValue::IValue(GenericDict value) : value_(std::move(value)) {}

IValue::IValue(IntArrayRef value) : value_(boxed(value)) {}
IValue::IValue(const std::vector<double>& value) : value_(boxed(value)) {}
IValue::IValue(const std::vector<Tensor>& value) : value_(boxed(value)) {}

IValue::IValue(const Scalar& value) {
  if (value.isFloatingPoint()) {
    value_ = value.toDouble();
  } else if (value.isBoolean()) {
    value_ = value.toBool();
  } else {
    value_ = value.toLong();
  }
}

bool IValue::isTensorList() const { return isList() && std::ranges::all_of(toListRef(), &IValue::isTensor); }

std::vector<int64_t> IValue::toIntVector() const {
  return unboxed<int64_t>(get<List<IValue>>("toIntVector"), &IValue::toInt);
}
std::vector<double> IValue::toDoubleVector() const {
  return unboxed<double>(get<List<IValue>>("toDoubleVector"), &IValue::toDouble);
}
std::vector<Tensor> IValue::toTensorVector() const {
  return unboxed<Tensor>(get<List<IValue>>("toTensorVector"), &IValue::toTensor);
}

Scalar IValue::toScalar() const {
  if (isBool()) return toBool();
  if (isInt()) return toInt();
  return get<double>("toScalar");
}

bool IValue::toBool() const { return get<bool>("toBool"); }

int64_t IValue::toInt() const { return get<int64_t>("toInt"); }

double IValue::toDouble() const { return get<double>("toDouble"); }

ScalarType IValue::toScalarType() const { return get<ScalarType>("toScalarType"); }

const std::string& IValue::toStringRef() const { return get<std::string>("toStringRef"); }

const Tensor& IValue::toTensor() const { return get<Tensor>("toTensor"); }

std::shared_ptr<const ivalue::Tuple> IValue::toTuple() const {
  return get<std::shared_ptr<const ivalue::Tuple>>("toTuple");
}

GenericDict IValue::toGenericDict() const { return get<GenericDict>("toGenericDict"); }

List<IValue> IValue::toList() const { return get<List<IValue>>("toList"); }

ArrayRef<IValue> IValue::toListRef() const { return get<List<IValue>>("toListRef").vec(); }

List<int64_t> IValue::toIntList() const { return List<int64_t>(toIntVector()); }

List<double> IValue::toDoubleList() const { return List<double>(toDoubleVector()); }

List<Tensor> IValue::toTensorList() const { return List<Tensor>(toTensorVector()); }

const char* IValue::type_name() const {
  static constexpr std::array kNames{"nothing",  "a bool",   "an integer", "a double", "a dtype",
                                     "a string", "a tensor", "a list",     "a tuple",  "a dict"};
  static_assert(kNames.size() == std::variant_size_v<decltype(value_)>);
  return kNames.at(value_.index());
}

IValue::Key IValue::key() const {
  if (isString()) return std::string_view(toStringRef());
  if (isInt()) return toInt();
  if (isDouble()) return toDouble();
  if (isBool()) return toBool();
  WEFT_CHECK(isNone(), "IValue: ", type_name(), " cannot be a key");
  return {};
}

std::ostream& IValue::print(std::ostream& out) const {
  if (isString()) return out << toStringRef();
  return isInt() || isDouble() || isBool() ? out << toScalar() : out << type_name();
}

std::shared_ptr<const ivalue::Tuple> ivalue::Tuple::create(std::vector<IValue> elements) {
  return std::make_shared<Tuple>(std::move(elements));
}

}  // namespace weft

size_t std::hash<weft::IValue>::operator()(const weft::IValue& key) const {
  return std::hash<weft::IValue::Key>()(key.key());
}
