// Dependence analysis for fusion: which part of a buffer each unit (see FusionGroup) of a kernel touches.
#pragma once

#include <optional>

#include "jit/schedule/schedule.hpp"

namespace weft::jit {

// Unit u touches only elements in [low + u * step, high + u * step].
struct Footprint {
  Size step = 0;
  Size low = 0;
  Size high = 0;

  bool operator==(const Footprint&) const = default;
};

// `units` must divide the kernel's first extent. Returns nothing if the offset is known only at run time, if the sign
// of a stride is unknown, or if the operand is indirect.
std::optional<Footprint> footprint_of(const Kernel& kernel, const Operand& operand, const Size& units,
                                      const SizeFacts& facts);

// True if unit u of `a` can overlap only unit u of `b`.
bool are_aligned(const Footprint& a, const Footprint& b, const SizeFacts& facts);

// True if, along their first `dims` dims, the two touch the same element at every point.
bool touches_same_elements(const Operand& a, const Operand& b, int dims);

}  // namespace weft::jit
