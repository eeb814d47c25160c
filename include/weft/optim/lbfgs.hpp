// L-BFGS, a quasi-Newton method. It takes one group of parameters, as one vector, and reads the loss at each iteration.
#pragma once

#include "weft/nn/options.hpp"
#include "weft/optim/optimizer.hpp"

namespace weft::optim {

struct LBFGSOptions : OptimizerCloneableOptions<LBFGSOptions> {
  LBFGSOptions() = default;
  LBFGSOptions(double lr) { lr_.set(lr); }

  double get_lr() const override { return lr(); }
  void set_lr(double lr) override { lr_.set(lr); }

  WEFT_SETTING(double, lr) = 1;
  /// The most iterations in one step, and the most calls of the closure: by default, a quarter more.
  WEFT_SETTING(int64_t, max_iter) = 20;
  WEFT_SETTING(optional<int64_t>, max_eval) = optional<int64_t>();
  /// A step ends once no element of the gradient exceeds the first, or the loss or the move is below the second.
  WEFT_SETTING(double, tolerance_grad) = 1e-7;
  WEFT_SETTING(double, tolerance_change) = 1e-9;
  WEFT_SETTING(int64_t, history_size) = 100;
  /// "strong_wolfe", or nothing for moves of `lr`.
  WEFT_SETTING(optional<std::string>, line_search_fn) = optional<std::string>();

  std::vector<Field> fields() override;
  void inherit(const OptimizerOptions& defaults) override;
  void validate() const override;
};

/// Kept for the first parameter.
struct LBFGSParamState : OptimizerCloneableParamState<LBFGSParamState> {
  std::vector<Field> fields() override;

  WEFT_ARG(int64_t, func_evals) = 0;
  WEFT_ARG(int64_t, n_iter) = 0;
  /// The last move was `t` times `d`, from where the gradient was `prev_flat_grad`.
  WEFT_ARG(double, t) = 0;
  WEFT_ARG(Tensor, d);
  WEFT_ARG(Tensor, prev_flat_grad);
  /// The changes in the gradient, and the moves that made them, oldest first.
  WEFT_ARG(std::vector<Tensor>, old_dirs);
  WEFT_ARG(std::vector<Tensor>, old_stps);
};

class LBFGS : public Optimizer {
 public:
  explicit LBFGS(const std::vector<OptimizerParamGroup>& param_groups, const LBFGSOptions& defaults = {});
  explicit LBFGS(std::vector<Tensor> params, const LBFGSOptions& defaults = {});

  /// `closure` must clear the gradients, compute them again and return the loss. This returns the first loss.
  Tensor step(LossClosure closure) override;

 protected:
  std::unique_ptr<OptimizerParamState> new_state() const override;
  std::vector<int64_t> state_shape(const Tensor& parameter) const override;
};

}  // namespace weft::optim
