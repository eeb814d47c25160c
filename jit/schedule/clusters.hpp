// Fusion: which terms share a loop.
#pragma once

#include <vector>

#include "jit/schedule/terms.hpp"
#include "jit/target.hpp"

namespace weft::jit {

struct Clusters {
  std::vector<std::vector<TermId>> members;  // A cluster comes after those that it depends on.
  std::vector<int32_t> cluster_of;           // By term; kNone for a floating one.
};

// A matmul, library kernel or join is a cluster by itself. Every other cluster has one domain, and reads nothing from
// memory that it writes.
Clusters cluster_terms(const Program& program, const Target& target);

}  // namespace weft::jit
