// The AVX2 and AVX-512 instructions for each vector op that touches no port. Private to this folder.
#pragma once

#include "jit/ir/vector_code.hpp"
#include "jit/x86/loop_context.hpp"

namespace weft::jit::x86 {

VectorTarget vector_target(bool is_avx512);

// `result` may be the register of any operand.
void emit_vector_op(const LoopContext& context, const VectorInstruction& instruction, const Vec& result,
                    const Operands& operands);

// Copies the first lane of `source`, a register or memory, to every lane of `result`.
void emit_broadcast(const LoopContext& context, const Vec& result, const Operand& source, int lane_bytes);

// Packs int32 lanes, which are in the range of the narrower `dtype`, into the first scratch register.
Vec emit_pack(const LoopContext& context, const Vec& lanes, ScalarType dtype);

}  // namespace weft::jit::x86
