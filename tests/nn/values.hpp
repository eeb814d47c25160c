// Moves numbers between tensors and plain vectors, in which the tests work out what to expect.
#pragma once

#include <gmock/gmock.h>

#include <span>
#include <string>
#include <vector>
#include <weft/weft.hpp>

namespace weft::test {

using Values = std::vector<double>;

inline Tensor doubles(const Values& values, IntArrayRef shape) {
  return from_bytes(std::as_bytes(std::span(values)), shape, kFloat64);
}
inline Tensor doubles(const Values& values) { return doubles(values, static_cast<int64_t>(values.size())); }

inline Values values_of(const Tensor& tensor) {
  Values values(tensor.numel());
  tensor.detach().to(kFloat64).copy_to(std::as_writable_bytes(std::span(values)));
  return values;
}

inline auto near(const Values& expected, double tolerance = 1e-12) {
  return testing::Pointwise(testing::DoubleNear(tolerance), expected);
}

/// Matches a function that throws an `Error` whose message holds every one of `parts`.
template <class... Parts>
auto fails_with(const Parts&... parts) {
  return testing::ThrowsMessage<Error>(testing::AllOf(testing::HasSubstr(parts)...));
}

}  // namespace weft::test
