// Cuts strands into blocks that fit in cache, and blocks into tasks for threads.
#pragma once

#include "jit/options.hpp"
#include "jit/schedule/schedule.hpp"

namespace weft::jit {

// The cuts depend only on the schedule and the options, so sums are formed in the same order on every run.
void choose_blocks(Schedule& schedule, const Options& options);

}  // namespace weft::jit
