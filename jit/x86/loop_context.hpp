// What the parts of the loop emitter share: the roles of the registers, and the layout of the frame and the pool.
// Private to this folder.
#pragma once

#include <asmjit/x86.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "jit/ir/unroll.hpp"

namespace weft::jit::x86 {

using asmjit::Operand;
using asmjit::x86::Assembler;
using asmjit::x86::Gp;
using asmjit::x86::Mem;
using asmjit::x86::Vec;

// An instruction's operands: registers, but for one at most, where the VectorTarget allows memory.
using Operands = std::array<Operand, 3>;

// The first three are scratch: they hold nothing from one vector instruction to the next.
inline constexpr auto kAddress = asmjit::x86::rax;
inline constexpr auto kStride = asmjit::x86::rcx;
inline constexpr auto kOffset = asmjit::x86::rdx;
inline constexpr auto kArguments = asmjit::x86::rdi;
inline constexpr auto kRowsLeft = asmjit::x86::rsi;
inline constexpr auto kColumn = asmjit::x86::r8;
inline constexpr auto kPool = asmjit::x86::r9;

// AVX-512 only.
inline constexpr auto kTailMask = asmjit::x86::k1;
inline constexpr auto kScratchMask = asmjit::x86::k2;

// The last vector registers are kept from the allocator, for ops that take several instructions.
inline constexpr int kScratchVectors = 2;

inline constexpr int kXmmBytes = 16;
inline constexpr int kYmmBytes = 32;
inline constexpr int kZmmBytes = 64;

// Offsets from the stack pointer, which is aligned to a zmm. The allocator's slots, then ports' positions, follow.
namespace frame {
inline constexpr int kFirstBuffer = 0;  // Lanes, on their way to scalar code.
inline constexpr int kSecondBuffer = kZmmBytes;
inline constexpr int kCallerStack = 2 * kZmmBytes;
inline constexpr int kColumns = kCallerStack + 8;
inline constexpr int kNegatedTail = kColumns + 8;    // Minus the columns in a row's last, partial vector.
inline constexpr int kRowsAhead = kNegatedTail + 8;  // For each interleaved row, its distance from the first.
inline constexpr int kSlots = 3 * kZmmBytes;
static_assert(kRowsAhead + 8 * (kMaxRowsAtOnce - 1) <= kSlots);
}  // namespace frame

// Offsets from kPool. A vector read from n bytes before kMaskEdge has its first n bytes set, and the rest clear.
namespace pool {
inline constexpr int kMaskEdge = kZmmBytes;
inline constexpr int kSlots = 2 * kZmmBytes;
}  // namespace pool

inline Mem in_frame(int offset) { return asmjit::x86::ptr(asmjit::x86::rsp, offset); }
inline Mem word_in_frame(int offset) { return asmjit::x86::qword_ptr(asmjit::x86::rsp, offset); }

inline Mem rows_ahead(int row) { return word_in_frame(frame::kRowsAhead + 8 * (row - 1)); }

// The smallest register of that number that holds `bytes`.
inline Vec vector_register(uint32_t id, int bytes) {
  if (bytes <= kXmmBytes) return asmjit::x86::xmm(id);
  if (bytes <= kYmmBytes) return asmjit::x86::ymm(id);
  return asmjit::x86::zmm(id);
}

inline Vec resized(const Operand& vector, int bytes) { return vector_register(vector.id(), bytes); }

inline int size_in_bytes(const Vec& vector) { return static_cast<int>(vector.size()); }

constexpr int vector_register_count(bool is_avx512) { return is_avx512 ? 32 : 16; }

struct LoopContext {
  Assembler& assembler;
  const VectorProgram& program;
  bool is_avx512;

  // The size of the register that holds a value.
  int bytes_of(ScalarType type) const {
    return std::min(program.vector_bytes, program.lanes * static_cast<int>(elementSize(type)));
  }

  Vec scratch(int which, int bytes) const {
    return vector_register(vector_register_count(is_avx512) - kScratchVectors + which, bytes);
  }

  bool has_fixed_columns() const { return program.fixed_columns > 0; }
  int fixed_tail() const { return static_cast<int>(program.fixed_columns % program.lanes); }
};

}  // namespace weft::jit::x86
