// The CUDA emitter: one loop of the kernel IR, as the body of a device function.
#pragma once

#include <string>

#include "jit/cuda/loop_form.hpp"

namespace weft::jit::cuda {

// Statements, indented once, that read a `const Share& share`. Loops that can share their code have equal texts.
std::string loop_source(const FusionGroupJob& group, const LoopJob& loop);

}  // namespace weft::jit::cuda
