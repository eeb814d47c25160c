// The scheduler's passes, in the order that they run: a simplified graph becomes terms, then kernels, then launches.
// make_schedule() in jit/compiler.cpp drives them.
#pragma once

#include <vector>

#include "jit/schedule/schedule.hpp"

namespace weft::jit {

// Turns a simplified graph into terms, one for each access map (access_maps.hpp).
Program lower(const Graph& graph, const SizeFacts& facts, const Target& target);

// Makes each term that uses a data-dependent size depend on the writes that compute the size. An access map or a
// destination can carry a symbol back to a node that precedes the symbol's source, so the terms are then sorted again.
void wait_for_sizes(Program& program);

struct Clusters {
  std::vector<std::vector<TermId>> members;  // In topological order.
  std::vector<int32_t> cluster_of;           // By term. It is kNone for a rematerialized term.
};

// Loop fusion: decides which terms share a loop. A matmul, library kernel or join is a cluster by itself. Every other
// cluster has one domain, and never reads memory that it writes.
Clusters cluster_terms(const Program& program, const Target& target);

// On a GPU, where a temporary is a trip to memory: a loop computes again what it needs from earlier loops, wherever
// that moves fewer bytes. A minimum cut chooses what it loads, as in Inductor's partitioner.
void rematerialize(Program& program, Clusters& clusters, const Target& target);

// Turns each cluster into a kernel. A value that crosses from one cluster to another is stored in a buffer.
Schedule build_kernels(Program program, const Clusters& clusters, const Target& target);

// Partial updates: gives an UpdateKernel's result the buffer of its base, if that is a temporary or a donated input and
// the base's other readers can run first. The kernels are sorted again for that.
void alias_updates(Schedule& schedule);

// Whole updates: pairs outputs with the donated inputs that they overwrite, in `schedule.reuses`. Returns whether
// each kernel must run last, when every other reader of the old values has finished and every check has passed.
std::vector<bool> plan_updates(Schedule& schedule);

// Chains kernels into fusion groups, and gathers those into launches. Their blocks and threads are left to blocks.hpp.
void form_launches(Schedule& schedule, const SizeFacts& facts);

}  // namespace weft::jit
