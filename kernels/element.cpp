#include "kernels/element.hpp"

#include <algorithm>

namespace weft::kernels {

Float16::Float16(float value) {
  const auto sign = static_cast<uint16_t>((std::bit_cast<uint32_t>(value) >> 16) & 0x8000U);
  const float magnitude = std::abs(value);
  uint32_t rest = 0;
  if (std::isnan(value)) {
    rest = 0x7e00;
  } else if (magnitude >= 65520.0F) {  // Halfway between the largest float16 and the next power of two.
    rest = 0x7c00;
  } else if (magnitude < 0x1p-14F) {  // Subnormal: a count of the smallest step.
    rest = static_cast<uint32_t>(std::nearbyint(magnitude * 0x1p24F));
  } else {
    const uint32_t rebiased = std::bit_cast<uint32_t>(magnitude) - ((127U - 15U) << 23);
    rest = (rebiased + 0xfffU + ((rebiased >> 13) & 1U)) >> 13;
  }
  bits_ = static_cast<uint16_t>(sign | rest);
}

Float16::operator float() const {
  const int exponent = (bits_ >> 10) & 0x1f;
  const int fraction = bits_ & 0x3ff;
  float magnitude = 0;
  if (exponent == 0) {
    magnitude = static_cast<float>(fraction) * 0x1p-24F;
  } else if (exponent == 0x1f) {
    magnitude = fraction == 0 ? std::numeric_limits<float>::infinity() : std::numeric_limits<float>::quiet_NaN();
  } else {
    magnitude = std::ldexp(static_cast<float>(fraction | 0x400), exponent - 25);
  }
  return (bits_ & 0x8000U) != 0 ? -magnitude : magnitude;
}

BFloat16::BFloat16(float value) {
  const auto wide = std::bit_cast<uint32_t>(value);
  bits_ = static_cast<uint16_t>(std::isnan(value) ? 0x7fc0U : (wide + 0x7fffU + ((wide >> 16) & 1U)) >> 16);
}

void convert_elements(ScalarType from, const std::byte* source, ScalarType to, std::span<std::byte> target) {
  visit_dtype(from, [&]<class From>(From) {
    visit_dtype(to, [&]<class To>(To) {
      std::transform(reinterpret_cast<const From*>(source),
                     reinterpret_cast<const From*>(source) + (target.size() / sizeof(To)),
                     reinterpret_cast<To*>(target.data()), [](From element) { return convert<To>(element); });
    });
  });
}

}  // namespace weft::kernels
