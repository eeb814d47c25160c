// External ops, and what the end of a step does with the work that is left.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "tests/support/cost.hpp"
#include "tests/support/elements.hpp"
#include "weft/core.hpp"

namespace weft {
namespace {

using support::elements;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

std::vector<TensorSpec> like_inputs(TensorList inputs) {
  std::vector<TensorSpec> specs;
  for (const Tensor& input : inputs) specs.push_back({.sizes = input.sizes().vec(), .dtype = input.dtype()});
  return specs;
}

// Reverses each input. That is its own gradient.
std::vector<Tensor> reversed(TensorList inputs) {
  const ExternalOp op{.name = "reverse",
                      .shapes = like_inputs,
                      .run =
                          [](InputBuffers in, OutputBuffers out) {
                            for (size_t i = 0; i < in.size(); ++i)
                              std::ranges::reverse_copy(in[i].as<float>(), out[i].as<float>().begin());
                          },
                      .gradient = [](TensorList gradients, TensorList) { return reversed(gradients); }};
  return op(inputs);
}

ExternalOp failing(bool is_ordered) {
  return {.name = "send",
          .shapes = like_inputs,
          .run = [](InputBuffers, OutputBuffers) { throw std::runtime_error("no peer"); },
          .is_ordered = is_ordered};
}

class External : public testing::Test {
 protected:
  void TearDown() override { end_step(); }

  // Passes its input on, and logs its name. Its gradient does the same.
  ExternalOp logged(const std::string& name, bool is_ordered = true) {
    return {.name = name,
            .shapes = like_inputs,
            .run =
                [this, name](InputBuffers in, OutputBuffers out) {
                  log_.push_back(name);
                  for (size_t i = 0; i < in.size(); ++i) std::ranges::copy(in[i].bytes, out[i].bytes.begin());
                },
            .skip = [this, name](const std::string&) { log_.push_back("skip " + name); },
            .gradient = [this, name](TensorList gradients, TensorList) { return logged("d" + name)(gradients); },
            .is_ordered = is_ordered};
  }

  const std::vector<std::string>& log() const { return log_; }

 private:
  ModeGuard mode_{Mode::fused};
  std::vector<std::string> log_;
};

TEST_F(External, SeesRowMajorElementsInEveryMode) {
  for (const Mode mode : {Mode::fused, Mode::eager, Mode::reference}) {
    const ModeGuard guard(mode);
    const auto outputs = reversed({arange(4.0).view({2, 2}).t(), ones({0}), tensor({1.0, 2.0}) * 2});
    EXPECT_THAT(elements(outputs[0] + 1), ElementsAre(4, 2, 3, 1));
    EXPECT_EQ(outputs[1].numel(), 0);
    EXPECT_THAT(elements(outputs[2]), ElementsAre(4, 2));
  }
}

TEST_F(External, RunsOnceAndOnlyIfNeeded) {
  const Tensor x = ones({2});
  logged("dropped", false)({x});
  const auto outputs = logged("kept", false)({x, x * 2});
  x.zero_();
  EXPECT_THAT(graph(outputs).text(), HasSubstr("external"));
  EXPECT_THAT(log(), IsEmpty());
  EXPECT_THAT(elements(outputs[1]), ElementsAre(2, 2));
  EXPECT_THAT(elements(outputs[0]), ElementsAre(1, 1));
  synchronize();
  EXPECT_THAT(log(), ElementsAre("kept"));
}

TEST_F(External, TakesAndGivesSizesThatAreNotKnownYet) {
  const ExternalOp repeat{
      .name = "repeat",
      .shapes = [](TensorList in) { return std::vector<TensorSpec>{{{0}, kFloat32, lazy_size(in[1], 4)}}; },
      .run =
          [](InputBuffers in, OutputBuffers out) {
            for (size_t i = 0; float& each : out[0].as<float>()) each = in[0].as<float>()[i++ % in[0].sizes[0]];
          }};
  const Tensor x = tensor({1.0F, -2.0F, 3.0F});
  const Tensor positive = x.masked_select(x > 0);
  reset_stats();
  const Tensor result = repeat({positive, (x > 0).sum() + 3})[0] * 2;
  EXPECT_EQ(stats().evaluations, 0);
  EXPECT_THAT(elements(result), ElementsAre(2, 6, 2, 6, 2));
}

TEST_F(External, IsDifferentiatedTwice) {
  const Tensor x = tensor({1.0, 2.0}).requires_grad_();
  const Tensor loss = (reversed({x, x})[1].square() * tensor({1.0, 10.0})).sum();
  const Tensor first = autograd::grad({loss}, {x}, {}, true, true)[0];
  EXPECT_THAT(elements(first), ElementsAre(20, 4));
  EXPECT_THAT(elements(autograd::grad({first.sum()}, {x})[0]), ElementsAre(20, 2));
}

TEST_F(External, HandsItsGradientWhatItSaves) {
  ExternalOp op = logged("op", false);
  op.gradient = [](TensorList, TensorList saved) { return std::vector{saved[0] + saved[1] * 10}; };
  op.saves_inputs = op.saves_outputs = true;
  const Tensor x = tensor({1.0, 2.0}).requires_grad_();
  op({x})[0].sum().backward();
  EXPECT_THAT(elements(x.grad()), ElementsAre(11, 22));
}

TEST_F(External, ChecksItsUseAtTheCall) {
  ExternalOp op = logged("op");
  EXPECT_THROW(ExternalOp()({}), Error);
  EXPECT_THAT([&] { op({Tensor()}); }, ThrowsMessage<Error>(HasSubstr("op: an input is an undefined tensor")));
  op.shapes = [](TensorList) { return std::vector<TensorSpec>{{.sizes = {-1}}}; };
  EXPECT_THAT([&] { op({}); }, ThrowsMessage<Error>(HasSubstr("op: shape [-1]")));
  synchronize();
  EXPECT_THAT(log(), IsEmpty());
  EXPECT_THAT([] { failing(false)({ones({2}).requires_grad_()})[0].backward(ones({2})); },
              ThrowsMessage<Error>(HasSubstr("send: the op has no gradient")));
}

TEST_F(External, OrderedCallsRunInProgramOrderWhateverIsRead) {
  const Tensor x = ones({2});
  const Tensor first = logged("a")({reversed({x})[0]})[0];
  logged("b")({x});
  const Tensor third = logged("c")({x})[0];
  logged("d")({});
  eval({third + first});
  EXPECT_THAT(log(), ElementsAre("a", "b", "c"));
  end_step();
  EXPECT_THAT(log(), ElementsAre("a", "b", "c", "d"));
  std::thread([&] { logged("e")({x}); }).join();
  logged("f")({});
  synchronize();
  EXPECT_THAT(log(), ElementsAre("a", "b", "c", "d", "e", "f"));
}

TEST_F(External, GradientsAreCalledInReverseOrderWhateverTheGraph) {
  const Tensor x = ones({2}).requires_grad_();
  const Tensor a = logged("a")({x})[0];
  const Tensor b = logged("b")({x})[0];
  const Tensor c = logged("c")({x})[0];
  (b + (c + a)).sum().backward();
  end_step();
  EXPECT_THAT(log(), ElementsAre("a", "b", "c", "dc", "db", "da"));
  EXPECT_THAT(elements(x.grad()), ElementsAre(3, 3));
}

TEST_F(External, IndependentCallsShareOnePlanBeforeAndOneAfter) {
  std::vector<Tensor> results;
  results.reserve(20);
  for (int i = 0; i < 20; ++i) results.push_back(logged("op")({full({2}, i) * 2})[0]);
  reset_stats();
  EXPECT_THAT(elements(stack(results).sum()), ElementsAre(760));
  EXPECT_EQ(stats().evaluations, 2);
}

TEST_F(External, LongChainTakesLinearWorkAndFewPlans) {
  constexpr int kLength = 3000;
  Tensor x = tensor({0.0, 1.0});
  for (int i = 0; i < kLength; ++i) x = (x + reversed({x})[0]) * 0.5 + 1;
  reset_stats();
  EXPECT_THAT(elements(x), ElementsAre(kLength + 0.5, kLength + 0.5));
  EXPECT_LT(stats().ops_recorded, 10 * kLength);
  EXPECT_LT(stats().plans_built, 5);
}

TEST_F(External, ThrowingIsADeferredErrorThatSparesParametersAndLaterCalls) {
  const Tensor weight = ones({2});
  const Tensor result = failing(true)({weight})[0];
  weight.sub_(result);
  const Tensor later = logged("later")({ones({1})})[0];
  EXPECT_THAT(end_step, ThrowsMessage<Error>(HasSubstr("send: no peer")));
  EXPECT_NO_THROW(end_step());
  EXPECT_THROW(elements(result * 2), Error);
  EXPECT_THAT(elements(weight), ElementsAre(1, 1));
  EXPECT_THAT(elements(later), ElementsAre(1));
}

TEST_F(External, ThrowsAtTheCallInEagerMode) {
  const ModeGuard eager(Mode::eager);
  EXPECT_THROW(failing(true)({}), Error);
  EXPECT_THROW(failing(false)({ones({1})}), Error);
}

TEST_F(External, IsToldWhenAnInputIsPoisoned) {
  const Tensor result = logged("a")({support::ones_unless(true)})[0];
  logged("b")({});
  EXPECT_THAT([&] { elements(result); }, ThrowsMessage<Error>(HasSubstr("split_with_sizes")));
  end_step();
  EXPECT_THAT(log(), ElementsAre("skip a", "b"));
}

TEST_F(External, CallbackMayNotComputeTensors) {
  ExternalOp op = failing(true);
  op.run = [](InputBuffers, OutputBuffers) { end_step(); };
  op({});
  EXPECT_THAT(end_step, ThrowsMessage<Error>(HasSubstr("may not compute tensors")));
}

TEST_F(External, RunsOnceWhenThreadsRaceForIt) {
  constexpr int kCalls = 200;
  Tensor x = zeros({2});
  std::vector<Tensor> results;
  results.reserve(kCalls);
  for (int i = 0; i < kCalls; ++i) results.push_back(x = logged(std::to_string(i))({x + 1})[0]);
  std::thread other([&] { EXPECT_THAT(elements(x), ElementsAre(kCalls, kCalls)); });
  for (int i = 0; i < kCalls; ++i) EXPECT_THAT(elements(results[i]), ElementsAre(i + 1, i + 1));
  other.join();
  ASSERT_EQ(log().size(), kCalls);
  for (int i = 0; i < kCalls; ++i) EXPECT_EQ(log()[i], std::to_string(i));
}

void exit_with_a_call_pending() {
  const ModeGuard fused(Mode::fused);
  ExternalOp op = failing(true);
  op.run = [](InputBuffers in, OutputBuffers) { std::cerr << "sent " << in[0].as<float>()[0]; };
  op({ones({1 << 20}).sum()});
  std::exit(0);
}

TEST(ExternalDeathTest, OrderedCallRunsAtExit) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_with_a_call_pending(), testing::ExitedWithCode(0), "sent 1.04858e\\+06");
}

TEST(EndOfStep, ComputesASmallHandleRatherThanKeepTheWeightsThatItReads) {
  const ModeGuard fused(Mode::fused);
  const Tensor weights = zeros({64, 1024});
  synchronize();
  reset_stats();
  std::vector<Tensor> rows;
  for (int step = 0; step < 8; ++step) {
    rows.push_back(weights.sum(1));
    weights.add_(1);
    end_step();
  }
  EXPECT_LT(stats().peak_bytes, 2 * weights.nbytes());
  for (int step = 0; step < 8; ++step) EXPECT_EQ(rows[step][5].item<int>(), step * 1024);
}

TEST(EndOfStep, KeepsASmallBufferRatherThanComputeALargeHandle) {
  const ModeGuard fused(Mode::fused);
  const Tensor bias = ones({1024});
  synchronize();
  reset_stats();
  const Tensor large = zeros({64, 1024}) + bias;
  bias.add_(1);
  end_step();
  EXPECT_LT(stats().peak_bytes, large.nbytes());
  EXPECT_EQ(large[3][5].item<int>(), 1);
}

}  // namespace
}  // namespace weft
