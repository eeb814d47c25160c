// Stochastic gradient descent, with momentum.
#pragma once

#include "weft/nn/options.hpp"
#include "weft/optim/optimizer.hpp"

namespace weft::optim {

struct SGDOptions : OptimizerCloneableOptions<SGDOptions> {
  SGDOptions(double lr) { lr_.set(lr); }

  double get_lr() const override { return lr(); }
  void set_lr(double lr) override { lr_.set(lr); }

  WEFT_SETTING(double, lr) = 0;
  WEFT_SETTING(double, momentum) = 0;
  /// The share of each gradient after the first that is kept out of the momentum.
  WEFT_SETTING(double, dampening) = 0;
  /// This multiple of a parameter is added to its gradient.
  WEFT_SETTING(double, weight_decay) = 0;
  /// Needs momentum, and no dampening.
  WEFT_SETTING(bool, nesterov) = false;

  std::vector<Field> fields() override;
  void inherit(const OptimizerOptions& defaults) override;
  void validate() const override;
};

/// Kept only while there is momentum.
struct SGDParamState : OptimizerCloneableParamState<SGDParamState> {
  std::vector<Field> fields() override;

  WEFT_ARG(Tensor, momentum_buffer);
};

class SGD : public Optimizer {
 public:
  explicit SGD(const std::vector<OptimizerParamGroup>& param_groups, const SGDOptions& defaults);
  explicit SGD(std::vector<Tensor> params, const SGDOptions& defaults);

  Tensor step(LossClosure closure = nullptr) override;

 protected:
  std::unique_ptr<OptimizerParamState> new_state() const override;
};

}  // namespace weft::optim
