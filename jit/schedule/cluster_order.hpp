// Orders clusters so that their temporaries have short live ranges.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "trace/small_vector.hpp"

namespace weft::jit {

struct ClusterInputs {
  trace::SmallVector<int32_t, 4> sources;  // The clusters that it reads, in program order.
  bool shrinks = false;                    // Its result is much smaller than a temporary that it reads.
};

// A topological order of the `sinks`, which nothing reads and which are in program order, and of all that they need.
std::vector<int32_t> order_clusters(std::span<const ClusterInputs> clusters, std::span<const int32_t> sinks);

}  // namespace weft::jit
