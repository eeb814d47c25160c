// A loop whose body is compiled once, and whose trip count is known only when it runs. So a recurrent layer has one
// plan for every length. It is the library kernel behind ops/loop.hpp.
#pragma once

#include <memory>

#include "jit/expand.hpp"
#include "jit/schedule/library_kernel.hpp"

namespace weft::jit {

// Iteration i works on the block of `step` rows that starts at row i * `step`. The last block may be shorter.
// There is at least one row.
//
// The kernel's operands, and the body's inputs, are the carried values, the sequences and the invariants. The body gets
// one block of each sequence. Its outputs are the next carried values, and a block of each stacked result.
// The kernel's result is one vector: the last carried values, and then the stacked results.
struct ForLoop {
  Size rows;
  int64_t step = 1;
  bool is_reversed = false;
  Shape carried_elements{};
  Shape sequence_row_elements{};
  Shape stacked_row_elements{};
  Shape invariant_elements{};
  ScalarType dtype = kFloat32;  // Of every operand but the invariants.
  trace::Graph body{};          // Its last symbol is i. The others are those of the enclosing graph.

  Size trips() const { return floor_div(rows + step - 1, step); }
};

std::shared_ptr<LibraryKernel> compile_for_loop(ForLoop loop, const ExpansionContext& context);

}  // namespace weft::jit
