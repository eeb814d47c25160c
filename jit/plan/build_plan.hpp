// The last pass of the CPU compiler: gives a schedule its memory and its machine code.
#pragma once

#include "jit/plan/plan.hpp"

namespace weft::jit {

Plan build_plan(std::shared_ptr<const Schedule> schedule, const SizeFacts& facts, int32_t input_count,
                LoopCompiler compile_loop);

}  // namespace weft::jit
