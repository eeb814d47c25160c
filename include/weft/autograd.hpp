// `autograd::grad` and `backward`, and grad mode.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "weft/tensor.hpp"

namespace weft {

/// Whether this thread's ops are recorded in the autograd graph.
struct GradMode {
  static bool is_enabled();
  static void set_enabled(bool enabled);
};

/// Sets this thread's grad mode until the end of the scope.
class AutoGradMode {
 public:
  explicit AutoGradMode(bool enabled) : previous_(GradMode::is_enabled()) { GradMode::set_enabled(enabled); }
  AutoGradMode(const AutoGradMode&) = delete;
  AutoGradMode& operator=(const AutoGradMode&) = delete;
  ~AutoGradMode() { GradMode::set_enabled(previous_); }

 private:
  bool previous_;
};

struct NoGradGuard : AutoGradMode {
  NoGradGuard() : AutoGradMode(false) {}
};

/// Turns grad mode off until the end of the scope, or with `false`, on. Outside the mode, a tensor that was made under
/// it can be read, but not changed in place, made to require grad or saved for backward. Its `clone()` can.
class InferenceMode {
 public:
  explicit InferenceMode(bool enabled = true);
  InferenceMode(const InferenceMode&) = delete;
  InferenceMode& operator=(const InferenceMode&) = delete;
  ~InferenceMode();

  static bool is_enabled();

 private:
  AutoGradMode grad_mode_;
  bool previous_;
};

namespace autograd {

using weft::AutoGradMode;
using weft::GradMode;
using Variable = Tensor;
using variable_list = std::vector<Tensor>;
using tensor_list = variable_list;

/// While it is on, in any thread, a backward pass computes its gradients at once. If one has a NaN, the pass throws,
/// and names the first function that returned one.
struct AnomalyMode {
  static bool is_enabled();
  static bool should_check_nan();
  static void set_enabled(bool enabled, bool check_nan = true);
};

class DetectAnomalyGuard {
 public:
  explicit DetectAnomalyGuard(bool check_nan = true) { AnomalyMode::set_enabled(true, check_nan); }
  DetectAnomalyGuard(const DetectAnomalyGuard&) = delete;
  DetectAnomalyGuard& operator=(const DetectAnomalyGuard&) = delete;
  ~DetectAnomalyGuard() { AnomalyMode::set_enabled(was_enabled_, checked_nan_); }

 private:
  bool was_enabled_ = AnomalyMode::is_enabled();
  bool checked_nan_ = AnomalyMode::should_check_nan();
};

/// What `Tensor::grad_fn()` says of the last primitive that made a tensor.
class Node {
 public:
  explicit Node(std::string name) : name_(std::move(name)) {}

  /// libtorch's, where the primitive is one of its ops: "MulBackward0", "SplitWithSizesBackward0".
  std::string name() const { return name_; }

 private:
  std::string name_;
};

/// The gradient of `outputs` with respect to each of `inputs`. No leaf's `grad()` changes. With `create_graph`, the
/// results can be differentiated again.
variable_list grad(const variable_list& outputs, const variable_list& inputs, const variable_list& grad_outputs = {},
                   optional<bool> retain_graph = nullopt, bool create_graph = false, bool allow_unused = false);

/// `Tensor::backward` for several tensors at once.
void backward(const variable_list& tensors, const variable_list& grad_tensors = {},
              optional<bool> retain_graph = nullopt, bool create_graph = false, const variable_list& inputs = {});

}  // namespace autograd
}  // namespace weft
