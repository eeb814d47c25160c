// The inner loops of compaction, for rows that fit in a vector's lanes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/isa.hpp"

namespace weft::kernels {

enum class Movement : uint8_t { compact, positions, spread };

// What is left of one thread's work: the wide rows from `row` on, and the packed rows from `packed_row` on.
struct RowRange {
  const uint8_t* mask = nullptr;
  const std::byte* from = nullptr;
  std::byte* to = nullptr;
  int64_t row = 0;
  int64_t end_row = 0;
  int64_t packed_row = 0;
  int64_t end_packed_row = 0;
};

// Moves a vector of rows at a time while both sides have a whole vector left, and returns the remaining range, whose
// packed rows it may have overwritten. Only rows of 1, 2, 4 or 8 bytes are moved.
RowRange move_vectors(Movement movement, Isa isa, int64_t row_bytes, const RowRange& range);

}  // namespace weft::kernels
