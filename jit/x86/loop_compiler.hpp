// Compiles the kernel IR to vectorised x86-64 code.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "jit/ir/loop.hpp"
#include "kernels/isa.hpp"

namespace weft::jit::x86 {

// Takes what interpret() takes, and computes the same.
using LoopFunction = void (*)(const PortArgument* arguments, int64_t rows, int64_t columns);

struct CompiledLoop {
  LoopFunction function = nullptr;
  std::shared_ptr<const void> code;  // Owns the executable memory.
};

// A packed loop counts its columns in lanes: see jit/ir/packed_elements.hpp.
enum class Elements : uint8_t { one_per_lane, packed };

// `isa` is avx2 or avx512; the host need not run it. Safe to call from many threads.
CompiledLoop compile_loop(const Loop& loop, kernels::Isa isa, Elements elements = Elements::one_per_lane);

// The assembly of what compile_loop() emits. Every instruction is validated on the way.
std::string loop_assembly(const Loop& loop, kernels::Isa isa, Elements elements = Elements::one_per_lane);

}  // namespace weft::jit::x86
