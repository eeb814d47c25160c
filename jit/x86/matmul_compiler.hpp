// Compiles the matmul's register tiles (its microkernels), and builds multipliers from them.
#pragma once

#include <memory>
#include <string>

#include "kernels/isa.hpp"
#include "kernels/matmul.hpp"
#include "kernels/matmul_tile.hpp"

namespace weft::jit::x86 {

// `dtype` is float32 or float64, and `isa` is avx2 or avx512. On avx512 it may also be bfloat16, for the
// multiplier of pairs that kernels/matmul_narrow.hpp describes. The result lives as long as the process.
const kernels::Multiplier& multiplier(ScalarType dtype, kernels::Isa isa);

// The tiles that such a multiplier is built on. Each is compiled when it is first used.
std::unique_ptr<const kernels::TileSet> compiled_tiles(ScalarType dtype, kernels::Isa isa);

// The assembly of the full register tile. Every instruction is validated on the way.
std::string tile_assembly(ScalarType dtype, kernels::Isa isa);

}  // namespace weft::jit::x86
