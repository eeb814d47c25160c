// WEFT_DUMP: a set of text files for each new plan.
#pragma once

#include "jit/compiler.hpp"

namespace weft::runtime {

// As jit::compile, but also writes the files, if WEFT_DUMP asks for them.
jit::CompiledTrace compile_and_dump(const trace::Graph& trace, const jit::Arguments& arguments,
                                    const jit::Options& options);

}  // namespace weft::runtime
