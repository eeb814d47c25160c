// WEFT_DUMP: a set of files for each new plan.
#pragma once

#include "jit/compiler.hpp"

namespace weft::inspection {

// As jit::compile, and gives the plan the next number. If WEFT_DUMP is set, it also writes the plan's files, with what
// this thread's Observer knows of the evaluation.
jit::CompiledTrace compile_and_dump(const trace::Graph& trace, const jit::Arguments& arguments,
                                    const jit::Options& options);

}  // namespace weft::inspection
