// weft::compare: what it reports, and that it leaves no trace.
#include <cmath>
#include <limits>
#include <random>
#include <stdexcept>

#include "tests/nn/values.hpp"
#include "tests/support/cost.hpp"

namespace weft::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using Compare = support::FusedTest;

constexpr CompareOptions kBrief{.seconds = 0, .steps_per_turn = 2, .print = false};
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

struct ClassifierImpl : nn::Module {
  Tensor forward(const Tensor& x) {
    const Tensor hidden = first(x).tanh();
    running_mean.lerp_(hidden.detach().mean(0), 0.1);
    return second(dropout(hidden, 0.5, is_training()));
  }

  nn::Linear first = register_module("first", nn::Linear(6, 16));
  nn::Linear second = register_module("second", nn::Linear(16, 3));
  Tensor running_mean = register_buffer("running_mean", zeros({16}));
};
WEFT_MODULE(Classifier);

enum class Update : uint8_t { momentum, adam };

struct Training {
  explicit Training(Update rule) {
    if (rule == Update::adam) {
      optimizer = std::make_unique<optim::Adam>(model->parameters(), optim::AdamOptions(0.01).amsgrad(true));
    } else {
      optimizer =
          std::make_unique<optim::SGD>(model->parameters(), optim::SGDOptions(0.1).momentum(0.9).dampening(0.5));
    }
  }

  Tensor step() {
    optimizer->zero_grad(/*set_to_none=*/false);
    Tensor loss = nn::functional::cross_entropy(model(randn({8, 6})), labels);
    loss.backward();
    optimizer->step();
    optim::OptimizerOptions& options = optimizer->param_groups()[0].options();
    options.set_lr(0.9 * options.get_lr());
    return loss;
  }

  // Parameters, gradients, buffers and the optimizer's tensors. An undefined tensor has no values.
  std::vector<Values> values() {
    std::vector<Tensor> tensors = model->buffers();
    for (const Tensor& parameter : model->parameters()) {
      tensors.insert(tensors.end(), {parameter, parameter.grad()});
      const auto state = optimizer->state().find(parameter.impl().get());
      if (state == optimizer->state().end()) continue;
      for (const Tensor& tensor : state->second->tensors()) tensors.push_back(tensor);
    }
    std::vector<Values> all;
    all.reserve(tensors.size());
    for (const Tensor& tensor : tensors) all.push_back(tensor.defined() ? values_of(tensor) : Values());
    return all;
  }

  Classifier model;
  Tensor labels = randint(3, {8});
  std::unique_ptr<optim::Optimizer> optimizer;
};

class Restoring : public support::FusedTest, public testing::WithParamInterface<std::tuple<Update, int>> {
 protected:
  // The values straight after `interruption`, and those three steps later, which show every hidden counter too.
  static std::vector<std::vector<Values>> course_with(const std::function<void(Training&)>& interruption) {
    manual_seed(5);
    Training training(std::get<Update>(GetParam()));
    for (int step = 0; step < std::get<int>(GetParam()); ++step) training.step();
    synchronize();
    interruption(training);
    const std::vector<Values> at_once = training.values();
    for (int step = 0; step < 3; ++step) training.step();
    return {at_once, training.values()};
  }

  static void expect_no_trace(const std::function<void(Training&)>& interruption) {
    EXPECT_EQ(course_with(interruption), course_with([](Training& /*training*/) {}));
  }
};

TEST_P(Restoring, TrainingGoesOnBitForBit) {
  expect_no_trace([](Training& training) {
    const Comparison comparison =
        compare([&] { return training.step(); }, {training.model, training.optimizer}, kBrief);
    EXPECT_TRUE(comparison.is_repeatable);
    EXPECT_LT(comparison.in_results->absolute, 1e-5) << "both modes drop the same elements";
    EXPECT_LT(comparison.in_state->absolute, 1e-4);
  });
}

TEST_P(Restoring, EvenIfTheStepThrows) {
  for (const int last_call : {1, 3, 5, 14}) {
    expect_no_trace([&](Training& training) {
      int calls = 0;
      const auto step = [&] {
        training.step();
        training.model(randn({8, 6})).sum().backward();  // These writes are still pending at the throw.
        if (++calls == last_call) throw std::logic_error("the step's own");
      };
      EXPECT_THROW(compare(step, {training.model, training.optimizer}, kBrief), std::logic_error);
      EXPECT_EQ(current_mode(), Mode::fused);
    });
  }
}

TEST_P(Restoring, EvenIfAValueIsAtFault) {
  expect_no_trace([](Training& training) {
    int calls = 0;
    const auto step = [&] {
      if (++calls == 2) training.labels += 100;
      training.step();
    };
    EXPECT_THAT([&] { compare(step, {training.model, training.optimizer, training.labels}, kBrief); },
                fails_with("out of range"));
  });
}

INSTANTIATE_TEST_SUITE_P(Compare, Restoring,
                         testing::Combine(testing::Values(Update::momentum, Update::adam), testing::Values(0, 3)),
                         [](const auto& test) {
                           return str(std::get<Update>(test.param) == Update::adam ? "Adam" : "Momentum", "After",
                                      std::get<int>(test.param), "Steps");
                         });

TEST_F(Compare, ReferencesIntoTheStateStayGood) {
  Training training(Update::adam);
  training.step();
  const Tensor weight = training.model->first->weight;
  const Tensor row = weight.detach()[0];
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the step gives the weight another gradient.
  const Tensor gradient = weight.grad();
  const Values before = values_of(row);
  const auto& options = training.optimizer->param_groups()[0].options();
  const auto& state = dynamic_cast<optim::AdamParamState&>(*training.optimizer->state().at(weight.impl().get()));
  const auto step = [&] {
    training.optimizer->zero_grad();
    training.step();
    training.model->eval();
  };
  compare(step, {training.model, training.optimizer}, kBrief);
  EXPECT_EQ(options.get_lr(), 0.9 * 0.01);
  EXPECT_EQ(state.step(), 1);
  EXPECT_TRUE(weight.grad().is_same(gradient));
  EXPECT_TRUE(training.model->first->is_training());
  EXPECT_EQ(values_of(row), before);
  training.step();
  EXPECT_NE(values_of(row), before) << "the row is still a view of the weight";
}

TEST_F(Compare, PutsBackTensorsAndPlainVariables) {
  Tensor rebound = doubles({1, 2});
  const Tensor first = rebound;
  const Tensor moved = doubles({3, 4});
  std::array<double, 2> memory{5, 6};
  const Tensor blob = from_blob(memory.data(), {2}, kFloat64);
  std::vector<Tensor> log;
  int64_t count = 7;
  std::mt19937 generator;
  const auto step = [&] {
    rebound = rebound * count++;
    moved.set_data(cat({moved, moved.slice(0, 0, 1)}));
    blob.add_(static_cast<double>(generator()));
    log.push_back(rebound.sum());
    return std::vector{rebound, moved, blob};
  };
  const Comparison comparison = compare(step, {rebound, moved, blob, log, count, generator}, kBrief);
  EXPECT_TRUE(comparison.is_repeatable);
  EXPECT_EQ(comparison.in_results->absolute, 0);
  EXPECT_TRUE(rebound.is_same(first));
  EXPECT_THAT(values_of(moved), ElementsAre(3, 4));
  EXPECT_THAT(memory, ElementsAre(5, 6));
  EXPECT_TRUE(log.empty());
  EXPECT_EQ(count, 7);
  EXPECT_EQ(generator, std::mt19937());
}

TEST_F(Compare, LeavesTheRandomStreamAndTheCounts) {
  eval({ones({3}) + 1});
  const int64_t evaluations = stats().evaluations;
  const RandomState before = get_rng_state();
  const Values draws = values_of(rand({4}));
  set_rng_state(before);
  compare([] { return randn({5}); }, {}, kBrief);
  EXPECT_EQ(values_of(rand({4})), draws);
  EXPECT_GT(stats().evaluations, evaluations) << "the program's own counts are not reset";
}

// Its state has a tensor, but does not say so.
struct Secretive : optim::Optimizer {
  struct ParamState : optim::OptimizerCloneableParamState<ParamState> {
    Tensor sum = zeros({1});
  };

  explicit Secretive(const Tensor& parameter) : Optimizer(std::vector{parameter}, optim::SGDOptions(1).clone()) {
    state_[parameter.impl().get()] = std::make_unique<ParamState>();
  }
  Tensor step(LossClosure /*closure*/) override { return {}; }
};

TEST_F(Compare, RefusesWhatItCannotDoBeforeAnyStep) {
  int calls = 0;
  const auto step = [&] { ++calls; };
  Secretive optimizer(ones({1}));
  EXPECT_THAT([&] { compare(step, {optimizer}, kBrief); }, fails_with("override fields()"));
  EXPECT_THAT([&] { compare(step, {std::shared_ptr<nn::Module>()}, kBrief); }, fails_with("compare:", "null"));
  EXPECT_THAT([&] { compare(step, {}, {.seconds = kNaN}); }, fails_with("compare: seconds"));
  EXPECT_THAT([&] { compare(step, {}, {.steps_per_turn = 0}); }, fails_with("compare: steps_per_turn"));
  EXPECT_EQ(calls, 0);
}

// ---- Differences ----

Difference between(const Tensor& fused, const Tensor& eager) {
  const auto step = [&] { return std::vector{doubles({1}), current_mode() == Mode::fused ? fused : eager}; };
  return *compare(step, {}, kBrief).in_results;
}

TEST_F(Compare, ReportsAPlantedDifference) {
  const Difference difference = between(doubles({1, 2, 3, 4, 5, 6}, {2, 3}), doubles({1, 2.125, 3, 4, 5, 6.5}, {2, 3}));
  EXPECT_EQ(difference.absolute, 0.5);
  EXPECT_EQ(difference.where, "result 1 at [1, 2]: 6 fused, 6.5 eager");

  const Comparison numbers = compare([] { return current_mode() == Mode::fused ? 1.0F : 1.25F; }, {}, kBrief);
  EXPECT_THAT(str(numbers), HasSubstr("results differ by at most 0.25 (result 0: 1 fused, 1.25 eager)"));
  EXPECT_TRUE(numbers.is_repeatable);
}

TEST_F(Compare, ReportsADifferenceThatOnlyTheStateShows) {
  Classifier model;
  const auto step = [&] { (model->second->bias[2] * (current_mode() == Mode::fused ? 1 : 4)).backward(); };
  const Comparison comparison = compare(step, {model}, kBrief);
  EXPECT_FALSE(comparison.in_results);
  EXPECT_EQ(comparison.in_state->absolute, 3);
  EXPECT_EQ(comparison.in_state->where, "the gradient of second.bias at [2]: 1 fused, 4 eager");
}

TEST_F(Compare, ANaNAgreesOnlyWithANaN) {
  EXPECT_EQ(between(doubles({kNaN, kInfinity, 0.0}), doubles({-kNaN, kInfinity, -0.0})).absolute, 0);
  EXPECT_EQ(between(doubles({kNaN, 1}), doubles({kNaN, 3})).absolute, 2);
  EXPECT_EQ(between(doubles({kInfinity}), doubles({-kInfinity})).absolute, kInfinity);
  EXPECT_EQ(between(doubles({1, 2, 3}), doubles({100, kNaN, 3})).where, "result 1 at [1]: 2 fused, nan eager");
  EXPECT_EQ(between(doubles({kNaN, 2}), doubles({1, 200})).absolute, kInfinity);
}

TEST_F(Compare, EveryDtypeAndShapeIsCompared) {
  const Tensor large = full({1}, int64_t{1} << 60, kInt64);
  EXPECT_EQ(between(large, large + 1).absolute, 1);
  EXPECT_EQ(between(ones({2}, kBool), zeros({2}, kBool)).absolute, 1);
  EXPECT_EQ(between(ones({2}, kBFloat16), full({2}, 1.5, kBFloat16)).absolute, 0.5);
  EXPECT_EQ(between(complex(ones({2}), doubles({0, 2}).to(kFloat32)), complex(ones({2}), zeros({2}))).where,
            "result 1 at [1]: 2 fused, 0 eager");
  EXPECT_EQ(between(ones({2}), ones({3})).where, "result 1: float32[2] fused, float32[3] eager");
  EXPECT_EQ(between(ones({2}), Tensor()).absolute, kInfinity);
  EXPECT_EQ(between(ones({0}), ones({0})).absolute, 0);
  const auto ragged = [] { return std::vector<Tensor>(current_mode() == Mode::fused ? 1 : 2); };
  EXPECT_EQ(compare(ragged, {}, kBrief).in_results->absolute, kInfinity);
}

TEST_F(Compare, SaysWhenStateIsMissingFromTheList) {
  int calls = 0;
  EXPECT_THAT(str(compare([&] { return ++calls; }, {}, kBrief)), HasSubstr("not listed"));
  EXPECT_THAT(str(compare([&] { return ++calls; }, {calls}, kBrief)), Not(HasSubstr("not listed")));
}

// ---- Costs ----

TEST_F(Compare, CountsWorkThatTheStepLeavesPending) {
  constexpr int64_t kBytes = 400'000;
  const Tensor x = support::data({kBytes / 4});
  const auto step = [&] { return x.exp().sin().abs(); };
  const Comparison comparison = compare(step, {}, kBrief);
  EXPECT_EQ(comparison.fused.kernels, 1);
  EXPECT_EQ(comparison.eager.kernels, 3);
  EXPECT_EQ(comparison.fused.bytes_moved, 2 * kBytes);
  EXPECT_EQ(comparison.eager.bytes_moved, 6 * kBytes);
  EXPECT_NEAR(comparison.fused.peak_bytes, kBytes, 4096);
  EXPECT_NEAR(comparison.eager.peak_bytes, 3 * kBytes, 4096);
  EXPECT_EQ(comparison.timed_steps, 6);
  EXPECT_EQ(compare(step, {}, kBrief).fused.compile_seconds, comparison.fused.compile_seconds)
      << "a cached plan still has its cost";
}

TEST_F(Compare, TheModesTakeTurns) {
  std::string modes;
  compare([&] { modes += current_mode() == Mode::fused ? 'f' : 'e'; }, {}, kBrief);
  EXPECT_THAT(modes, testing::EndsWith("fffeeefffeeefffeee"));
}

TEST_F(Compare, PrintsEveryFigure) {
  Comparison comparison{.fused = {.seconds = 1e-3,
                                  .lower_quartile = 0.9e-3,
                                  .upper_quartile = 1.5e-3,
                                  .evaluations = 1,
                                  .kernels = 4,
                                  .bytes_moved = 2048,
                                  .peak_bytes = 512,
                                  .compile_seconds = 0.0301},
                        .eager = {.seconds = 4e-3,
                                  .lower_quartile = 3e-3,
                                  .upper_quartile = 5e-3,
                                  .evaluations = 50,
                                  .kernels = 62.5,
                                  .bytes_moved = 3 << 20,
                                  .peak_bytes = 1024,
                                  .compile_seconds = 2e-3},
                        .timed_steps = 40,
                        .in_results = Difference(),
                        .in_state = std::nullopt};
  EXPECT_EQ(str(comparison),
            "Fused against eager, over 40 steps of each:\n"
            "                             fused               eager  eager / fused\n"
            "  step time                1.00 ms             4.00 ms           4.00\n"
            "    middle half  900 us to 1.50 ms  3.00 ms to 5.00 ms\n"
            "  evaluations                    1                  50           50.0\n"
            "  launches                       4                62.5           15.6\n"
            "  bytes moved                2 KiB               3 MiB           1536\n"
            "  peak memory                512 B               1 KiB           2.00\n"
            "  compile time             30.1 ms             2.00 ms\n"
            "Fused is 4.00 times as fast, and repays its compile time in 11 steps.\n"
            "The modes' results are equal.\n");
  std::swap(comparison.fused, comparison.eager);
  EXPECT_THAT(str(comparison), HasSubstr("0.25 times as fast, and never repays"));

  testing::internal::CaptureStdout();
  const Comparison printed = compare([] {}, {}, {.seconds = 0});
  EXPECT_EQ(testing::internal::GetCapturedStdout(), str(printed));
}

}  // namespace
}  // namespace weft::test
