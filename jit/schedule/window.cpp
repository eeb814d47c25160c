#include "jit/schedule/window.hpp"

#include <algorithm>

namespace weft::jit {

std::optional<Window> window_of(const Stage& stage, const Operand& operand, int64_t units) {
  const Access& access = operand.access;
  if (!access.shifts.empty()) return std::nullopt;
  const int64_t rows = stage.extents[0] / units;
  Window window{.step = rows * access.strides[0], .low = access.offset, .high = access.offset};
  const auto widen = [&](int64_t extent, int64_t stride) {
    (stride < 0 ? window.low : window.high) += (extent - 1) * stride;
  };
  widen(rows, access.strides[0]);
  for (size_t dim = 1; dim < stage.extents.size(); ++dim) widen(stage.extents[dim], access.strides[dim]);
  widen(operand.indexed_extent, operand.indexed_stride);
  return window;
}

bool are_aligned(const Window& a, const Window& b) {
  return a.step == b.step && std::max(a.high, b.high) - std::min(a.low, b.low) < a.step;
}

bool touches_same_elements(const Operand& a, const Operand& b, int dims) {
  return a.indexed_extent == 1 && b.indexed_extent == 1 && a.access.offset == b.access.offset &&
         a.access.shifts == b.access.shifts &&
         std::equal(a.access.strides.begin(), a.access.strides.begin() + dims, b.access.strides.begin());
}

}  // namespace weft::jit
