// How late each term must wait, and which values are computed again rather than kept while they wait.
#pragma once

#include <vector>

#include "jit/schedule/terms.hpp"
#include "jit/target.hpp"

namespace weft::jit {

// A term's level counts the trips through memory that must come before it. Effects happen as early as they can.
// A value is then computed as late as it can be, so that the backward pass's arithmetic is not stored by the forward.
std::vector<int32_t> assign_levels(const std::vector<Term>& terms);

// A count splits the work on a selection in two, as when the gradient of a mean waits for it. A large value that both
// parts need would be stored in between. If it follows cheaply from one input, the later part gets a copy of its terms.
void repeat_cheap_values(Program& program, const Target& target);

}  // namespace weft::jit
