// The CPU back end: compiles loops, and supplies matmul micro-kernels, for one instruction set.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "jit/ir/loop.hpp"
#include "jit/options.hpp"
#include "jit/x86/loop_compiler.hpp"
#include "kernels/isa.hpp"
#include "kernels/matmul.hpp"

namespace weft::jit {

// A loop that is ready to run: as machine code, or in the interpreter.
class RunnableLoop {
 public:
  RunnableLoop(Loop loop, kernels::Isa isa);

  void operator()(const PortArgument* arguments, int64_t rows, int64_t columns) const;
  const Loop& loop() const { return loop_; }
  kernels::Isa isa() const { return isa_; }

 private:
  using Transpose = bool (*)(kernels::Isa, const Loop&, const PortArgument*, int64_t rows, int64_t columns);

  int64_t run_packed(std::span<PortArgument> arguments, int64_t rows, int64_t columns) const;

  Loop loop_;
  kernels::Isa isa_;
  x86::CompiledLoop compiled_;
  x86::CompiledLoop packed_;  // See jit/ir/packed_elements.hpp.
  Transpose transpose_ = nullptr;
};

// Loops are cached by their IR, independently of plans. The cache is bounded and thread-safe.
std::shared_ptr<const RunnableLoop> find_or_compile(Loop loop, kernels::Isa isa);

using LoopCompiler = std::shared_ptr<const RunnableLoop> (*)(Loop, kernels::Isa);

const kernels::Multiplier& multiplier_for(ScalarType dtype, kernels::Isa isa);
// The same, for operands that may be narrower than the result.
const kernels::Multiplier& multiplier_for(ScalarType a, ScalarType b, ScalarType result, const Options& options);

}  // namespace weft::jit
