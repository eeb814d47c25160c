// The backward pass: histories in, gradient graph out. It records, and computes nothing.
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
  bool create_graph = false;   // Give the gradients histories of their own.
  bool may_use_cache = false;  // For a pass to the leaves that runs none of the user's code.
  // If set, is shown each op's gradient before it is used, except in a cached subgraph. Eager mode computes it there.
  std::function<void(const Value&)> on_gradient;
};

// Hands the gradient of every leaf behind the seeds to its sink. A hook or a custom function finds the gradients
// of later layers there already. A pass that runs neither calls no sink until it is all recorded.
// Both functions run hooks, and hand over retained gradients.
void accumulate_gradients(std::span<const Seed> seeds, const BackwardOptions& options);

// The gradient of each target, or nothing for one that the seeds do not depend on. Calls no leaf's sink.
std::vector<Variable> gradients(std::span<const Seed> seeds, std::span<const Ref<GradNode>> targets,
                                const BackwardOptions& options);

// What a rehearsal recorded.
struct Speculation {
  std::vector<Value> gradients;
  std::vector<Value> saved;  // One for each reference that the real pass will drop.
};

// Records the pass that accumulate_gradients() would, but changes nothing that a program can see, and leaves the result
// with the seed's history. It gives up, with no gradients, if the pass would run the user's code, or fail.
Speculation speculate_backward(const Seed& seed, bool may_use_cache);

// If `root` has a rehearsal that still holds, this finishes it as accumulate_gradients() would, and returns true.
bool commit_speculation(GradNode& root, bool retain_graph);

}  // namespace weft::ad
