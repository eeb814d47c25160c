#include "weft/optim/sgd.hpp"

#include "nn/optim/step.hpp"
#include "weft/core.hpp"

namespace weft::optim {
namespace {

// Adds a parameter's key to `begun` when it makes that parameter's momentum buffer on the CPU.
void update(const Tensor& parameter, const SGDOptions& options, Optimizer::State& states, std::vector<void*>& begun) {
  const Tensor gradient = decayed_gradient(parameter, options.weight_decay());
  if (options.momentum() == 0) {
    parameter.sub_(gradient, options.lr());
    return;
  }
  std::unique_ptr<OptimizerParamState>& state = states[state_key(parameter)];
  const bool is_first = state == nullptr;
  if (is_first) {
    if (parameter.is_cpu()) begun.push_back(state_key(parameter));
    state = SGDParamState().momentum_buffer(zeros_like(parameter)).clone();
  }
  auto& own = static_cast<SGDParamState&>(*state);
  const Tensor& velocity = own.momentum_buffer();
  if (parameter.is_cuda() && options.dampening() != 0) {
    if (!own.has_started().defined()) own.has_started(full({}, is_first ? 0 : 1, parameter.options().dtype(kFloat64)));
    velocity.copy_(velocity.mul(options.momentum()) + gradient * (1 - options.dampening() * own.has_started()));
    own.has_started().copy_(one_unless_faulted(gradient));
  } else {
    velocity.copy_(velocity.mul(options.momentum()).add(gradient, is_first ? 1 : 1 - options.dampening()));
  }
  parameter.sub_(options.nesterov() ? gradient.add(velocity, options.momentum()) : velocity, options.lr());
}

}  // namespace

std::vector<Field> SGDOptions::fields() {
  return {{"lr", &lr()},
          {"momentum", &momentum()},
          {"dampening", &dampening()},
          {"weight_decay", &weight_decay()},
          {"nesterov", &nesterov()}};
}

std::vector<Field> SGDParamState::fields() {
  return {{"momentum_buffer", &momentum_buffer()}, {"has_started", &has_started(), Field::Kind::counter}};
}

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

Tensor SGD::step(LossClosure closure) {
  Tensor loss = run_closure(closure);
  const NoGradGuard no_grad;
  std::vector<void*> begun;
  try {
    for (const OptimizerParamGroup& group : param_groups_) {
      const auto& options = options_of<SGDOptions>(group, "SGD");
      for (const Tensor& parameter : group.params()) {
        if (parameter.grad().defined()) update(parameter, options, state_, begun);
      }
    }
    end_step();
  } catch (...) {
    // The first gradient is not dampened, so the next step must be the first again.
    for (void* key : begun) state_.erase(key);
    throw;
  }
  return loss;
}

}  // namespace weft::optim
