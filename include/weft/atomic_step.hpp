// Makes the writes of an optimizer's step all or nothing.
#pragma once

#include <memory>

#include "weft/tensor.hpp"

namespace weft::detail {

/// Called when an optimizer is made. The first loss that this thread then reads is taken to be one that it trains on.
void expect_training();

}  // namespace weft::detail

namespace weft::optim {

/// While it lives, this thread's in-place ops are one update:
///
///     AtomicStep step(gradients);
///     for (size_t i = 0; i < parameters.size(); ++i) parameters[i].sub_(gradients[i], rate);
///     step.finish();
///
/// If any gradient is poisoned by a deferred error, every write is cancelled. If an exception leaves the scope before
/// the writes have run, as when memory runs out, every write is undone. Writes that run immediately cannot be undone:
/// those outside fused mode, and those into externally aliased memory (`data_ptr()`, `from_blob()`).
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

  /// A bool of rank 0 on a GPU. It is defined only if the outcome will be `up_to_gpu`.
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
