// A loop for decompositions, as lax.scan is for JAX. On the CPU its body is compiled once, and its length is an
// argument of the plan. It is unrolled if it has very few iterations, on a GPU, in reference mode and for higher
// derivatives.
#pragma once

#include <functional>

#include "ops/operator.hpp"

namespace weft::ops {

struct Iteration {
  Size start;  // The first row of this iteration's block.
  Size length;
  Variables carried;
  Variables blocks;  // Of the sequences.
  Variables invariants;
};

struct LoopResults {
  Variables carried;  // For the next iteration, or from the last.
  Variables stacked;  // A body returns one block of each. The loop concatenates them along dim 0.
};

// The carried values, the sequences and the stacked results all have the same dtype.
struct Loop {
  Size rows;         // At least one. On a GPU it must be a number: see loop_attribute().
  int64_t step = 1;  // The rows of a block. The last may have fewer.
  bool is_reversed = false;
  Variables carried{};
  Variables sequences{};  // Each has `rows` along its first dim.
  Variables invariants{};
  // When unrolled, puts a barrier between iterations, so that only one iteration's temporaries are in memory at a time.
  bool is_serial = false;
};

// `body` must not capture values: it may use only those in its Iteration.
LoopResults run_loop(const Call& call, const Loop& loop, const std::function<LoopResults(const Iteration&)>& body);

// An unrolled loop depends on its trip count, so the op must list that among its attributes. Returns `rows` on a GPU,
// where loops are unrolled, and otherwise 0, so that one plan serves every length.
inline int64_t loop_attribute(const Variable& operand, int64_t rows) {
  return operand.value.node().device > trace::kHost ? rows : 0;
}

}  // namespace weft::ops
