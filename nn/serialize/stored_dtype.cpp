#include "nn/serialize/stored_dtype.hpp"

#include <array>
#include <cmath>

#include "weft/ops/creation.hpp"

namespace weft::serialize {
namespace {

using Widening = StoredDtype::Widening;
using weft::detail::DtypeTraits;

struct ForeignDtype {
  std::string_view name;
  std::string_view safetensors_name;
  StoredDtype stored;
};

constexpr std::array<ForeignDtype, 2> kForeignDtypes{{
    {"float8_e4m3fn", "F8_E4M3", {kUInt8, Widening::float8_e4m3}},
    {"float8_e5m2", "F8_E5M2", {kUInt8, Widening::float8_e5m2}},
}};

optional<StoredDtype> find_dtype(std::string_view name, std::string_view DtypeTraits::* own_name,
                                 std::string_view ForeignDtype::* foreign_name) {
  const auto* const own = std::ranges::find(weft::detail::kDtypeTraits, name, own_name);
  if (!name.empty() && own != weft::detail::kDtypeTraits.end()) return StoredDtype{.raw = own->dtype};
  const auto* const foreign = std::ranges::find(kForeignDtypes, name, foreign_name);
  return foreign != kForeignDtypes.end() ? optional(foreign->stored) : nullopt;
}

// It has no infinity, and its two NaNs have every other bit set.
float from_e4m3(int bits) {
  const int exponent = (bits >> 3) & 15;
  const int significand = (bits & 7) + (exponent > 0 ? 8 : 0);
  const float magnitude =
      (bits & 127) == 127 ? NAN : std::ldexp(static_cast<float>(significand), std::max(exponent, 1) - 10);
  return bits >= 128 ? -magnitude : magnitude;
}

// It is the upper byte of a float16.
float from_e5m2(int bits) {
  Half half;
  half.x = static_cast<uint16_t>(bits << 8);
  return half;
}

Tensor decoded(const Tensor& bytes, float (*decode)(int)) {
  std::vector<float> table(256);
  for (int bits = 0; bits < std::ssize(table); ++bits) table[bits] = decode(bits);
  return tensor(table, bytes.options().dtype(kFloat32)).take(bytes.to(kInt32));
}

}  // namespace

Tensor StoredDtype::widened(const Tensor& stored) const {
  if (widening == Widening::none) return stored;
  return decoded(stored, widening == Widening::float8_e4m3 ? from_e4m3 : from_e5m2);
}

optional<StoredDtype> python_dtype(std::string_view name) {
  return find_dtype(name, &DtypeTraits::name, &ForeignDtype::name);
}

optional<StoredDtype> safetensors_dtype(std::string_view name) {
  return find_dtype(name, &DtypeTraits::safetensors_name, &ForeignDtype::safetensors_name);
}

}  // namespace weft::serialize
