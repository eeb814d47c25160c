// Other inputs for a sample of the op table: the same elements in other layouts, and extreme elements.
#pragma once

#include <vector>

#include "tests/ops/row.hpp"

namespace weft::op_table {

enum class Layout : uint8_t {
  row_major,
  reversed,       // The first dim is the innermost.
  gapped,         // Reversed, at every other place, and after an offset.
  channels_last,  // The second dim is the innermost.
  heads_inside,   // The second and third dims change places, as when attention's heads are split off.
};

// A copy of `input`, with no grad_fn.
Tensor laid_out(const Tensor& input, Layout layout);

// Maps an element of a sample's floating inputs to an extreme one. `position` counts through all of them.
struct Extreme {
  const char* name;
  double (*element)(double usual, size_t input, size_t position);
  bool is_at_kinks = false;  // The elements are ties, or points where ops are not smooth. Moving them changes the case.
};

const std::vector<Extreme>& extremes();

}  // namespace weft::op_table
