// A live-out value is still pending and referenced when its step ends, although the step does not need it: a running
// average, a prediction that is kept for logging, or a named temporary that is about to go out of scope.
//
// A live-out value is computed with the step if that frees memory, and otherwise stays pending. The decision is made
// once, at the end of its step. But if all of the previous step's live-out values have died, this step's are presumed
// to be temporaries too, and the decision waits until the end of the next step.
#pragma once

#include <span>
#include <vector>

#include "trace/capture.hpp"

namespace weft::runtime {

using Roots = trace::SmallVector<trace::Value, 8>;

// Adds to `roots` the live-out values that hold more memory pending than computed, and returns whether there were any.
// `capture` lists the step's work. Needs the evaluation lock.
bool add_costly_live_outs(const trace::Capture& capture, std::span<const trace::Value> live_outs, Roots& roots);

}  // namespace weft::runtime
