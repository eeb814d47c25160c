// Stream compaction: packing the rows that a mask selects, and the reverse.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/isa.hpp"

namespace weft::kernels {

// Every array is dense. The wide one has a row for each element of the mask, and the packed one has `packed_rows`,
// which need not be the number that the mask selects: nothing beyond them is touched.
struct Selection {
  const uint8_t* mask = nullptr;  // Each is 0 or 1.
  int64_t wide_rows = 0;
  int64_t packed_rows = 0;
  int64_t row_bytes = 0;
  Isa isa = Isa::portable;
  int threads = 1;  // The most to use.
};

// Packed rows that are left over become zeros.
void compact(const Selection& selection, const std::byte* wide, std::byte* packed);

// The same as compacting the numbers of the rows. Ignores `row_bytes`.
void selected_positions(const Selection& selection, int64_t* packed);

// The inverse of compact(). Rows that are not selected become zeros.
void spread(const Selection& selection, const std::byte* packed, std::byte* wide);

}  // namespace weft::kernels
