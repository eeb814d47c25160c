// A bystander is a live pending value that a step does not need. Either it is computed, or the buffers that it reads
// are kept. The choice goes to whichever leaves fewer bytes in use.
#pragma once

#include <span>
#include <vector>

#include "trace/capture.hpp"

namespace weft::runtime {

// Adds to `roots` the bystanders that are cheaper to compute, and returns whether there were any. `capture` lists the
// step's work. Needs the evaluation lock.
bool add_costly_bystanders(const trace::Capture& capture, std::span<const trace::Value> bystanders,
                           std::vector<trace::Value>& roots);

}  // namespace weft::runtime
