#include "weft/optim/rmsprop.hpp"

#include "nn/optim/step.hpp"

namespace weft::optim {
namespace {

void update_rmsprop(Step& step, const OptimizerParamGroup& group, const RMSpropOptions& options) {
  std::vector<UpdatedTensors> all;
  for (const Step::Member& member : step.advance<RMSpropParamState>(group)) {
    auto& state = static_cast<RMSpropParamState&>(member.state);
    const auto started_if = [&](bool is_kept, Tensor& tensor) {
      return is_kept ? &started(tensor, member.parameter) : nullptr;
    };
    all.push_back({.parameter = &member.parameter,
                   .gradient = &member.parameter.grad(),
                   .states = {started_if(true, state.square_avg()), started_if(options.centered(), state.grad_avg()),
                              started_if(options.momentum() > 0, state.momentum_buffer())}});
  }
  rmsprop_update_(all, options.lr(), options.weight_decay(), options.alpha(), options.eps(), options.momentum());
}

}  // namespace

std::vector<Field> RMSpropParamState::fields() {
  return {{"step", &step()},
          {"square_avg", &square_avg()},
          {"momentum_buffer", &momentum_buffer(), Field::Kind::if_defined},
          {"grad_avg", &grad_avg(), Field::Kind::if_defined}};
}

std::vector<Field> RMSpropOptions::fields() {
  return {{"lr", &lr()},
          {"alpha", &alpha()},
          {"eps", &eps()},
          {"weight_decay", &weight_decay()},
          {"momentum", &momentum()},
          {"centered", &centered()}};
}

void RMSpropOptions::inherit(const OptimizerOptions& defaults) {
  const auto& parent = static_cast<const RMSpropOptions&>(defaults);
  lr_.inherit(parent.lr_);
  alpha_.inherit(parent.alpha_);
  eps_.inherit(parent.eps_);
  weight_decay_.inherit(parent.weight_decay_);
  momentum_.inherit(parent.momentum_);
  centered_.inherit(parent.centered_);
}

void RMSpropOptions::validate() const {
  check_not_negative(
      "RMSprop",
      {{"lr", lr()}, {"alpha", alpha()}, {"eps", eps()}, {"weight_decay", weight_decay()}, {"momentum", momentum()}});
}

RMSprop::RMSprop(const std::vector<OptimizerParamGroup>& param_groups, const RMSpropOptions& defaults)
    : Optimizer(param_groups, defaults.clone()) {}

RMSprop::RMSprop(std::vector<Tensor> params, const RMSpropOptions& defaults)
    : Optimizer(std::move(params), defaults.clone()) {}

std::unique_ptr<OptimizerParamState> RMSprop::new_state() const { return std::make_unique<RMSpropParamState>(); }

Tensor RMSprop::step(LossClosure closure) {
  return run_step<RMSpropOptions>(*this, "RMSprop", closure, update_rmsprop);
}

}  // namespace weft::optim
