#include "weft/ivalue.hpp"

#include <array>

namespace weft {

IValue::IValue(const Scalar& value) {
  if (value.isFloatingPoint()) {
    value_ = value.toDouble();
  } else if (value.isBoolean()) {
    value_ = value.toBool();
  } else {
    value_ = value.toLong();
  }
}

Scalar IValue::toScalar() const {
  if (isBool()) return toBool();
  if (isInt()) return toInt();
  return get<double>("toScalar");
}

const char* IValue::type_name() const {
  static constexpr std::array kNames{"nothing",  "a bool",           "an integer",         "a double",
                                     "a dtype",  "a string",         "a list of integers", "a list of doubles",
                                     "a tensor", "a list of tensors"};
  static_assert(kNames.size() == std::variant_size_v<decltype(value_)>);
  return kNames.at(value_.index());
}

}  // namespace weft
