// The base class of optimizers.
#pragma once

#include <functional>
#include <memory>
#include <unordered_map>
#include <vector>

#include "weft/optim/options.hpp"
#include "weft/tensor.hpp"

namespace weft::serialize {
class InputArchive;
class OutputArchive;
}  // namespace weft::serialize

namespace weft::optim {

/// Parameters that share options. A copy shares the parameters, and has options of its own.
class OptimizerParamGroup {
 public:
  OptimizerParamGroup(std::vector<Tensor> params, std::unique_ptr<OptimizerOptions> options = nullptr)
      : params_(std::move(params)), options_(std::move(options)) {}
  OptimizerParamGroup(const OptimizerParamGroup& other);
  OptimizerParamGroup(OptimizerParamGroup&&) noexcept = default;
  OptimizerParamGroup& operator=(const OptimizerParamGroup&) = delete;
  OptimizerParamGroup& operator=(OptimizerParamGroup&&) noexcept = default;
  ~OptimizerParamGroup() = default;

  std::vector<Tensor>& params() { return params_; }
  const std::vector<Tensor>& params() const { return params_; }

  bool has_options() const { return options_ != nullptr; }
  /// Throws if there are none. A group inside an optimizer always has them, and they may be changed between steps.
  OptimizerOptions& options();
  const OptimizerOptions& options() const;
  void set_options(std::unique_ptr<OptimizerOptions> options) { options_ = std::move(options); }

 private:
  std::vector<Tensor> params_;
  std::unique_ptr<OptimizerOptions> options_;
};

class Step;

class Optimizer {
 public:
  using LossClosure = std::function<Tensor()>;
  /// Keyed by each parameter's `unsafeGetTensorImpl()`.
  using State = std::unordered_map<void*, std::unique_ptr<OptimizerParamState>>;

  explicit Optimizer(const std::vector<OptimizerParamGroup>& param_groups, std::unique_ptr<OptimizerOptions> defaults);
  explicit Optimizer(std::vector<Tensor> parameters, std::unique_ptr<OptimizerOptions> defaults);
  Optimizer(const Optimizer&) = delete;
  Optimizer(Optimizer&& other) noexcept;
  Optimizer& operator=(const Optimizer&) = delete;
  Optimizer& operator=(Optimizer&& other) noexcept;
  virtual ~Optimizer();

  /// Updates every parameter that has a gradient, and runs the step's pending work with `end_step()`.
  /// A `closure` is called first, in grad mode, to compute the gradients; its loss is returned.
  /// It is all or nothing, step counts included: see `AtomicStep`.
  /// `LBFGS` keeps the moves that it made before the closure failed.
  virtual Tensor step(LossClosure closure = nullptr) = 0;

  /// Makes the gradients undefined, or else fills them with zeros.
  void zero_grad(bool set_to_none = true);

  /// The parameters must be leaves. Options that the group does not set are taken from `defaults()`.
  void add_param_group(const OptimizerParamGroup& param_group);

  /// These are of the first group.
  std::vector<Tensor>& parameters() { return param_groups_.at(0).params(); }
  const std::vector<Tensor>& parameters() const { return param_groups_.at(0).params(); }
  void add_parameters(const std::vector<Tensor>& more);

  std::vector<OptimizerParamGroup>& param_groups() noexcept { return param_groups_; }
  const std::vector<OptimizerParamGroup>& param_groups() const noexcept { return param_groups_; }
  OptimizerOptions& defaults() noexcept { return *defaults_; }
  const OptimizerOptions& defaults() const noexcept { return *defaults_; }
  /// These wait for a GPU, if it has yet to say which steps a deferred error has cancelled.
  State& state();
  const State& state() const;
  /// The number of parameters in all groups.
  size_t size() const noexcept;

  /// Each group's options, and each parameter's state, by its position among all the parameters.
  virtual void save(serialize::OutputArchive& archive) const;
  /// Changes nothing unless the groups, and the shapes of the states, are this optimizer's.
  virtual void load(serialize::InputArchive& archive);

 protected:
  /// An empty state, for `load` to fill.
  virtual std::unique_ptr<OptimizerParamState> new_state() const;
  /// The shape of the tensors in a parameter's state.
  virtual std::vector<int64_t> state_shape(const Tensor& parameter) const { return parameter.sizes().vec(); }

  std::vector<OptimizerParamGroup> param_groups_;
  State state_;
  std::unique_ptr<OptimizerOptions> defaults_;

 private:
  friend class Step;

  // On a GPU, the host counts a step when it is queued, without waiting to learn whether a deferred error cancels it.
  // The GPU counts the cancelled steps, and confirm_steps() subtracts those.
  struct UnconfirmedSteps {
    int64_t queued = 0;
    Tensor cancelled;         // A float64 of rank 0. Parameters that have had the same steps share it.
    bool made_state = false;  // The first of these steps created the parameter's state.
  };

  /// Takes the cancelled steps off the counts in `state_`.
  void confirm_steps();

  std::unordered_map<void*, UnconfirmedSteps> unconfirmed_;
};

}  // namespace weft::optim
