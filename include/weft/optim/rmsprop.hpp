// RMSprop, which divides a gradient by its recent root mean square.
#pragma once

#include "weft/nn/options.hpp"
#include "weft/optim/optimizer.hpp"

namespace weft::optim {

struct RMSpropOptions : OptimizerCloneableOptions<RMSpropOptions> {
  RMSpropOptions() = default;
  RMSpropOptions(double lr) { lr_.set(lr); }

  double get_lr() const override { return lr(); }
  void set_lr(double lr) override { lr_.set(lr); }

  WEFT_SETTING(double, lr) = 1e-2;
  /// The decay rate of the moving average of the squared gradient.
  WEFT_SETTING(double, alpha) = 0.99;
  WEFT_SETTING(double, eps) = 1e-8;
  /// This multiple of a parameter is added to its gradient.
  WEFT_SETTING(double, weight_decay) = 0;
  WEFT_SETTING(double, momentum) = 0;
  /// Divides by the deviation about the mean instead.
  WEFT_SETTING(bool, centered) = false;

  std::vector<Field> fields() override;
  void inherit(const OptimizerOptions& defaults) override;
  void validate() const override;
};

struct RMSpropParamState : OptimizerCloneableParamState<RMSpropParamState> {
  std::vector<Field> fields() override;

  WEFT_ARG(int64_t, step) = 0;
  WEFT_ARG(Tensor, square_avg);
  /// These two are undefined without `momentum`, and without `centered`.
  WEFT_ARG(Tensor, momentum_buffer);
  WEFT_ARG(Tensor, grad_avg);
};

class RMSprop : public Optimizer {
 public:
  explicit RMSprop(const std::vector<OptimizerParamGroup>& param_groups, const RMSpropOptions& defaults = {});
  explicit RMSprop(std::vector<Tensor> params, const RMSpropOptions& defaults = {});

  Tensor step(LossClosure closure = nullptr) override;

 protected:
  std::unique_ptr<OptimizerParamState> new_state() const override;
};

}  // namespace weft::optim
