#include "weft/optim/adam.hpp"

#include <cmath>

#include "nn/optim/step.hpp"
#include "weft/core.hpp"

namespace weft::optim {
namespace {

AdamParamState& state_of(const Tensor& parameter, const AdamOptions& options, Optimizer::State& states) {
  std::unique_ptr<OptimizerParamState>& entry = states[state_key(parameter)];
  if (entry == nullptr)
    entry = AdamParamState().exp_avg(zeros_like(parameter)).exp_avg_sq(zeros_like(parameter)).clone();
  auto& state = static_cast<AdamParamState&>(*entry);
  if (options.amsgrad() && !state.max_exp_avg_sq().defined()) state.max_exp_avg_sq(zeros_like(parameter));
  if (parameter.is_cuda() && !state.device_step().defined())
    state.device_step(full({}, state.step(), parameter.options().dtype(kFloat64)));
  return state;
}

void update(const Tensor& parameter, const AdamOptions& options, const AdamParamState& state) {
  const auto [beta1, beta2] = options.betas();
  const Tensor gradient = decayed_gradient(parameter, options.weight_decay());
  state.exp_avg().lerp_(gradient, 1 - beta1);
  state.exp_avg_sq().copy_(state.exp_avg_sq().mul(beta2).addcmul(gradient, gradient, 1 - beta2));
  if (options.amsgrad()) state.max_exp_avg_sq().copy_(maximum(state.max_exp_avg_sq(), state.exp_avg_sq()));
  const Tensor& mean_square = options.amsgrad() ? state.max_exp_avg_sq() : state.exp_avg_sq();

  // The step is lr * (m / c1) / (sqrt(v / c2) + eps). Multiplying above and below by sqrt(c2) leaves both bias
  // corrections in the scalars.
  if (parameter.is_cuda()) {
    const Tensor& step = state.device_step().add_(one_unless_faulted(gradient));
    const Tensor root_correction2 = (1 - pow(beta2, step)).sqrt();
    const Tensor rate = options.lr() * root_correction2 / (1 - pow(beta1, step));
    parameter.addcdiv_(state.exp_avg() * rate, mean_square.sqrt() + options.eps() * root_correction2, -1);
    return;
  }
  const auto step = static_cast<double>(state.step());
  const double correction1 = 1 - std::pow(beta1, step);
  const double root_correction2 = std::sqrt(1 - std::pow(beta2, step));
  parameter.addcdiv_(state.exp_avg(), mean_square.sqrt() + options.eps() * root_correction2,
                     -options.lr() * root_correction2 / correction1);
}

}  // namespace

void AdamOptions::inherit(const OptimizerOptions& defaults) {
  const auto& parent = static_cast<const AdamOptions&>(defaults);
  lr_.inherit(parent.lr_);
  betas_.inherit(parent.betas_);
  eps_.inherit(parent.eps_);
  weight_decay_.inherit(parent.weight_decay_);
  amsgrad_.inherit(parent.amsgrad_);
}

void AdamOptions::validate() const {
  WEFT_CHECK(lr() >= 0, "Adam: lr must be at least 0, but is ", lr());
  for (const double beta : {std::get<0>(betas()), std::get<1>(betas())}) {
    WEFT_CHECK(beta >= 0 && beta < 1, "Adam: betas must be at least 0 and below 1, but one is ", beta);
  }
  WEFT_CHECK(eps() >= 0, "Adam: eps must be at least 0, but is ", eps());
  WEFT_CHECK(weight_decay() >= 0, "Adam: weight_decay must be at least 0, but is ", weight_decay());
}

Tensor Adam::step(LossClosure closure) {
  Tensor loss = run_closure(closure);
  const NoGradGuard no_grad;
  std::vector<AdamParamState*> advanced;
  advanced.reserve(size());
  try {
    for (const OptimizerParamGroup& group : param_groups_) {
      const auto& options = options_of<AdamOptions>(group, "Adam");
      for (const Tensor& parameter : group.params()) {
        if (!parameter.grad().defined()) continue;
        AdamParamState& state = state_of(parameter, options, state_);
        ++state.step();
        if (parameter.is_cpu()) advanced.push_back(&state);
        update(parameter, options, state);
      }
    }
    end_step();
  } catch (...) {
    for (AdamParamState* state : advanced) --state->step();
    throw;
  }
  return loss;
}

}  // namespace weft::optim
