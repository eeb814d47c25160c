// Helpers for symbolic sizes: the values that cost models assume, and polynomial division.
#pragma once

#include <cstdint>

#include "trace/shape.hpp"

namespace weft::jit {

struct Options;

using trace::Ints;
using trace::rank;
using trace::Shape;
using trace::ShapeRef;
using trace::Size;

// As `==`, but fast enough to use each time that a plan runs.
inline bool is_number(const Size& size, int64_t number) { return size.is_constant() && size.constant() == number; }

inline bool may_exceed_one(const Size& extent) { return !extent.is_constant() || extent.constant() > 1; }

// The magnitude that cost models assume. A symbolic size is never taken to be tiny, whatever its size hint: code that
// suits a large size loses little time on a small one, and the reverse is not so.
int64_t planning_size(const Size& size);
Ints planning_size(ShapeRef sizes);

// The term that has no symbol.
int64_t constant_term(const Size& size);

// Whether each term's coefficient is a multiple of `factor`, so that the size is one whatever the symbols are.
bool is_multiple(const Size& size, int64_t factor);

// Whether a loop on a GPU takes longer than a launch, so that its traffic to memory is worth saving.
bool is_large_loop(ShapeRef extents, const Options& options);

// A size that divides both whatever the symbols are, and is as large as can be found. Neither may be negative.
Size common_divisor(const Size& a, const Size& b);

struct Division {
  Size quotient;
  Size remainder;
};

// Polynomial long division, in which coefficients round toward zero. The remainder may have any sign or magnitude.
Division divide(const Size& dividend, const Size& divisor);

}  // namespace weft::jit
