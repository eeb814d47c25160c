// Builds a whole matmul from register tiles.
#pragma once

#include <cstdint>
#include <memory>

#include "kernels/matmul.hpp"
#include "kernels/matmul_tile.hpp"
#include "kernels/processors.hpp"

namespace weft::kernels {

// `dtype` is float32 or float64, and is the dtype of `tiles`.
//
// An element of c has the same bits whatever the strides, however the caller cuts the rows and columns, and whether or
// not b is packed. The exception is a matmul with few rows or one column, which sums in the order that is fastest.
std::unique_ptr<Multiplier> make_blocked_multiplier(ScalarType dtype, std::unique_ptr<const TileSet> tiles,
                                                    CacheSizes caches);

}  // namespace weft::kernels
