#include "weft/optim/sgd.hpp"

#include "nn/optim/step.hpp"
#include "weft/core.hpp"

namespace weft::optim {
namespace {

// Adds a parameter's key to `started` when it makes that parameter's momentum buffer on the CPU.
void update(const Tensor& parameter, const SGDOptions& options, Optimizer::State& states, std::vector<void*>& started) {
  const Tensor gradient = decayed_gradient(parameter, options.weight_decay());
  if (options.momentum() == 0) {
    parameter.sub_(gradient, options.lr());
    return;
  }
  std::unique_ptr<OptimizerParamState>& state = states[state_key(parameter)];
  const bool is_first = state == nullptr;
  if (is_first) {
    if (parameter.is_cpu()) started.push_back(state_key(parameter));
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

void SGDOptions::inherit(const OptimizerOptions& defaults) {
  const auto& parent = static_cast<const SGDOptions&>(defaults);
  momentum_.inherit(parent.momentum_);
  dampening_.inherit(parent.dampening_);
  weight_decay_.inherit(parent.weight_decay_);
  nesterov_.inherit(parent.nesterov_);
}

void SGDOptions::validate() const {
  WEFT_CHECK(lr() >= 0, "SGD: lr must be at least 0, but is ", lr());
  WEFT_CHECK(momentum() >= 0, "SGD: momentum must be at least 0, but is ", momentum());
  WEFT_CHECK(weight_decay() >= 0, "SGD: weight_decay must be at least 0, but is ", weight_decay());
  WEFT_CHECK(!nesterov() || (momentum() > 0 && dampening() == 0), "SGD: nesterov needs momentum, and no dampening");
}

Tensor SGD::step(LossClosure closure) {
  Tensor loss = run_closure(closure);
  const NoGradGuard no_grad;
  std::vector<void*> started;
  try {
    for (const OptimizerParamGroup& group : param_groups_) {
      const auto& options = options_of<SGDOptions>(group, "SGD");
      for (const Tensor& parameter : group.params()) {
        if (parameter.grad().defined()) update(parameter, options, state_, started);
      }
    }
    end_step();
  } catch (...) {
    // The first gradient is not dampened, so the next step must be the first again.
    for (void* key : started) state_.erase(key);
    throw;
  }
  return loss;
}

}  // namespace weft::optim
