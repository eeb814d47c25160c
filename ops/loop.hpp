// A loop for decompositions, as lax.scan is for JAX. On the CPU its body is compiled once, and its length is an
// argument of the plan. On a GPU, in reference mode and for higher derivatives, it is unrolled.
#pragma once

#include <functional>

#include "ops/operator.hpp"

namespace weft::ops {

struct Iteration {
  Size start;  // The block of rows that it works on.
  Size length;
  Variables carried;
  Variables blocks;  // Of the sequences.
  Variables invariants;
};

struct LoopResults {
  Variables carried;  // For the next iteration, or from the last.
  Variables stacked;  // From a body, its block of each. From the loop, all the blocks, joined along the first dim.
};

// All its values but the invariants have one dtype.
struct Loop {
  Size rows;         // At least one. On a GPU it must be a number: see loop_attribute().
  int64_t step = 1;  // The rows of a block. The last may have fewer.
  bool is_reversed = false;
  Variables carried{};
  Variables sequences{};  // Each has `rows` along its first dim.
  Variables invariants{};
  // When unrolled, no iteration begins before the last has ended, so only one has its temporaries in memory.
  bool is_serial = false;
};

// `body` may use no value but those that it is given.
LoopResults run_loop(const Call& call, const Loop& loop, const std::function<LoopResults(const Iteration&)>& body);

// What an op must put among its attributes for a loop over `rows`: the number, where the loop will be unrolled.
inline int64_t loop_attribute(const Variable& operand, int64_t rows) {
  return operand.value.node().device > trace::kHost ? rows : 0;
}

}  // namespace weft::ops
