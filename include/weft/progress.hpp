// What weft::distributed needs to know of the training loop, to keep the ranks on the same batch after an exception.
#pragma once

#include <cstdint>
#include <functional>

#include "weft/tensor.hpp"

namespace weft::detail {

/// Counts of what this thread has done.
struct Progress {
  /// Errors that hang on a batch's values, and so may befall one rank alone: bad indices and their kind, deferred
  /// errors, and running out of memory.
  int64_t errors = 0;
  /// Backward passes, and errors that took the place of one.
  int64_t attempts = 0;
};

Progress progress();

/// Lets other processes cancel an optimizer's step.
struct Vote {
  /// It is given a tensor that is poisoned if this process cancels the step. A poisoned result cancels it too.
  std::function<Tensor(const Tensor& ballot)> cast;
  /// Called if the step is undone after that. It must not throw.
  std::function<void()> withdraw;
};

/// Each `AtomicStep` shows it its gradients, and takes the vote that it returns, if any.
using Voter = optional<Vote> (*)(TensorList gradients);
void set_voter(Voter voter);

}  // namespace weft::detail
