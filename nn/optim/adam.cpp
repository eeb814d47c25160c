#include "weft/optim/adam.hpp"

#include <cmath>

#include "nn/optim/step.hpp"

namespace weft::optim {
namespace {

// The step is lr * (m / c1) / (sqrt(v / c2) + eps). Multiplying numerator and denominator by sqrt(c2) folds both bias
// corrections into the rate and eps. `step` is a double, or a tensor on a GPU.
template <class Options, class Count>
void update_alike(ArrayRef<AdamTensors> tensors, const Options& options, const AdamFactors& factors,
                  const Count& step) {
  using std::pow;
  using std::sqrt;
  const Count root_correction2 = sqrt(1 - pow(factors.beta2, step));
  adam_update_(tensors, factors, options.lr() * root_correction2 / (1 - pow(factors.beta1, step)),
               options.eps() * root_correction2);
}

template <class Options>
void update(const std::vector<Step::Member>& members, const Options& options, AdamFactors factors) {
  std::tie(factors.beta1, factors.beta2) = options.betas();
  const Tensor none;
  const auto tensors_of = [&](const Step::Member& member) -> AdamTensors {
    const Tensor& parameter = member.parameter;
    auto& state = static_cast<AdamParamState&>(member.state);
    return {parameter, parameter.grad(), started(state.exp_avg(), parameter), started(state.exp_avg_sq(), parameter),
            options.amsgrad() ? started(state.max_exp_avg_sq(), parameter) : none};
  };
  for_each_run(members, tensors_of, [&](ArrayRef<AdamTensors> run, const Step::Member& member) {
    const auto count = static_cast<double>(member.count);
    member.cancelled.defined() ? update_alike(run, options, factors, count - member.cancelled)
                               : update_alike(run, options, factors, count);
  });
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
          {"max_exp_avg_sq", &max_exp_avg_sq(), Field::Kind::if_defined}};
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

Adam::Adam(const std::vector<OptimizerParamGroup>& param_groups, const AdamOptions& defaults)
    : Optimizer(param_groups, defaults.clone()) {}

Adam::Adam(std::vector<Tensor> params, const AdamOptions& defaults) : Optimizer(std::move(params), defaults.clone()) {}

std::unique_ptr<OptimizerParamState> Adam::new_state() const { return std::make_unique<AdamParamState>(); }

Tensor Adam::step(LossClosure closure) {
  return run_step<AdamOptions>(*this, "Adam", closure, [](Step& step, const auto& group, const AdamOptions& options) {
    update(step.advance<AdamParamState>(group), options, {.penalty = options.weight_decay()});
  });
}

AdamW::AdamW(const std::vector<OptimizerParamGroup>& param_groups, const AdamWOptions& defaults)
    : Optimizer(param_groups, defaults.clone()) {}

AdamW::AdamW(std::vector<Tensor> params, const AdamWOptions& defaults)
    : Optimizer(std::move(params), defaults.clone()) {}

std::unique_ptr<OptimizerParamState> AdamW::new_state() const { return std::make_unique<AdamWParamState>(); }

Tensor AdamW::step(LossClosure closure) {
  return run_step<AdamWOptions>(
      *this, "AdamW", closure, [](Step& step, const auto& group, const AdamWOptions& options) {
        update(step.advance<AdamParamState>(group), options, {.decay = options.lr() * options.weight_decay()});
      });
}

}  // namespace weft::optim
