#include "weft/optim/sgd.hpp"

#include "nn/optim/step.hpp"
#include "weft/core.hpp"

namespace weft::optim {
namespace {

void update_group(Step& step, const OptimizerParamGroup& group, const SGDOptions& options) {
  const auto update = [&](ArrayRef<UpdatedTensors> run, const Operand& gradient_share) {
    sgd_update_(run, options.lr(), options.weight_decay(), options.momentum(), gradient_share, options.nesterov());
  };
  if (options.momentum() == 0) {
    std::vector<UpdatedTensors> all;
    for (const Tensor& parameter : group.params()) {
      if (parameter.grad().defined()) all.push_back({.parameter = &parameter, .gradient = &parameter.grad()});
    }
    return update(all, 1);
  }
  const auto tensors_of = [](const Step::Member& member) -> UpdatedTensors {
    Tensor& velocity = static_cast<SGDParamState&>(member.state).momentum_buffer();
    return {.parameter = &member.parameter,
            .gradient = &member.parameter.grad(),
            .states = {&started(velocity, member.parameter)}};
  };
  // The first gradient is not dampened.
  for_each_run(step.advance<SGDParamState>(group), tensors_of,
               [&](ArrayRef<UpdatedTensors> run, const Step::Member& member) {
                 if (!member.cancelled.defined() || options.dampening() == 0)
                   return update(run, member.count == 1 ? 1 : 1 - options.dampening());
                 update(run, 1 - options.dampening() * (member.cancelled < member.count - 1).to(kFloat64));
               });
}

}  // namespace

std::vector<Field> SGDOptions::fields() {
  return {{"lr", &lr()},
          {"momentum", &momentum()},
          {"dampening", &dampening()},
          {"weight_decay", &weight_decay()},
          {"nesterov", &nesterov()}};
}

std::vector<Field> SGDParamState::fields() { return {{"momentum_buffer", &momentum_buffer()}}; }

void SGDOptions::inherit(const OptimizerOptions& defaults) {
  const auto& parent = static_cast<const SGDOptions&>(defaults);
  momentum_.inherit(parent.momentum_);
  dampening_.inherit(parent.dampening_);
  weight_decay_.inherit(parent.weight_decay_);
  nesterov_.inherit(parent.nesterov_);
}

void SGDOptions::validate() const {
  check_not_negative("SGD", {{"lr", lr()}, {"momentum", momentum()}, {"weight_decay", weight_decay()}});
  WEFT_CHECK(!nesterov() || (momentum() > 0 && dampening() == 0), "SGD: nesterov needs momentum, and no dampening");
}

SGD::SGD(const std::vector<OptimizerParamGroup>& param_groups, const SGDOptions& defaults)
    : Optimizer(param_groups, defaults.clone()) {}

SGD::SGD(std::vector<Tensor> params, const SGDOptions& defaults) : Optimizer(std::move(params), defaults.clone()) {}

std::unique_ptr<OptimizerParamState> SGD::new_state() const { return std::make_unique<SGDParamState>(); }

Tensor SGD::step(LossClosure closure) { return run_step<SGDOptions>(*this, "SGD", closure, update_group); }

}  // namespace weft::optim
