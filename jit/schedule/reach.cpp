#include "jit/schedule/reach.hpp"

#include <algorithm>

namespace weft::jit {

std::optional<Reach> reach_of(const Stage& stage, const Operand& operand, const Size& units, const SizeFacts& facts) {
  const Access& access = operand.access;
  if (!access.shifts.empty() || (stage.indirect && &operand == stage.operands.data())) return std::nullopt;
  const Size rows = divide(stage.extents[0], units).quotient;
  Reach reach{.step = rows * access.strides[0], .low = access.offset, .high = access.offset};
  const auto widen = [&](const Size& extent, const Size& stride) {
    const bool rises = facts.is_at_most(0, stride);
    (rises ? reach.high : reach.low) += (extent - 1) * stride;
    return rises || facts.is_at_most(stride, 0);
  };
  if (!widen(rows, access.strides[0]) || !widen(operand.indexed_extent, operand.indexed_stride)) return std::nullopt;
  for (size_t dim = 1; dim < stage.extents.size(); ++dim) {
    if (!widen(stage.extents[dim], access.strides[dim])) return std::nullopt;
  }
  return reach;
}

bool are_aligned(const Reach& a, const Reach& b, const SizeFacts& facts) {
  const auto is_within_step = [&](const Reach& from, const Reach& to) {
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
