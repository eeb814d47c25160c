// A batch that can never fit must not spoil the steps after it.
#include <gmock/gmock.h>

#include <weft/weft.hpp>

#include "tests/support/cost.hpp"

namespace weft::limits {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

// Its activations are beyond what one allocation may be, on any machine.
constexpr int64_t kOversized = int64_t{1} << 46;

class Learner {
 public:
  // The model is left pending, so that its first step has its initialisation too.
  explicit Learner(bool uses_adam) {
    manual_seed(3);
    model_ = nn::Sequential(nn::Linear(8, 8), nn::BatchNorm1d(8), nn::Tanh(), nn::Linear(8, 2));
    if (uses_adam) {
      optimizer_ = std::make_unique<optim::Adam>(model_->parameters(), optim::AdamOptions(0.01).eps(1e-3));
    } else {
      optimizer_ = std::make_unique<optim::SGD>(model_->parameters(), optim::SGDOptions(0.1).momentum(0.9));
    }
  }

  void step(int64_t rows) {
    optimizer_->zero_grad();
    const Tensor batch = std::get<0>(arange(rows * 8, kFloat32).sin().view({rows, 8}).sort(0));
    model_->forward(batch).square().mean().backward();
    optimizer_->step();
  }

  Tensor state() const {
    std::vector<Tensor> parts;
    for (const Tensor& parameter : model_->parameters()) parts.push_back(parameter.detach().flatten());
    for (const Tensor& buffer : model_->buffers()) {
      if (buffer.is_floating_point()) parts.push_back(buffer);
    }
    return cat(parts);
  }

 private:
  nn::Sequential model_{nullptr};
  std::unique_ptr<optim::Optimizer> optimizer_;
};

class OversizedBatch : public support::FusedTest {};

TEST_F(OversizedBatch, LeavesTheModelAsItWas) {
  for (const bool uses_adam : {false, true}) {
    for (const int earlier_steps : {0, 3}) {
      Learner spared(uses_adam);
      for (int step = 0; step < earlier_steps; ++step) spared.step(4);
      const Tensor expected = spared.state();
      synchronize();

      Learner learner(uses_adam);
      for (int step = 0; step < earlier_steps; ++step) learner.step(4);
      EXPECT_THAT([&] { learner.step(kOversized); }, ThrowsMessage<Error>(HasSubstr("are undone")));
      EXPECT_TRUE(allclose(learner.state(), expected, 1e-5, 1e-6));
      learner.step(4);
      EXPECT_FALSE(allclose(learner.state(), expected, 1e-5, 1e-6));
    }
  }
}

TEST_F(OversizedBatch, LeavesMomentumAsItWas) {
  Learner spared(false);
  Learner learner(false);
  for (int step = 0; step < 3; ++step) {
    spared.step(4);
    EXPECT_THROW(learner.step(kOversized), Error);
    learner.step(4);
  }
  EXPECT_TRUE(allclose(learner.state(), spared.state(), 1e-4, 1e-5));
}

TEST_F(OversizedBatch, UndoesNoWriteThatCanBeComputed) {
  const Tensor total = zeros({2});
  const Tensor spoilt = zeros({2});
  const Tensor first = spoilt[0];
  total.add_(ones({100, 2}).sum(0));
  spoilt.add_(5);
  spoilt.add_(std::get<0>(rand({kOversized, 2}).sort(0)).sum(0));
  spoilt.mul_(2);
  EXPECT_THROW(end_step(), Error);
  EXPECT_EQ(total[1].item<float>(), 100);
  EXPECT_EQ(first.item<float>(), 5);
}

Tensor loss_of(const Tensor& weight, int64_t rows) {
  return (std::get<0>(ones({rows, 2}).sort(0)) * weight).mean(0).sum();
}

TEST_F(OversizedBatch, KeepsEarlierStepsThatWereStillPending) {
  const Tensor weight = zeros({2}, requires_grad());
  const Tensor average = zeros({2});
  const auto step = [&](int64_t rows) {
    const Tensor gradient = autograd::grad({loss_of(weight, rows)}, {weight})[0];
    const NoGradGuard no_grad;
    weight.sub_(gradient);
    average.mul_(0.5).add_(weight);
  };
  for (const int64_t rows : {int64_t{4}, int64_t{4}, int64_t{4}, kOversized}) step(rows);
  EXPECT_THROW(end_step(), Error);
  EXPECT_EQ(weight[0].item<float>(), -3);
  EXPECT_EQ(average[0].item<float>(), -4.25);
}

TEST_F(OversizedBatch, MovesNoParameterWhoseGradientWasReady) {
  const Tensor spoilt = zeros({2}, requires_grad());
  const Tensor spared = zeros({2}, requires_grad());
  optim::SGD optimizer({spared, spoilt}, 1);
  loss_of(spared, 4).backward();
  eval({spared.grad()});
  loss_of(spoilt, kOversized).backward();
  EXPECT_THROW(optimizer.step(), Error);
  EXPECT_EQ(spared[0].item<float>(), 0);
  EXPECT_EQ(spoilt[0].item<float>(), 0);
}

TEST_F(OversizedBatch, ThatFailsInAReadLeavesNothingToClear) {
  const Tensor weight = zeros({2}, requires_grad());
  const Tensor total = zeros({});
  optim::SGD optimizer({weight}, 1);
  const auto step = [&](int64_t rows) {
    const Tensor loss = loss_of(weight, rows);
    total.add_(loss.detach() + 1);
    loss.backward();
    nn::utils::clip_grad_norm_({weight}, 10);
    optimizer.step();
    optimizer.zero_grad();
  };
  EXPECT_THROW(step(kOversized), Error);
  step(4);
  EXPECT_EQ(weight[0].item<float>(), -1);
  EXPECT_EQ(total.item<float>(), 1);
}

TEST_F(OversizedBatch, PoisonsARunningTotalAndTrainingGoesOn) {
  for (const bool reads_loss : {false, true}) {
    const Tensor weight = zeros({2}, requires_grad());
    optim::SGD optimizer({weight}, 1);
    Tensor total = zeros({});
    Tensor totals = zeros({2});
    const auto step = [&](int64_t rows) {
      optimizer.zero_grad();
      const Tensor loss = loss_of(weight, rows);
      total = total + loss.detach();
      totals = totals + loss.detach();
      loss.backward();
      if (reads_loss) loss.item();
      optimizer.step();
    };
    step(4);
    EXPECT_THROW(step(kOversized), Error);
    for (int good = 0; good < 4; ++good) step(4);
    EXPECT_EQ(weight[0].item<float>(), -5);
    for (const Tensor& lost : {total, totals[0]})
      EXPECT_THAT([&] { lost.item(); }, ThrowsMessage<Error>(HasSubstr("out of memory")));
  }
}

TEST_F(OversizedBatch, InAReadLeavesThatTensorPendingForAnotherTry) {
  const Tensor total = std::get<0>(rand({kOversized, 2}).sort(0)).sum();
  for (int read = 0; read < 2; ++read)
    EXPECT_THAT([&] { total.item(); }, ThrowsMessage<Error>(testing::StartsWith("out of memory")));
}

TEST_F(OversizedBatch, LosesNoOtherResultOfTheSameRead) {
  const Tensor x = support::data({4});
  const Tensor doubled = x * 2;
  const Tensor absurd = x.view({4, 1, 1}).expand({4, 1 << 24, 1 << 24}) + doubled.sum();
  EXPECT_THAT([&] { eval({doubled, absurd}); }, ThrowsMessage<Error>(HasSubstr("out of memory")));
  EXPECT_TRUE(support::are_close(doubled, x + x));
}

// The gradient needs no memory, so only the update itself fails.
TEST_F(OversizedBatch, InTheUpdateItselfMovesNoParameterAndCountsNoStep) {
  const Tensor small = zeros({2}, requires_grad());
  const Tensor vast = zeros({kOversized}, requires_grad());
  optim::Adam optimizer({small, vast}, 0.1);
  small.mutable_grad() = ones({2});
  vast.mutable_grad() = ones({kOversized});
  EXPECT_THROW(optimizer.step(), Error);
  EXPECT_EQ(small[0].item<float>(), 0);
  EXPECT_TRUE(optimizer.state().empty());
}

}  // namespace
}  // namespace weft::limits
