#include "tests/nn/values.hpp"

namespace weft::test {
namespace {

// The closure that L-BFGS needs.
auto closure_for(optim::Optimizer& optimizer, const std::function<Tensor()>& objective) {
  return [&optimizer, objective] {
    optimizer.zero_grad();
    Tensor loss = objective();
    loss.backward();
    return loss;
  };
}

TEST(Lbfgs, SolvesRosenbrocksValleyWithALineSearch) {
  const Tensor x = doubles({-1.2}).requires_grad_();
  const Tensor y = doubles({1}).requires_grad_();
  optim::LBFGS optimizer({x, y}, optim::LBFGSOptions().max_iter(60).history_size(5).line_search_fn("strong_wolfe"));
  const Tensor first =
      optimizer.step(closure_for(optimizer, [&] { return (1 - x).square() + 100 * (y - x * x).square(); }));
  EXPECT_THAT(values_of(first), near({24.2}));
  EXPECT_THAT(values_of(cat({x, y})), near({1, 1}, 1e-4));
}

// The figures are libtorch 2.14's.
TEST(Lbfgs, ProbesThePointsThatLibtorchDoes) {
  const Tensor point = tensor({1.8, -5.0, 0.5, 3.0}, kFloat64).requires_grad_();
  optim::LBFGS optimizer({point}, optim::LBFGSOptions(30).max_iter(7).line_search_fn("strong_wolfe"));
  int calls = 0;
  const auto closure = [&] {
    ++calls;
    optimizer.zero_grad();
    const Tensor x = point.narrow(0, 0, 3);
    Tensor loss = (100 * (point.narrow(0, 1, 3) - x * x).pow(2) + (1 - x).pow(2)).sum();
    loss.backward();
    return loss;
  };
  for (int step = 0; step < 3; ++step) optimizer.step(closure);
  EXPECT_EQ(calls, 27);
  EXPECT_NEAR(point[3].item<double>(), 2.2106288168, 1e-6);
}

TEST(Lbfgs, TakesPlainStepsWithoutOne) {
  const Tensor x = doubles({3, -1}).requires_grad_();
  const Tensor unused = doubles({7}).requires_grad_();
  optim::LBFGS optimizer({x, unused}, optim::LBFGSOptions().max_iter(1));
  const auto closure = closure_for(optimizer, [&] { return x.square().sum(); });
  // The first move is the gradient over its 1-norm. On a round bowl, the second is exact.
  optimizer.step(closure);
  EXPECT_THAT(values_of(x), near({2.25, -0.75}));
  optimizer.step(closure);
  EXPECT_THAT(values_of(cat({x, unused})), near({0, 0, 7}));
}

TEST(Lbfgs, BacksAwayFromALossThatIsNotANumber) {
  const Tensor x = doubles({0.5}).requires_grad_();
  optim::LBFGS optimizer({x}, optim::LBFGSOptions(50).max_eval(200).line_search_fn("strong_wolfe"));
  optimizer.step(closure_for(optimizer, [&] { return 10 * x - x.log(); }));
  EXPECT_THAT(values_of(x), near({0.1}, 1e-4));
}

TEST(Lbfgs, SaysWhatItNeeds) {
  const Tensor x = doubles({1}).requires_grad_();
  EXPECT_THAT([&] { optim::LBFGS({x}).step(nullptr); }, fails_with("needs a closure"));
  EXPECT_THAT([&] { optim::LBFGS({x}, optim::LBFGSOptions().line_search_fn("armijo")); }, fails_with("armijo"));
}

TEST(StepLr, DecaysEachGroupAsLibtorchDoes) {
  optim::SGD optimizer({doubles({1}).requires_grad_()}, 8);
  optimizer.add_param_group({{doubles({1}).requires_grad_()}, std::make_unique<optim::SGDOptions>(4)});
  optim::StepLR schedule(optimizer, 2, 0.5);
  Values rates;
  for (int step = 0; step < 5; ++step) {
    schedule.step();
    rates.push_back(optimizer.param_groups()[0].options().get_lr());
  }
  EXPECT_THAT(rates, near({8, 8, 4, 4, 2}));
  EXPECT_EQ(optimizer.param_groups()[1].options().get_lr(), 1);
}

TEST(ReduceOnPlateau, CutsAfterItsPatienceAndResumes) {
  using Plateau = optim::ReduceLROnPlateauScheduler;
  optim::SGD optimizer({zeros({1}, requires_grad())}, 1);
  const auto scheduler = [&] { return Plateau(optimizer, Plateau::min, 0.5F, 1, 0.1, Plateau::rel, 1, {0.1875F}); };
  Values rates;
  std::stringstream saved;
  save(scheduler(), saved);
  for (const int metric : {100, 95, 80, 79, 78, 77, 77, 77, 77, 77, 77}) {
    Plateau resumed = scheduler();
    load(resumed, saved);
    resumed.step(static_cast<float>(metric));
    saved = {};
    save(resumed, saved);
    rates.push_back(optimizer.param_groups()[0].options().get_lr());
  }
  EXPECT_THAT(rates, near({1, 1, 1, 1, 0.5, 0.5, 0.5, 0.25, 0.25, 0.25, 0.1875}));
}

}  // namespace
}  // namespace weft::test
