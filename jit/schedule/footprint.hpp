// Which part of a buffer each unit of a kernel touches.
#pragma once

#include <cstdint>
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

// `units` divides the kernel's first extent. There is no footprint if the place is known only at run time, if
// the direction of a stride is not known, or if strides do not describe the operand.
std::optional<Footprint> footprint_of(const Kernel& kernel, const Operand& operand, const Size& units,
                                      const SizeFacts& facts);

// True if a unit of one can meet only that same unit of the other.
bool are_aligned(const Footprint& a, const Footprint& b, const SizeFacts& facts);

// True if, along their first `dims` dims, the two touch the same element at every point.
bool touches_same_elements(const Operand& a, const Operand& b, int dims);

}  // namespace weft::jit
