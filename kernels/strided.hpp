// Arrays with any strides.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "weft/array_ref.hpp"
#include "weft/dtype.hpp"

namespace weft::kernels {

// Strides are in elements.
struct Strided {
  std::byte* data = nullptr;
  IntArrayRef strides;

  int64_t inner_stride() const { return strides.empty() ? 1 : strides.back(); }
};

// The two may not overlap.
void copy(ScalarType dtype, IntArrayRef shape, Strided source, Strided target);
void copy_bytes(const std::byte* source, std::byte* target, int64_t bytes, int threads);

// Calls visit(offsets, length) for each line along the last dim, with each array's offset in elements.
template <size_t kArrays, class Visit>
void for_each_line(IntArrayRef shape, const std::array<Strided, kArrays>& arrays, const Visit& visit) {
  if (std::ranges::find(shape, 0) != shape.end()) return;
  const int outer_rank = shape.empty() ? 0 : static_cast<int>(shape.size()) - 1;
  constexpr size_t kMostDims = 32;
  std::array<int64_t, kMostDims> position;  // NOLINT(*-member-init): only the dims in use are cleared.
  std::fill_n(position.begin(), outer_rank, 0);
  std::array<int64_t, kArrays> offsets{};
  int dim = 0;
  while (dim >= 0) {
    visit(offsets, shape.empty() ? 1 : shape.back());
    for (dim = outer_rank - 1; dim >= 0; --dim) {
      const bool wraps = ++position[dim] == shape[dim];
      for (size_t i = 0; i < kArrays; ++i) offsets[i] += arrays[i].strides[dim] * (wraps ? 1 - shape[dim] : 1);
      if (!wraps) break;
      position[dim] = 0;
    }
  }
}

}  // namespace weft::kernels
