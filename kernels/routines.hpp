// The CPU's library kernels for scatter, sort and scan. Their elements depend on each other, so loops cannot do them.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/isa.hpp"
#include "kernels/journal.hpp"
#include "kernels/strided.hpp"

namespace weft::kernels {

// With `replace`, the last of several values for one element stays. `min` and `max` keep NaN.
enum class Combiner : uint8_t { replace, add, mul, min, max };

inline const char* name_of(Combiner combiner) {
  return std::array{"replace", "add", "mul", "min", "max"}.at(static_cast<size_t>(combiner));
}

// Each value goes to its own position in the target, plus its index times `indexed_stride`, and is combined with what
// is there. The order is fixed, so the result is repeatable.
struct Scatter {
  Combiner combiner = Combiner::add;
  ScalarType dtype = kFloat32;
  IntArrayRef shape;
  std::array<Strided, 3> arrays;  // The values, the int64 index and the target.
  int64_t indexed_stride = 0;
  Isa isa = Isa::portable;
  int threads = 1;             // The most to use.
  Journal* journal = nullptr;  // If set, it is given each element before that is overwritten.
};

void scatter(const Scatter& arguments);

// Combines `count` arrays of `length` elements, which follow one another, with `totals`.
void combine_arrays(Combiner combiner, ScalarType dtype, int64_t length, const std::byte* arrays, int64_t count,
                    std::byte* totals, int threads);

// These two work line by line along the last dim. `dtype` is the source's: int32, int64, float32 or float64.

// Stable, with NaN above every number. Only the first `wanted` indices of each line are sure to be set.
void argsort(ScalarType dtype, IntArrayRef shape, const Strided& source, const Strided& target, bool is_descending,
             int64_t wanted, Isa isa = Isa::portable);
// An inclusive scan. float32 is accumulated in float64.
void scan(Combiner combiner, ScalarType dtype, IntArrayRef shape, const Strided& source, const Strided& target);

}  // namespace weft::kernels
