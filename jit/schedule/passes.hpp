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

// A term's level is the number of trips through memory that must precede it. Writes are scheduled as early as possible,
// and values as late as possible, so that the forward pass does not compute and store the backward pass's arithmetic.
std::vector<int32_t> assign_levels(const std::vector<Term>& terms);

// Counting a mask splits the work on it into two levels: the gradient of x[mask].mean() needs the count. A large value
// that both levels use would be stored in between. If it is cheap to compute from one input, the later level does so.
void recompute_cheap_values(Program& program, const Target& target);

struct Clusters {
  std::vector<std::vector<TermId>> members;  // In topological order.
  std::vector<int32_t> cluster_of;           // By term. It is kNone for a rematerialized term.
};

// Loop fusion: decides which terms share a loop. A matmul, library kernel or join is a cluster by itself. Every other
// cluster has one domain, and never reads memory that it writes.
Clusters cluster_terms(const Program& program, const Target& target);

// Turns each cluster into a kernel. A value that crosses from one cluster to another is stored in a buffer.
Schedule build_kernels(Program program, const Clusters& clusters, const Target& target);

// In-place updates: pairs outputs with the donated inputs that they overwrite, in `schedule.reuses`. Returns whether
// each kernel must run last, when every other reader of the old values has finished and every check has passed.
std::vector<bool> plan_updates(Schedule& schedule);

// Chains kernels into fusion groups, and gathers those into launches. Their blocks and threads are left to blocks.hpp.
void form_launches(Schedule& schedule, const SizeFacts& facts);

}  // namespace weft::jit
