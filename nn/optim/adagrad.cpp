#include "weft/optim/adagrad.hpp"

#include "nn/optim/step.hpp"

namespace weft::optim {
namespace {

void update(const Tensor& parameter, const AdagradOptions& options, AdagradParamState& state, int64_t step) {
  const Tensor gradient = decayed_gradient(parameter, options.weight_decay());
  if (!state.sum().defined()) state.sum(full_like(parameter, options.initial_accumulator_value()));
  const Tensor move = gradient / (state.sum().addcmul_(gradient, gradient).sqrt() + options.eps());
  if (parameter.is_cuda()) {
    const Tensor earlier = state.device_step().add_(one_unless_faulted(gradient)) - 1;
    parameter.sub_(move / (1 + earlier * options.lr_decay()), options.lr());
  } else {
    parameter.sub_(move, options.lr() / (1 + (static_cast<double>(step - 1) * options.lr_decay())));
  }
}

}  // namespace

std::vector<Field> AdagradParamState::fields() {
  return {{"step", &step()}, {"sum", &sum()}, {"device_step", &device_step(), Field::Kind::counter}};
}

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
  return counted_step<AdagradOptions, AdagradParamState>(*this, "Adagrad", closure,
                                                         [](const auto& members, const AdagradOptions& options) {
                                                           for (const auto& [parameter, state, step] : members)
                                                             update(parameter, options, state, step);
                                                         });
}

}  // namespace weft::optim
