// Turns each cluster of terms into a kernel. A value that crosses from one cluster to another gets a place in memory.
#pragma once

#include "jit/schedule/clusters.hpp"
#include "jit/schedule/schedule.hpp"
#include "jit/target.hpp"

namespace weft::jit {

// Fills in the schedule's buffers and kernels.
Schedule build_kernels(Program program, const Clusters& clusters, const Target& target);

}  // namespace weft::jit
