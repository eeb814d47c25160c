#include "weft/optim/rmsprop.hpp"

#include "nn/optim/step.hpp"

namespace weft::optim {
namespace {

void update(const Tensor& parameter, const RMSpropOptions& options, RMSpropParamState& state) {
  const Tensor gradient = decayed_gradient(parameter, options.weight_decay());
  const Tensor& mean_square = started(state.square_avg(), parameter);
  Tensor spread = mean_square.copy_(mean_square.mul(options.alpha()).addcmul(gradient, gradient, 1 - options.alpha()));
  if (options.centered()) {
    const Tensor& mean = started(state.grad_avg(), parameter).lerp_(gradient, 1 - options.alpha());
    spread = spread.addcmul(mean, mean, -1);
  }
  Tensor move = gradient / (spread.sqrt() + options.eps());
  if (options.momentum() > 0) {
    const Tensor& velocity = started(state.momentum_buffer(), parameter);
    move = velocity.copy_(velocity.mul(options.momentum()) + move);
  }
  parameter.sub_(move, options.lr());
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

Tensor RMSprop::step(LossClosure closure) {
  return run_step<RMSpropOptions>(*this, "RMSprop", closure, [](Step& step, const auto& group, const auto& options) {
    for (const Step::Member& member : step.advance<RMSpropParamState>(group))
      update(member.parameter, options, static_cast<RMSpropParamState&>(member.state));
  });
}

}  // namespace weft::optim
