// Makes the writes of an optimizer's step all or nothing.
#pragma once

#include <memory>

#include "weft/tensor.hpp"

namespace weft::optim {

/// While it lives, this thread's in-place ops are one update:
///
///     AtomicStep step(gradients);
///     for (size_t i = 0; i < parameters.size(); ++i) parameters[i].sub_(gradients[i], rate);
///     step.finish();
///
/// If a deferred error is behind any of the gradients, every write is cancelled. If an exception leaves the scope
/// before the writes have run, as when memory runs out, every one is undone. Writes that run at their call cannot be
/// undone: those outside fused mode, and those into memory that the program can reach.
class AtomicStep {
 public:
  enum class Outcome : uint8_t {
    applied,
    not_applied,
    up_to_gpu,  ///< A GPU cancels the writes if `is_cancelled()` turns out true. The host has not waited to learn it.
  };

  explicit AtomicStep(TensorList gradients);
  AtomicStep(const AtomicStep&) = delete;
  AtomicStep& operator=(const AtomicStep&) = delete;
  ~AtomicStep();

  /// A bool of rank 0 on a GPU. Undefined unless the outcome is going to be up to one.
  Tensor is_cancelled() const;

  /// Runs the writes, by `end_step()`.
  void finish();

  /// Call it after `finish()`, or in the handler of any exception. It undoes the writes if they have not run.
  Outcome outcome();

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace weft::optim
