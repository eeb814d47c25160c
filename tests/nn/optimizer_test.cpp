#include <memory>

#include "tests/nn/values.hpp"

namespace weft::test {
namespace {

using optim::Adam;
using optim::AdamOptions;
using optim::OptimizerParamGroup;
using optim::SGD;
using optim::SGDOptions;
using testing::ElementsAre;

Tensor parameter(const Values& values) { return doubles(values).requires_grad_(); }

const AdamOptions& adam_options(const Adam& optimizer, size_t group) {
  return dynamic_cast<const AdamOptions&>(optimizer.param_groups().at(group).options());
}

const optim::AdamParamState& adam_state(const Adam& optimizer, const Tensor& of) {
  return dynamic_cast<const optim::AdamParamState&>(*optimizer.state().at(of.impl().get()));
}

TEST(Optimizer, AdamHasTheUsualDefaults) {
  const AdamOptions options;
  EXPECT_EQ(options.lr(), 1e-3);
  EXPECT_EQ(options.betas(), std::tuple(0.9, 0.999));
  EXPECT_EQ(options.eps(), 1e-8);
  EXPECT_EQ(options.weight_decay(), 0);
  EXPECT_FALSE(options.amsgrad());
}

TEST(Optimizer, EachGroupHasItsOwnOptions) {
  const Tensor a = parameter({1});
  const Tensor b = parameter({1});
  SGD optimizer({a}, 0.5);
  optimizer.add_param_group({{b}, std::make_unique<SGDOptions>(0.25)});
  EXPECT_EQ(optimizer.size(), 2U);
  (a + b).sum().backward();
  optimizer.step();
  static_cast<SGDOptions&>(optimizer.param_groups()[1].options()).lr(2).weight_decay(1);
  optimizer.step();
  EXPECT_EQ(a.item<double>(), 0);
  EXPECT_EQ(b.item<double>(), 0.75 - 2 * (1 + 0.75));
  EXPECT_EQ(optimizer.defaults().get_lr(), 0.5);
}

TEST(Optimizer, AGroupInheritsOnlyWhatItDidNotSet) {
  AdamOptions assigned;
  assigned.eps() = 0.25;
  std::vector<OptimizerParamGroup> groups;
  groups.emplace_back(std::vector{parameter({1})}, assigned.clone());
  groups.emplace_back(std::vector{parameter({1})}, AdamOptions(1e-3).weight_decay(0).clone());
  const Adam optimizer(groups, AdamOptions(0.5).weight_decay(0.125).amsgrad(true));

  EXPECT_EQ(adam_options(optimizer, 0).eps(), 0.25);
  EXPECT_EQ(adam_options(optimizer, 0).lr(), 0.5);
  EXPECT_EQ(adam_options(optimizer, 0).weight_decay(), 0.125);
  EXPECT_EQ(adam_options(optimizer, 1).lr(), 1e-3);
  EXPECT_EQ(adam_options(optimizer, 1).weight_decay(), 0);
  EXPECT_TRUE(adam_options(optimizer, 1).amsgrad());
}

TEST(Optimizer, SkipsParametersWithoutAGradient) {
  const Tensor used = parameter({1});
  const Tensor unused = parameter({1});
  Adam optimizer({used, unused}, AdamOptions(0.1).weight_decay(1));
  (3 * used).sum().backward();
  EXPECT_FALSE(optimizer.step().defined());
  EXPECT_EQ(unused.item<double>(), 1);
  EXPECT_EQ(optimizer.state().size(), 1U);
  EXPECT_EQ(adam_state(optimizer, used).step(), 1);
  EXPECT_THAT(values_of(adam_state(optimizer, used).exp_avg()), near({0.1 * 4}));
  EXPECT_THAT(values_of(adam_state(optimizer, used).exp_avg_sq()), near({0.001 * 16}));
  EXPECT_THAT(values_of(used.grad()), ElementsAre(3));
}

TEST(Optimizer, CallsTheClosureInGradMode) {
  const Tensor x = parameter({3});
  SGD optimizer({x}, 0.25);
  const NoGradGuard no_grad;
  const Tensor loss = optimizer.step([&] {
    Tensor value = x.square().sum();
    value.backward();
    return value;
  });
  EXPECT_EQ(loss.item<double>(), 9);
  EXPECT_EQ(x.item<double>(), 1.5);
  EXPECT_FALSE(GradMode::is_enabled());
}

TEST(Optimizer, ZeroGradZeroesOrForgets) {
  const Tensor x = parameter({3});
  SGD optimizer({x}, 1);
  x.square().sum().backward({}, nullopt, /*create_graph=*/true);
  optimizer.zero_grad(/*set_to_none=*/false);
  EXPECT_THAT(values_of(x.grad()), ElementsAre(0));
  EXPECT_FALSE(x.grad().requires_grad());
  optimizer.zero_grad();
  EXPECT_FALSE(x.grad().defined());
}

TEST(Optimizer, MomentumSurvivesZeroingTheGradient) {
  const Tensor x = parameter({0});
  SGD optimizer({x}, SGDOptions(1).momentum(0.5));
  x.sum().backward();
  optimizer.step();
  optimizer.zero_grad(/*set_to_none=*/false);
  optimizer.step();
  EXPECT_EQ(x.item<double>(), -1.5);
}

TEST(Optimizer, RejectsOptionsOutOfRange) {
  const std::vector<Tensor> x = {parameter({1})};
  EXPECT_THAT([&] { SGD(x, -1); }, fails_with("SGD", "lr"));
  EXPECT_THAT([&] { SGD(x, SGDOptions(1).momentum(-1)); }, fails_with("SGD", "momentum"));
  EXPECT_THAT([&] { SGD(x, SGDOptions(1).weight_decay(-1)); }, fails_with("SGD", "weight_decay"));
  EXPECT_THAT([&] { SGD(x, SGDOptions(1).nesterov(true)); }, fails_with("SGD", "nesterov"));
  EXPECT_THAT([&] { Adam(x, -1); }, fails_with("Adam", "lr"));
  EXPECT_THAT([&] { Adam(x, AdamOptions().betas({0.9, 1})); }, fails_with("Adam", "betas"));
  EXPECT_THAT([&] { Adam(x, AdamOptions().eps(-1)); }, fails_with("Adam", "eps"));
  EXPECT_THAT([&] { Adam(x, AdamOptions().weight_decay(-1)); }, fails_with("Adam", "weight_decay"));
}

TEST(Optimizer, RejectsBadGroups) {
  const Tensor x = parameter({1});
  Adam optimizer({x});
  const auto add = [&](const Tensor& tensor, const optim::OptimizerOptions& options) {
    optimizer.add_param_group({{tensor}, options.clone()});
  };
  EXPECT_THAT([&] { add(x * 2, AdamOptions()); }, fails_with("not a leaf"));
  EXPECT_THAT([&] { add(Tensor(), AdamOptions()); }, fails_with("undefined"));
  EXPECT_THAT([&] { add(parameter({1}), AdamOptions(-1)); }, fails_with("lr"));
  EXPECT_THAT([&] { add(parameter({1}), SGDOptions(1)); }, fails_with("another optimizer's options"));
  x.sum().backward();
  optimizer.step();
  EXPECT_THAT([&] { add(x, AdamOptions()); }, fails_with("already in another group"));
  optimizer.param_groups()[0].set_options(SGDOptions(1).clone());
  EXPECT_THAT([&] { optimizer.step(); }, fails_with("Adam", "another optimizer's options"));
}

// A classifier of four classes, the same each time it is made.
template <class Optimizer>
struct OptimizerRun {
  template <class Options>
  explicit OptimizerRun(const Options& options)
      : model(seeded_model()), inputs(randn({4, 6})), optimizer(model->parameters(), options) {
    eval({inputs});
  }

  static nn::Linear seeded_model() {
    manual_seed(4);
    return nn::Linear(6, 4);
  }

  void step(int64_t first_label, bool set_to_none) {
    optimizer.zero_grad(set_to_none);
    nn::functional::cross_entropy(model(inputs), arange(4) + first_label).backward();
    optimizer.step();
  }

  nn::Linear model;
  Tensor inputs;
  Optimizer optimizer;
};

template <class Optimizer, class Options>
void expect_bad_batches_leave_no_trace(const Options& options) {
  for (const Mode mode : {Mode::fused, Mode::eager}) {
    for (const bool set_to_none : {true, false}) {
      const ModeGuard guard(mode);
      OptimizerRun<Optimizer> clean(options);
      OptimizerRun<Optimizer> troubled(options);
      for (int step = 0; step < 3; ++step) {
        clean.step(0, set_to_none);
        EXPECT_THROW(troubled.step(1, set_to_none), Error);
        troubled.step(0, set_to_none);
      }
      EXPECT_THAT(values_of(troubled.model->weight), near(values_of(clean.model->weight), 1e-6));
      EXPECT_THAT(values_of(troubled.model->bias), near(values_of(clean.model->bias), 1e-6));
    }
  }
}

TEST(Optimizer, ABadLabelLeavesNoTraceInSgd) {
  expect_bad_batches_leave_no_trace<SGD>(SGDOptions(0.1).momentum(0.9).dampening(0.5).weight_decay(0.1));
}

TEST(Optimizer, ABadLabelLeavesNoTraceInAdam) {
  expect_bad_batches_leave_no_trace<Adam>(AdamOptions(0.1).betas({0.5, 0.5}).weight_decay(0.1).amsgrad(true));
}

template <class Optimizer, class Options>
void expect_steps_are_cached_and_in_place(const Options& options) {
  const ModeGuard guard(Mode::fused);
  const Tensor x = ones({400'000}, requires_grad());
  Optimizer optimizer({x}, options);
  const auto train = [&](int first_step, int end) {
    for (int step = first_step; step < end; ++step) {
      optimizer.param_groups()[0].options().set_lr(0.1 / step);
      optimizer.zero_grad();
      x.square().sum().backward();
      optimizer.step();
    }
  };
  train(1, 4);
  reset_stats();
  train(4, 9);
  EXPECT_EQ(stats().evaluations, 5);
  EXPECT_EQ(stats().plans_built, 0);
  EXPECT_EQ(stats().kernels_compiled, 0);
  // The last gradient was alive at the reset, so only a copy of the parameter or of its state could add this much.
  EXPECT_LT(stats().peak_bytes, static_cast<int64_t>(x.nbytes()));
}

TEST(Optimizer, SgdStepsAreCachedAndInPlace) {
  expect_steps_are_cached_and_in_place<SGD>(SGDOptions(1e-4).momentum(0.9));
}

TEST(Optimizer, AdamStepsAreCachedAndInPlace) { expect_steps_are_cached_and_in_place<Adam>(AdamOptions(1e-4)); }

TEST(ComplexParameter, TrainsAsItsTwoPartsWould) {
  const Tensor parts = randn({3, 2}, requires_grad());
  nn::Module module;
  const Tensor weight = module.register_parameter("weight", view_as_complex(parts.detach()).clone());
  module.to(kCPU);
  optim::Adam optimizer({parts, weight}, 0.1);
  for (int step = 0; step < 3; ++step) {
    optimizer.zero_grad();
    (parts.square().sum() + weight.abs().square().sum()).backward();
    nn::utils::clip_grad_norm_({parts, weight}, 1);
    optimizer.step();
  }
  EXPECT_TRUE(view_as_real(weight).allclose(parts, 1e-4, 1e-5));
}

}  // namespace
}  // namespace weft::test
