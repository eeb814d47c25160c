// The order of a kernel's dims, and what a kernel costs.
#pragma once

#include <cstdint>

#include "jit/schedule/schedule.hpp"

namespace weft::jit {

void move_dim(Kernel& kernel, int from, int to);

// Puts a dim of extent 1 in front.
void add_unit_dim(Kernel& kernel);

// Among dims `first` to `count - 1`, drops those of extent 1, and merges neighbours that every operand walks as one.
void merge_dims(Kernel& kernel, int count, int first = 0);

// Puts a loop's dims in memory order, and merges them.
void order_dims(Kernel& kernel);

// As order_dims(), and then chooses which dim a CPU cuts into blocks and which it vectorises.
void order_loops(Kernel& kernel, const Target& target);

// Sets the dim that is vectorised to the cheapest from `first` on.
void choose_vector_dim(Kernel& kernel, const Target& target, int first = 0);

// Generated code runs two dims, the rows and the vectors', and is called for each point of the others. The rows are the
// innermost dim that is left, and this returns kNone, unless that is too short to repay a call.
int choose_row_dim(ShapeRef extents, int vector_dim, const Target& target);

// A rough count of the processor cycles that the kernel takes on one thread, with these extents.
double estimate_cycles(const Kernel& kernel, IntArrayRef extents, const Target& target);

// How one of a loop's reductions accumulates. The generated code depends on it, so it holds for any symbol values.
struct ReductionShape {
  bool spans_blocks = false;  // Different blocks add to the same results.
  bool is_row_wise = false;   // Each call finishes its results, one for each row.
  bool is_widened = false;    // A float32 sum whose chain may be so long that it must accumulate in float64.

  // Its results are complete only when the launch ends.
  bool is_deferred() const { return spans_blocks || (is_widened && !is_row_wise); }
};

// The error of a running float32 sum grows with its length. At this length it stays under about 3e-6.
constexpr int64_t kAccurateChain = 256;

// A block has `block_units` units, and a unit spans `unit_rows` indices of the loop's first extent.
ReductionShape reduction_shape(const Kernel& kernel, const Instruction& reduction, const Size& unit_rows,
                               const Size& block_units);

// The most values that are added in sequence into one accumulator, within a block that has these extents.
int64_t chain_length(const Kernel& kernel, const Instruction& reduction, IntArrayRef extents);

}  // namespace weft::jit
