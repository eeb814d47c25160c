#include "weft/optim/adagrad.hpp"

#include "nn/optim/step.hpp"

namespace weft::optim {
namespace {

void start_sum(AdagradParamState& state, const Tensor& parameter, const AdagradOptions& options) {
  if (!state.sum().defined()) state.sum(full_like(parameter, options.initial_accumulator_value()));
  // The model may have been moved or cast since the optimizer was made.
  state.sum(state.sum().to(parameter.options()));
}

void update_adagrad(Step& step, const OptimizerParamGroup& group, const AdagradOptions& options) {
  const auto tensors_of = [&](const Step::Member& member) -> UpdatedTensors {
    auto& state = static_cast<AdagradParamState&>(member.state);
    start_sum(state, member.parameter, options);
    return {.parameter = &member.parameter, .gradient = &member.parameter.grad(), .states = {&state.sum()}};
  };
  for_each_run(step.advance<AdagradParamState>(group), tensors_of,
               [&](ArrayRef<UpdatedTensors> run, const Step::Member& member) {
                 const auto update = [&](const auto& earlier) {
                   adagrad_update_(run, options.lr() / (1 + (earlier * options.lr_decay())), options.weight_decay(),
                                   options.eps());
                 };
                 const auto earlier = static_cast<double>(member.count - 1);
                 member.cancelled.defined() ? update(earlier - member.cancelled) : update(earlier);
               });
}

}  // namespace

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

Tensor Adagrad::step(LossClosure closure) {
  return run_step<AdagradOptions>(*this, "Adagrad", closure, update_adagrad);
}

std::unique_ptr<OptimizerParamState> Adagrad::new_state() const { return std::make_unique<AdagradParamState>(); }

}  // namespace weft::optim
