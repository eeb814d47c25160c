// The inner loops of compaction, for rows that fit in a vector's lanes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/isa.hpp"

namespace weft::kernels {

enum class Movement : uint8_t { compact, positions, spread };

// What is left of one thread's work: the wide rows from `row` on, and the packed rows from `place` on.
struct Stretch {
  const uint8_t* mask = nullptr;
  const std::byte* from = nullptr;
  std::byte* to = nullptr;
  int64_t row = 0;
  int64_t end_row = 0;
  int64_t place = 0;
  int64_t end_place = 0;
};

// Moves a vector of rows at a time, for as long as both sides have a whole one left, and returns the rest. That is
// all of it, unless the rows are narrow. Packed rows of the rest may have been overwritten.
Stretch move_vectors(Movement movement, Isa isa, int64_t row_bytes, const Stretch& stretch);

}  // namespace weft::kernels
