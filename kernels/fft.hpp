// Fourier transforms on the CPU, through Eigen.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>

#include "weft/dtype.hpp"

namespace weft::kernels {

// None of them scales. A real signal's spectrum has length / 2 + 1 numbers.
enum class FftKind : uint8_t { forward, inverse, from_real, to_real };

// A transform along the middle dim of a row-major [outer, length, inner]. No extent is 0, and `length` is not 1.
struct FftShape {
  FftKind kind = FftKind::forward;
  ScalarType dtype = kFloat32;  // Of a real number, or of a complex one's parts.
  int64_t outer = 1;
  int64_t length = 2;
  int64_t inner = 1;

  auto operator<=>(const FftShape&) const = default;
};

inline constexpr int64_t kLongestFft = int64_t{1} << 27;

// Its time grows with the largest prime factor of the length.
void fft(const FftShape& shape, const std::byte* source, std::byte* target, int threads);

}  // namespace weft::kernels
