#include "weft/optim/adam.hpp"

#include <cmath>

#include "nn/optim/step.hpp"

namespace weft::optim {
namespace {

// `start` is the parameter, after any decay of its own.
template <class Options>
void update(const Tensor& parameter, const Tensor& start, const Tensor& gradient, const Options& options,
            AdamParamState& state) {
  const auto [beta1, beta2] = options.betas();
  const Tensor& mean = started(state.exp_avg(), parameter).lerp_(gradient, 1 - beta1);
  const Tensor& latest = started(state.exp_avg_sq(), parameter);
  latest.copy_(latest.mul(beta2).addcmul(gradient, gradient, 1 - beta2));
  const Tensor& mean_square = options.amsgrad() ? started(state.max_exp_avg_sq(), parameter) : latest;
  if (options.amsgrad()) mean_square.copy_(maximum(mean_square, latest));

  // The step is lr * (m / c1) / (sqrt(v / c2) + eps). Multiplying above and below by sqrt(c2) leaves both bias
  // corrections in the scalars.
  if (parameter.is_cuda()) {
    const Tensor& step = state.device_step().add_(one_unless_faulted(gradient));
    const Tensor root_correction2 = (1 - pow(beta2, step)).sqrt();
    const Tensor rate = options.lr() * root_correction2 / (1 - pow(beta1, step));
    parameter.copy_(start.addcdiv(mean * rate, mean_square.sqrt() + options.eps() * root_correction2, -1));
    return;
  }
  const auto step = static_cast<double>(state.step());
  const double correction1 = 1 - std::pow(beta1, step);
  const double root_correction2 = std::sqrt(1 - std::pow(beta2, step));
  parameter.copy_(start.addcdiv(mean, mean_square.sqrt() + options.eps() * root_correction2,
                                -options.lr() * root_correction2 / correction1));
}

template <class Options>
std::vector<Field> fields_of(Options& options) {
  return {{"lr", &options.lr()},   {"beta1", &std::get<0>(options.betas())},  {"beta2", &std::get<1>(options.betas())},
          {"eps", &options.eps()}, {"weight_decay", &options.weight_decay()}, {"amsgrad", &options.amsgrad()}};
}

template <class Options>
void check_options(const char* name, const Options& options) {
  check_not_negative(name, {{"lr", options.lr()}, {"eps", options.eps()}, {"weight_decay", options.weight_decay()}});
  for (const double beta : {std::get<0>(options.betas()), std::get<1>(options.betas())})
    WEFT_CHECK(beta >= 0 && beta < 1, name, ": betas must be at least 0 and below 1, but one is ", beta);
}

}  // namespace

std::vector<Field> AdamParamState::fields() {
  return {{"step", &step()},
          {"exp_avg", &exp_avg()},
          {"exp_avg_sq", &exp_avg_sq()},
          {"max_exp_avg_sq", &max_exp_avg_sq(), Field::Kind::if_defined},
          {"device_step", &device_step(), Field::Kind::counter}};
}

std::vector<Field> AdamOptions::fields() { return fields_of(*this); }
void AdamOptions::validate() const { check_options("Adam", *this); }

void AdamOptions::inherit(const OptimizerOptions& defaults) {
  const auto& parent = static_cast<const AdamOptions&>(defaults);
  lr_.inherit(parent.lr_);
  betas_.inherit(parent.betas_);
  eps_.inherit(parent.eps_);
  weight_decay_.inherit(parent.weight_decay_);
  amsgrad_.inherit(parent.amsgrad_);
}

std::vector<Field> AdamWOptions::fields() { return fields_of(*this); }
void AdamWOptions::validate() const { check_options("AdamW", *this); }

void AdamWOptions::inherit(const OptimizerOptions& defaults) {
  const auto& parent = static_cast<const AdamWOptions&>(defaults);
  lr_.inherit(parent.lr_);
  betas_.inherit(parent.betas_);
  eps_.inherit(parent.eps_);
  weight_decay_.inherit(parent.weight_decay_);
  amsgrad_.inherit(parent.amsgrad_);
}

Tensor Adam::step(LossClosure closure) {
  return counted_step<AdamOptions, AdamParamState>(
      *this, "Adam", closure, [](const Tensor& parameter, const AdamOptions& options, AdamParamState& state) {
        update(parameter, parameter, decayed_gradient(parameter, options.weight_decay()), options, state);
      });
}

Tensor AdamW::step(LossClosure closure) {
  return counted_step<AdamWOptions, AdamParamState>(
      *this, "AdamW", closure, [](const Tensor& parameter, const AdamWOptions& options, AdamParamState& state) {
        update(parameter, parameter * (1 - (options.lr() * options.weight_decay())), parameter.grad(), options, state);
      });
}

}  // namespace weft::optim
