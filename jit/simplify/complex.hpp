// Rewrites each complex node as a real one with a last dim of 2, so that nothing later in the compiler sees a complex
// number. The bytes of inputs and outputs are the same either way.
#pragma once

#include "trace/graph.hpp"

namespace weft::jit {

trace::Graph without_complex(trace::Graph trace);

}  // namespace weft::jit
