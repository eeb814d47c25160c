#include "weft/dtype.hpp"

#include <algorithm>
#include <ostream>
#include <utility>

#include "weft/error.hpp"

namespace weft {

using detail::traits_of;

static_assert(std::ranges::all_of(detail::kDtypeTraits, [](const auto& row) { return &traits_of(row.dtype) == &row; }));

ScalarType promoteTypes(ScalarType a, ScalarType b) {
  if (a == b) return a;
  if (const auto [low, high] = std::minmax(a, b); isBarebonesUnsignedType(high)) {
    if (low == kBool || isDifferentiableType(low)) return low == kBool ? high : low;
    WEFT_CHECK(high != kUInt64, "promote_types: no dtype holds both uint64 and ", dtype_name(low),
               "; convert one with to()");
    return promoteTypes(low, traits_of(high).compute_dtype);
  }
  const auto rank = [](ScalarType type) { return std::pair(traits_of(type).category, elementSize(type)); };
  // Neither of uint8 and int8 holds the other, nor of the two 16-bit floats, nor of float64 and complex64.
  if (rank(a) == rank(b)) return isFloatingType(a) ? kFloat32 : kInt16;
  const auto [low, high] = std::ranges::minmax(a, b, {}, rank);
  return low == kFloat64 && high == kComplexFloat ? kComplexDouble : high;
}

std::ostream& operator<<(std::ostream& out, ScalarType type) { return out << traits_of(type).libtorch_name; }
std::ostream& operator<<(std::ostream& out, TypeMeta type) { return out << type.name(); }

void set_default_dtype(ScalarType dtype) {
  WEFT_CHECK(isFloatingType(dtype), "set_default_dtype: needs a floating dtype, but got ", dtype_name(dtype));
  detail::default_dtype = dtype;
}

}  // namespace weft
