// Makes work that mentions a computed size depend on the work that computes it.
#pragma once

#include "jit/schedule/terms.hpp"

namespace weft::jit {

// Adds the writes of each symbol's source to `after`, in the terms that mention the symbol. A demand or a placement
// can carry a symbol back to a node that comes before its source, so this also puts the terms back in order.
void wait_for_sizes(Program& program);

}  // namespace weft::jit
