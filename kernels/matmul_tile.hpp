// What the blocked matmul needs from a code generator: register tiles, which BLIS calls microkernels.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/isa.hpp"

namespace weft::kernels {

// How a tile finds the elements of a.
enum class AAccess : uint8_t {
  row_major,  // Its column stride is one element.
  strided,
  indirect,  // Through OffsetTables. Such a tile reads b sequentially.
};

// How a tile reads b, whose columns are always adjacent.
enum class BAccess : uint8_t {
  sequential,  // In an order that the processor prefetches unaided: down packed panels, or along a few rows.
  strided,     // Down the columns of the caller's matrix.
  packing,     // Likewise, leaving packed panels behind for the strips that follow.
  indirect,    // Along rows found through a table of offsets. Such a tile's a is strided.
};

inline constexpr int kMaxTileRows = 12;
inline constexpr int kMaxTileVectors = 4;
inline constexpr int kStepsPerPrefetch = 4;

// All that is fixed in a tile's code.
struct TileShape {
  int rows = 0;
  int columns = 0;
  AAccess a_access = AAccess::strided;
  BAccess b_access = BAccess::sequential;
};

// A grid of tiles of one shape: `strips` down and `panels` across. Strides are in bytes.
//
// Each element is one chain of fused multiply-adds that starts from zero and runs in the order of k, so its
// bits do not depend on the tile's shape. No tile touches memory beyond its own rows and columns, except that
// packing writes whole vectors.
struct TileGrid {
  int64_t strips, panels, depth;  // Each is at least 1.
  const std::byte* a;
  int64_t a_row_stride, a_column_stride;
  const int64_t *a_rows, *a_steps;  // As in OffsetTables.
  const std::byte* b;
  int64_t b_row_stride, b_panel_stride;
  const int64_t* b_steps;  // For BAccess::indirect: how many elements from b each row lies.
  std::byte* c;
  int64_t c_row_stride;
  std::byte* packed;  // Where BAccess::packing, which takes one strip, writes its panels end to end, each as wide as
                      // the tile's vectors.
  bool accumulate;    // Add the sums to c, rather than store them.

  // For BAccess::sequential, unless a is indirect. Each of the first `prefetch_count` tiles takes the next start. Once
  // in every kStepsPerPrefetch steps, it prefetches a row as wide as its own from there, and moves on by the stride.
  const std::byte* const* prefetch_starts;
  int64_t prefetch_count, prefetch_stride;
  bool prefetches_a;  // The tiles of each strip prefetch the next strip of a row-major a.
};

using TileFunction = void (*)(const TileGrid*);

// The vector registers of an instruction set, as they limit a tile.
struct TileGeometry {
  Isa isa = Isa::portable;
  int lanes = 0;          // Elements in a vector.
  int panel_vectors = 0;  // Vectors across a panel of packed b.
  int registers = 0;
  bool takes_pairs = false;  // Each element of a and b is two bfloat16, and their product is a dot product.

  constexpr int panel_columns() const { return lanes * panel_vectors; }

  // A tile holds its sums, one row of b, one element of a, and a mask.
  constexpr bool fits(int rows, int vectors) const { return (rows + 1) * vectors + 2 <= registers; }
};

// The tiles of one dtype and instruction set. Safe to call from many threads.
class TileSet {
 public:
  virtual ~TileSet() = default;

  virtual TileGeometry geometry() const = 0;

  // The shape is within the limits above, and fits the geometry.
  virtual TileFunction function(const TileShape& shape) const = 0;
};

}  // namespace weft::kernels
