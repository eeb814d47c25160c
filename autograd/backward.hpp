// The backward pass. It walks the autograd graph and records the gradients' nodes, but computes nothing.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "autograd/grad_node.hpp"

namespace weft::ad {

struct Seed {
  Ref<GradNode> grad_node;
  Variable gradient;
};

struct BackwardOptions {
  bool retain_graph = false;   // Keep the saved values, for another pass.
  bool create_graph = false;   // Make the gradients differentiable.
  bool may_use_cache = false;  // Allows a cached subgraph, for a pass that runs no user code.
  // Called with each op's gradient before it is used, except in a cached subgraph. Eager mode evaluates it there.
  std::function<void(const Value&)> on_gradient;
  // Called with each gradient that a VJP returns, and with no `maker` on each target's whole gradient.
  std::function<void(const GradNode* maker, const Variable& gradient)> observe{};  // NOLINT(*-redundant-member-init)
  // If set, it grows by what the recorded pass holds until it runs: its saved values, or its speculated gradients.
  int64_t* released_bytes = nullptr;
};

// Accumulates each leaf's gradient into its sink, like torch.autograd.backward. A hook or a custom function sees the
// gradients of later layers already accumulated. A pass with neither calls no sink until it is fully recorded. Both
// this and gradients() run hooks and fill retained gradients.
void accumulate_gradients(std::span<const Seed> seeds, const BackwardOptions& options);

// The gradient of each target, or nothing for one that the seeds do not depend on. Calls no leaf's sink.
std::vector<Variable> gradients(std::span<const Seed> seeds, std::span<const Ref<GradNode>> targets,
                                const BackwardOptions& options);

struct Speculation {
  std::vector<Value> gradients;
  std::vector<Value> saved;  // One for each reference that the real pass will drop.
};

// Records the pass that accumulate_gradients() would, with no visible effect, and stores the result on the seed's
// GradNode. Returns no gradients if the pass would run user code or throw.
Speculation speculate_backward(const Seed& seed, bool may_use_cache);

// If `loss` has a speculative pass that is still valid, accumulates the gradients of `seed` and returns true. The seed
// is that loss, or a multiple of it.
bool commit_speculation(const Seed& seed, const Ref<GradNode>& loss, const BackwardOptions& options);

}  // namespace weft::ad
