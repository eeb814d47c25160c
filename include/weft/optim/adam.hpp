// Adam (Kingma and Ba, 2015), its AMSGrad variant, and AdamW (Loshchilov and Hutter, 2019).
#pragma once

#include <tuple>

#include "weft/nn/options.hpp"
#include "weft/optim/optimizer.hpp"

namespace weft::optim {

struct AdamOptions : OptimizerCloneableOptions<AdamOptions> {
  using betas_t = std::tuple<double, double>;

  AdamOptions() = default;
  AdamOptions(double lr) { lr_.set(lr); }

  double get_lr() const override { return lr(); }
  void set_lr(double lr) override { lr_.set(lr); }

  WEFT_SETTING(double, lr) = 1e-3;
  /// The decay rates of the moving averages of the gradient and of its square.
  WEFT_SETTING(betas_t, betas) = betas_t(0.9, 0.999);
  WEFT_SETTING(double, eps) = 1e-8;
  /// This multiple of a parameter is added to its gradient.
  WEFT_SETTING(double, weight_decay) = 0;
  /// Scales by the largest mean square so far, not by the latest.
  WEFT_SETTING(bool, amsgrad) = false;

  std::vector<Field> fields() override;
  void inherit(const OptimizerOptions& defaults) override;
  void validate() const override;
};

struct AdamParamState : OptimizerCloneableParamState<AdamParamState> {
  std::vector<Field> fields() override;

  /// The updates that this parameter has had.
  WEFT_ARG(int64_t, step) = 0;
  WEFT_ARG(Tensor, exp_avg);
  WEFT_ARG(Tensor, exp_avg_sq);
  /// Undefined without `amsgrad`.
  WEFT_ARG(Tensor, max_exp_avg_sq);
};

class Adam : public Optimizer {
 public:
  explicit Adam(const std::vector<OptimizerParamGroup>& param_groups, const AdamOptions& defaults = {});
  explicit Adam(std::vector<Tensor> params, const AdamOptions& defaults = {});

  Tensor step(LossClosure closure = nullptr) override;

 protected:
  std::unique_ptr<OptimizerParamState> new_state() const override;
};

/// As `AdamOptions`, but for `weight_decay`.
struct AdamWOptions : OptimizerCloneableOptions<AdamWOptions> {
  using betas_t = std::tuple<double, double>;

  AdamWOptions() = default;
  AdamWOptions(double lr) { lr_.set(lr); }

  double get_lr() const override { return lr(); }
  void set_lr(double lr) override { lr_.set(lr); }

  WEFT_SETTING(double, lr) = 1e-3;
  WEFT_SETTING(betas_t, betas) = betas_t(0.9, 0.999);
  WEFT_SETTING(double, eps) = 1e-8;
  /// Decoupled weight decay: each step multiplies a parameter by 1 - lr * weight_decay.
  WEFT_SETTING(double, weight_decay) = 1e-2;
  WEFT_SETTING(bool, amsgrad) = false;

  std::vector<Field> fields() override;
  void inherit(const OptimizerOptions& defaults) override;
  void validate() const override;
};

using AdamWParamState = AdamParamState;

class AdamW : public Optimizer {
 public:
  explicit AdamW(const std::vector<OptimizerParamGroup>& param_groups, const AdamWOptions& defaults = {});
  explicit AdamW(std::vector<Tensor> params, const AdamWOptions& defaults = {});

  Tensor step(LossClosure closure = nullptr) override;

 protected:
  std::unique_ptr<OptimizerParamState> new_state() const override;
};

}  // namespace weft::optim
