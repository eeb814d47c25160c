#include "weft/optim/adagrad.hpp"

#include "nn/optim/step.hpp"

namespace weft::optim {
namespace {

void start_sum(AdagradParamState& state, const Tensor& parameter, const AdagradOptions& options) {
  if (!state.sum().defined()) state.sum(full_like(parameter, options.initial_accumulator_value()));
  // The model may have been moved or cast since the optimizer was made.
  state.sum(state.sum().to(parameter.options()));
}

void update(const Step::Member& member, const AdagradOptions& options) {
  const Tensor& parameter = member.parameter;
  auto& state = static_cast<AdagradParamState&>(member.state);
  start_sum(state, parameter, options);
  const Tensor gradient = decayed_gradient(parameter, options.weight_decay());
  const Tensor move = gradient / (state.sum().addcmul_(gradient, gradient).sqrt() + options.eps());
  const auto earlier = static_cast<double>(member.count - 1);
  if (member.cancelled.defined()) {
    parameter.sub_(move / (1 + (earlier - member.cancelled) * options.lr_decay()), options.lr());
  } else {
    parameter.sub_(move, options.lr() / (1 + (earlier * options.lr_decay())));
  }
}

}  // namespace

Adagrad::Adagrad(const std::vector<OptimizerParamGroup>& param_groups, const AdagradOptions& defaults)
    : Optimizer(param_groups, defaults.clone()) {
  for (const OptimizerParamGroup& group : param_groups_) {
    for (const Tensor& parameter : group.params()) {
      AdagradParamState state;
      start_sum(state, parameter, options_of<AdagradOptions>(group, "Adagrad"));
      state_[state_key(parameter)] = state.clone();
    }
  }
}

std::vector<Field> AdagradParamState::fields() { return {{"step", &step()}, {"sum", &sum()}}; }

std::vector<Field> AdagradOptions::fields() {
  return {{"lr", &lr()},
          {"lr_decay", &lr_decay()},
          {"weight_decay", &weight_decay()},
          {"initial_accumulator_value", &initial_accumulator_value()},
          {"eps", &eps()}};
}

void AdagradOptions::inherit(const OptimizerOptions& defaults) {
  const auto& parent = static_cast<const AdagradOptions&>(defaults);
  lr_.inherit(parent.lr_);
  lr_decay_.inherit(parent.lr_decay_);
  weight_decay_.inherit(parent.weight_decay_);
  initial_accumulator_value_.inherit(parent.initial_accumulator_value_);
  eps_.inherit(parent.eps_);
}

void AdagradOptions::validate() const {
  check_not_negative("Adagrad", {{"lr", lr()},
                                 {"lr_decay", lr_decay()},
                                 {"weight_decay", weight_decay()},
                                 {"initial_accumulator_value", initial_accumulator_value()},
                                 {"eps", eps()}});
}

Tensor Adagrad::step(LossClosure closure) {
  return run_step<AdagradOptions>(*this, "Adagrad", closure, [](Step& step, const auto& group, const auto& options) {
    for (const Step::Member& member : step.advance<AdagradParamState>(group)) update(member, options);
  });
}

}  // namespace weft::optim
