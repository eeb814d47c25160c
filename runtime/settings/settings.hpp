// The environment variables, and what overrides them. Each is read once; a bad value throws at every use.
#pragma once

#include "jit/options.hpp"
#include "weft/execution.hpp"

namespace weft::runtime {

// For plans that this thread builds now, in its current mode.
jit::Options current_options(int8_t device = -1);

// Overrides WEFT_ISA, WEFT_DISABLE and the thread count for the whole process. Returns what it replaces.
jit::Options exchange_options(const jit::Options& options);

// Whether this thread may record a backward pass as a call of a cached subgraph.
inline bool caches_backward_passes() {
  return current_mode() == Mode::fused && current_options().uses(jit::Pass::fragments);
}

// The same, whatever this thread's mode is.
jit::Options options_of_process();

}  // namespace weft::runtime
