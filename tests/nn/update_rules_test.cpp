// Each optimizer against its published rule, worked out on plain doubles.
#include <algorithm>
#include <cmath>
#include <functional>

#include "tests/nn/values.hpp"

namespace weft::test {
namespace {

using optim::AdamOptions;
using optim::SGDOptions;

// Takes one number and its gradient through step `step`, counted from 1. It keeps that number's state.
using Rule = std::function<double(double x, double gradient, double lr, int step)>;

Rule rule_for(const SGDOptions& options) {
  return [options, velocity = 0.0](double x, double gradient, double lr, int step) mutable {
    gradient += options.weight_decay() * x;
    if (options.momentum() == 0) return x - lr * gradient;
    velocity = step == 1 ? gradient : options.momentum() * velocity + (1 - options.dampening()) * gradient;
    return x - lr * (options.nesterov() ? gradient + options.momentum() * velocity : velocity);
  };
}

Rule rule_for(const AdamOptions& options) {
  return [options, m = 0.0, v = 0.0, largest_v = 0.0](double x, double gradient, double lr, int step) mutable {
    const auto [beta1, beta2] = options.betas();
    gradient += options.weight_decay() * x;
    m = beta1 * m + (1 - beta1) * gradient;
    v = beta2 * v + (1 - beta2) * gradient * gradient;
    largest_v = std::max(largest_v, v);
    const double m_hat = m / (1 - std::pow(beta1, step));
    const double v_hat = (options.amsgrad() ? largest_v : v) / (1 - std::pow(beta2, step));
    return x - lr * m_hat / (std::sqrt(v_hat) + options.eps());
  };
}

Rule rule_for(const optim::AdamWOptions& options) {
  return [decay = options.weight_decay(), adam = rule_for(AdamOptions().betas(options.betas()).eps(options.eps()))](
             double x, double gradient, double lr, int step) { return adam(x * (1 - lr * decay), gradient, lr, step); };
}

Rule rule_for(const optim::RMSpropOptions& options) {
  return
      [options, square = 0.0, mean = 0.0, velocity = 0.0](double x, double gradient, double lr, int /*step*/) mutable {
        gradient += options.weight_decay() * x;
        square = options.alpha() * square + (1 - options.alpha()) * gradient * gradient;
        if (options.centered()) mean = options.alpha() * mean + (1 - options.alpha()) * gradient;
        velocity = options.momentum() * velocity + gradient / (std::sqrt(square - mean * mean) + options.eps());
        return x - lr * velocity;
      };
}

Rule rule_for(const optim::AdagradOptions& options) {
  return [options, sum = options.initial_accumulator_value()](double x, double gradient, double lr, int step) mutable {
    gradient += options.weight_decay() * x;
    sum += gradient * gradient;
    return x - lr / (1 + (step - 1) * options.lr_decay()) * gradient / (std::sqrt(sum) + options.eps());
  };
}

// The loss is sum(x^2) / step^2, so the gradients shrink and AMSGrad departs from Adam. The rate changes each step.
template <class Optimizer, class Options>
void expect_follows_rule(const Options& options, ScalarType dtype, double tolerance) {
  Values expected = {1, -2, 0.5, 0, 0.0009765625};
  std::vector<Rule> rules(expected.size(), rule_for(options));
  const Tensor x = doubles(expected).to(dtype).requires_grad_();
  Optimizer optimizer({x}, options);
  for (int step = 1; step <= 6; ++step) {
    optimizer.zero_grad();
    (x.square().sum() / (step * step)).backward();
    optimizer.step();
    const double lr = options.lr() / step;
    for (size_t i = 0; i < rules.size(); ++i) {
      expected[i] = rules[i](expected[i], 2 * expected[i] / (step * step), lr, step);
    }
    optimizer.param_groups()[0].options().set_lr(options.lr() / (step + 1));
  }
  EXPECT_THAT(values_of(x), near(expected, tolerance)) << dtype;
}

class UpdateRule : public testing::TestWithParam<Mode> {
 protected:
  template <class Optimizer, class Options>
  void check(const Options& options) {
    const ModeGuard guard(GetParam());
    expect_follows_rule<Optimizer>(options, kFloat64, 1e-12);
    expect_follows_rule<Optimizer>(options, kFloat32, 1e-5);
  }
};

TEST_P(UpdateRule, PlainSgd) { check<optim::SGD>(SGDOptions(0.1)); }
TEST_P(UpdateRule, SgdWithWeightDecay) { check<optim::SGD>(SGDOptions(0.1).weight_decay(0.3)); }
TEST_P(UpdateRule, SgdWithMomentum) { check<optim::SGD>(SGDOptions(0.1).momentum(0.9)); }
TEST_P(UpdateRule, SgdWithDampening) { check<optim::SGD>(SGDOptions(0.1).momentum(0.9).dampening(0.4)); }
TEST_P(UpdateRule, Nesterov) { check<optim::SGD>(SGDOptions(0.1).momentum(0.8).nesterov(true).weight_decay(0.1)); }
TEST_P(UpdateRule, PlainAdam) { check<optim::Adam>(AdamOptions()); }
TEST_P(UpdateRule, AdamWithBetasAndEps) { check<optim::Adam>(AdamOptions(0.1).betas({0.3, 0.6}).eps(1e-2)); }
TEST_P(UpdateRule, AdamWithNoMemory) { check<optim::Adam>(AdamOptions(0.1).betas({0, 0}).eps(1e-2)); }
TEST_P(UpdateRule, AdamWithWeightDecay) { check<optim::Adam>(AdamOptions(0.1).weight_decay(0.3).eps(1e-2)); }
TEST_P(UpdateRule, AmsGrad) { check<optim::Adam>(AdamOptions(0.1).betas({0.9, 0.5}).amsgrad(true)); }
TEST_P(UpdateRule, AdamW) { check<optim::AdamW>(optim::AdamWOptions(0.1).weight_decay(0.3).eps(1e-2)); }
TEST_P(UpdateRule, PlainRmsProp) { check<optim::RMSprop>(optim::RMSpropOptions().eps(1e-2)); }
TEST_P(UpdateRule, CenteredRmsPropWithMomentum) {
  check<optim::RMSprop>(
      optim::RMSpropOptions(0.05).alpha(0.8).eps(1e-2).centered(true).momentum(0.5).weight_decay(0.1));
}
TEST_P(UpdateRule, PlainAdagrad) { check<optim::Adagrad>(optim::AdagradOptions().eps(1e-2)); }
TEST_P(UpdateRule, AdagradWithDecay) {
  check<optim::Adagrad>(optim::AdagradOptions(0.1).lr_decay(0.5).initial_accumulator_value(2).weight_decay(0.1));
}

INSTANTIATE_TEST_SUITE_P(Fused, UpdateRule, testing::Values(Mode::fused));
INSTANTIATE_TEST_SUITE_P(Eager, UpdateRule, testing::Values(Mode::eager));
INSTANTIATE_TEST_SUITE_P(Reference, UpdateRule, testing::Values(Mode::reference));

TEST(Adam, TreatsEachParameterByItsOwnCountAndDtype) {
  const std::vector<Tensor> parameters{ones({2}, requires_grad()), ones({2}, requires_grad().dtype(kFloat64)),
                                       ones({2}, requires_grad())};
  const AdamOptions options(0.1);
  optim::Adam optimizer(parameters, options);
  std::vector<Rule> rules(3, rule_for(options));
  std::vector<double> expected(3, 1);
  std::vector<int> counts(3);
  for (size_t step = 0; step < 5; ++step) {
    optimizer.zero_grad();
    for (size_t i = 0; i < 3; ++i) {
      if (i == 2 && step % 2 == 1) continue;
      parameters[i].square().sum().backward();
      expected[i] = rules[i](expected[i], 2 * expected[i], 0.1, ++counts[i]);
    }
    optimizer.step();
  }
  for (size_t i = 0; i < 3; ++i) EXPECT_NEAR(parameters[i][1].item<double>(), expected[i], i == 1 ? 1e-14 : 1e-6);
}

TEST(Optimizers, UpdateATiedParameterOnceForEachTimeThatItIsListed) {
  const auto check = []<class Optimizer>(const auto& options) {
    const Tensor tied = ones({1}, requires_grad().dtype(kFloat64));
    Optimizer optimizer(std::vector{tied, tied}, options);
    tied.sum().backward();
    optimizer.step();
    Rule rule = rule_for(options);
    EXPECT_NEAR(tied.item<double>(), rule(rule(1, 1, options.lr(), 1), 1, options.lr(), 2), 1e-14);
  };
  check.operator()<optim::Adam>(AdamOptions(0.1));
  check.operator()<optim::Adagrad>(optim::AdagradOptions(0.1).lr_decay(0.5));
}

TEST(Adam, RefusesStateOfAnotherShape) {
  const Tensor parameter = ones({2}, requires_grad());
  optim::Adam optimizer({parameter});
  parameter.sum().backward();
  optimizer.step();
  static_cast<optim::AdamParamState&>(*optimizer.state().at(parameter.unsafeGetTensorImpl())).exp_avg(zeros({3}));
  EXPECT_THROW(optimizer.step(), Error);
}

}  // namespace
}  // namespace weft::test
