#include "weft/optim/sgd.hpp"

#include "nn/optim/step.hpp"
#include "weft/core.hpp"

namespace weft::optim {
namespace {

// The first gradient is not dampened.
void update_with_momentum(const Step::Member& member, const SGDOptions& options) {
  const Tensor& parameter = member.parameter;
  const Tensor gradient = decayed_gradient(parameter, options.weight_decay());
  const Tensor& velocity = started(static_cast<SGDParamState&>(member.state).momentum_buffer(), parameter);
  if (member.cancelled.defined() && options.dampening() != 0) {
    const Tensor has_started = member.cancelled < member.count - 1;
    velocity.copy_(velocity.mul(options.momentum()) + gradient * (1 - options.dampening() * has_started.to(kFloat64)));
  } else {
    velocity.copy_(velocity.mul(options.momentum()).add(gradient, member.count == 1 ? 1 : 1 - options.dampening()));
  }
  parameter.sub_(options.nesterov() ? gradient.add(velocity, options.momentum()) : velocity, options.lr());
}

void update_group(Step& step, const OptimizerParamGroup& group, const SGDOptions& options) {
  if (options.momentum() != 0) {
    for (const Step::Member& member : step.advance<SGDParamState>(group)) update_with_momentum(member, options);
    return;
  }
  for (const Tensor& parameter : group.params()) {
    if (parameter.grad().defined()) parameter.sub_(decayed_gradient(parameter, options.weight_decay()), options.lr());
  }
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

Tensor SGD::step(LossClosure closure) { return run_step<SGDOptions>(*this, "SGD", closure, update_group); }

}  // namespace weft::optim
