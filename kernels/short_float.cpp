// The public 16-bit float types, on the conversions that the kernels use.
#include <bit>

#include "kernels/element.hpp"

namespace weft {
namespace {

template <ScalarType kDtype>
using StoredFloat = std::conditional_t<kDtype == kFloat16, kernels::Float16, kernels::BFloat16>;

}  // namespace

template <ScalarType kDtype>
ShortFloat<kDtype>::ShortFloat(float value) : x(std::bit_cast<uint16_t>(StoredFloat<kDtype>(value))) {}

template <ScalarType kDtype>
ShortFloat<kDtype>::operator float() const {
  return static_cast<float>(std::bit_cast<StoredFloat<kDtype>>(x));
}

template class ShortFloat<kFloat16>;
template class ShortFloat<kBFloat16>;

}  // namespace weft
