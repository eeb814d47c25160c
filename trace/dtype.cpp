#include "weft/dtype.hpp"

#include <algorithm>
#include <array>
#include <ostream>

namespace weft {
namespace {

struct DtypeNames {
  std::string_view python, libtorch;
};

constexpr std::array<DtypeNames, 12> kNames{{{"bool", "Bool"},
                                             {"uint8", "Byte"},
                                             {"int8", "Char"},
                                             {"int16", "Short"},
                                             {"int32", "Int"},
                                             {"int64", "Long"},
                                             {"float16", "Half"},
                                             {"bfloat16", "BFloat16"},
                                             {"float32", "Float"},
                                             {"float64", "Double"},
                                             {"complex64", "ComplexFloat"},
                                             {"complex128", "ComplexDouble"}}};

}  // namespace

ScalarType promoteTypes(ScalarType a, ScalarType b) {
  // The enumerators are in promotion order, but for three pairs in which neither type holds the other.
  const auto [low, high] = std::minmax(a, b);
  if (low == kUInt8 && high == kInt8) return kInt16;
  if (low == kFloat16 && high == kBFloat16) return kFloat32;
  if (low == kFloat64 && high == kComplexFloat) return kComplexDouble;
  return high;
}

std::string_view dtype_name(ScalarType type) { return kNames.at(static_cast<size_t>(type)).python; }

std::ostream& operator<<(std::ostream& out, ScalarType type) {
  return out << kNames.at(static_cast<size_t>(type)).libtorch;
}

}  // namespace weft
