// The machine code of one register tile. Private to this folder.
#pragma once

#include <asmjit/x86.h>

#include "kernels/isa.hpp"
#include "kernels/matmul_tile.hpp"
#include "weft/dtype.hpp"

namespace weft::jit::x86 {

// Throws unless `dtype` is float32 or float64, and `isa` is avx2 or avx512.
kernels::TileGeometry tile_geometry(ScalarType dtype, kernels::Isa isa);

// Emits a kernels::TileFunction.
void emit_tile(asmjit::x86::Assembler& assembler, ScalarType dtype, kernels::Isa isa, const kernels::TileShape& shape);

}  // namespace weft::jit::x86
