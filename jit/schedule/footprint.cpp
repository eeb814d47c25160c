#include "jit/schedule/footprint.hpp"

#include <algorithm>

namespace weft::jit {

std::optional<Footprint> footprint_of(const Kernel& kernel, const Operand& operand, const Size& units,
                                      const SizeFacts& facts) {
  const Access& access = operand.access;
  if (!access.shifts.empty() || kernel.is_indirect(operand)) return std::nullopt;
  const Size rows = divide(kernel.extents[0], units).quotient;
  Footprint footprint{.step = rows * access.strides[0], .low = access.offset, .high = access.offset};
  const auto widen = [&](const Size& extent, const Size& stride) {
    const bool rises = facts.is_at_most(0, stride);
    (rises ? footprint.high : footprint.low) += (extent - 1) * stride;
    return rises || facts.is_at_most(stride, 0);
  };
  if (!widen(rows, access.strides[0]) || !widen(operand.indexed_extent, operand.indexed_stride)) return std::nullopt;
  for (size_t dim = 1; dim < kernel.extents.size(); ++dim) {
    if (!widen(kernel.extents[dim], access.strides[dim])) return std::nullopt;
  }
  return footprint;
}

bool are_aligned(const Footprint& a, const Footprint& b, const SizeFacts& facts) {
  const auto is_within_step = [&](const Footprint& from, const Footprint& to) {
    return facts.is_below(to.high - from.low, a.step);
  };
  return a.step == b.step && is_within_step(a, a) && is_within_step(a, b) && is_within_step(b, a) &&
         is_within_step(b, b);
}

bool touches_same_elements(const Operand& a, const Operand& b, int dims) {
  return a.indexed_extent == 1 && b.indexed_extent == 1 && a.access.offset == b.access.offset &&
         a.access.shifts == b.access.shifts &&
         std::equal(a.access.strides.begin(), a.access.strides.begin() + dims, b.access.strides.begin());
}

}  // namespace weft::jit
