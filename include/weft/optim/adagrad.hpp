// Adagrad (Duchi, Hazan and Singer, 2011), which divides a gradient by the root of all its squares so far.
#pragma once

#include "weft/nn/options.hpp"
#include "weft/optim/optimizer.hpp"

namespace weft::optim {

struct AdagradOptions : OptimizerCloneableOptions<AdagradOptions> {
  AdagradOptions() = default;
  AdagradOptions(double lr) { lr_.set(lr); }

  double get_lr() const override { return lr(); }
  void set_lr(double lr) override { lr_.set(lr); }

  WEFT_SETTING(double, lr) = 1e-2;
  /// After n steps, the rate is lr / (1 + n * lr_decay).
  WEFT_SETTING(double, lr_decay) = 0;
  /// This multiple of a parameter is added to its gradient.
  WEFT_SETTING(double, weight_decay) = 0;
  WEFT_SETTING(double, initial_accumulator_value) = 0;
  WEFT_SETTING(double, eps) = 1e-10;

  std::vector<Field> fields() override;
  void inherit(const OptimizerOptions& defaults) override;
  void validate() const override;
};

struct AdagradParamState : OptimizerCloneableParamState<AdagradParamState> {
  std::vector<Field> fields() override;

  WEFT_ARG(int64_t, step) = 0;
  WEFT_ARG(Tensor, sum);
};

class Adagrad : public Optimizer {
 public:
  /// As in libtorch, each parameter has its state from the start.
  explicit Adagrad(const std::vector<OptimizerParamGroup>& param_groups, const AdagradOptions& defaults = {});
  explicit Adagrad(std::vector<Tensor> params, const AdagradOptions& defaults = {})
      : Adagrad({OptimizerParamGroup(std::move(params))}, defaults) {}

  Tensor step(LossClosure closure = nullptr) override;

 protected:
  std::unique_ptr<OptimizerParamState> new_state() const override;
};

}  // namespace weft::optim
