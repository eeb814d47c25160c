// The code that runs loops and products, for one instruction set.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "jit/ir/loop.hpp"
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
  Loop loop_;
  kernels::Isa isa_;
  x86::CompiledLoop compiled_;
  bool is_strided_copy_ = false;
};

// Loops are cached by their IR, apart from plans. The cache is bounded, and safe to use from many threads.
std::shared_ptr<const RunnableLoop> find_or_compile(Loop loop, kernels::Isa isa);

// The same, but it leaves no mark on the cache or the counters.
std::shared_ptr<const RunnableLoop> compile_apart(Loop loop, kernels::Isa isa);

using LoopCompiler = std::shared_ptr<const RunnableLoop> (*)(Loop, kernels::Isa);

const kernels::Multiplier& multiplier_for(ScalarType dtype, kernels::Isa isa);

}  // namespace weft::jit
