// What weft::distributed needs to know of the training loop, to keep the ranks on the same batch after an exception.
#pragma once

#include <cstdint>
#include <functional>

#include "weft/tensor.hpp"

namespace weft::detail {

/// Counts of what this thread has done.
struct Progress {
  /// Errors that depend on a batch's values, and so may occur on one rank alone: bad indices and the like, deferred
  /// errors, and running out of memory.
  int64_t errors = 0;
  /// Backward passes, plus errors that prevented one.
  int64_t attempts = 0;
};

Progress progress();

/// Lets other processes cancel an optimizer's step.
struct Vote {
  /// Casts this process's vote. `ballot` is poisoned if this process cancels the step. If the result is poisoned, some
  /// process has cancelled, and the step is cancelled here too.
  std::function<Tensor(const Tensor& ballot)> cast;
  /// Called if the step is undone after that. It must not throw.
  std::function<void()> withdraw;
};

/// Each `AtomicStep` calls the voter with its gradients, and holds the vote that is returned, if any.
using Voter = optional<Vote> (*)(TensorList gradients);
void set_voter(Voter voter);

}  // namespace weft::detail
