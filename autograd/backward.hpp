// The backward pass: histories in, gradient graph out. It records, and computes nothing.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "autograd/history.hpp"

namespace weft::autograd {

struct Seed {
  Ref<History> history;
  Traced gradient;
};

struct BackwardOptions {
  bool retain_graph = false;  // Keep the saved values, for another pass.
  bool create_graph = false;  // Give the gradients histories of their own.
  // If set, is shown each op's gradient before it is used. Eager mode computes it there.
  std::function<void(const Value&)> on_gradient;
};

// Hands the gradient of every leaf behind the seeds to its sink. If it throws, no sink has been called.
// Both functions run hooks, and hand over retained gradients.
void accumulate_gradients(std::span<const Seed> seeds, const BackwardOptions& options);

// The gradient of each target, or nothing for one that the seeds do not depend on. Calls no leaf's sink.
std::vector<Traced> gradients(std::span<const Seed> seeds, std::span<const Ref<History>> targets,
                              const BackwardOptions& options);

}  // namespace weft::autograd
