// Hooks, retained gradients, and which tensor a grad_fn belongs to.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <thread>
#include <vector>

#include "tests/support/elements.hpp"
#include "weft/core.hpp"

namespace weft {
namespace {

using support::elements;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Tensor new_leaf() { return tensor({1.0, 2.0}).requires_grad_(); }

class Hooks : public testing::TestWithParam<Mode> {
  ModeGuard mode_{GetParam()};
};

INSTANTIATE_TEST_SUITE_P(, Hooks, testing::Values(Mode::fused, Mode::eager));

TEST_P(Hooks, SeeTheWholeGradientOnceAndRunInOrder) {
  const Tensor x = new_leaf();
  const Tensor y = x * 2;
  std::vector<Tensor> seen;
  y.register_hook([](const Tensor& gradient) { return gradient + 1; });
  y.register_hook([&](const Tensor& gradient) { seen.push_back(gradient); });
  y.register_hook([](const Tensor& gradient) { return gradient * 10; });
  (y + y[0]).sum().backward();
  ASSERT_EQ(seen.size(), 1);
  EXPECT_THAT(elements(seen[0]), ElementsAre(4, 2));
  EXPECT_THAT(elements(x.grad()), ElementsAre(80, 40));
}

TEST_P(Hooks, OnALeafRunBeforeEachAccumulationUntilRemoved) {
  const Tensor x = new_leaf();
  const unsigned position = x.register_hook([calls = 0](const Tensor& gradient) mutable { return gradient * ++calls; });
  x.sum().backward();
  x.requires_grad_(false).requires_grad_(true);
  x.sum().backward();
  EXPECT_THAT(elements(x.grad()), ElementsAre(3, 3));
  x.remove_hook(position);
  x.sum().backward();
  EXPECT_THAT(elements(x.grad()), ElementsAre(4, 4));
  EXPECT_THROW(x.remove_hook(position + 1), Error);
}

TEST_P(Hooks, MayChangeTheGradientInPlace) {
  const Tensor x = new_leaf();
  const Tensor y = new_leaf();
  x.register_hook([](const Tensor& gradient) { gradient.mul_(5); });
  (x + y).sum().backward();
  EXPECT_THAT(elements(x.grad()), ElementsAre(5, 5));
  EXPECT_THAT(elements(y.grad()), ElementsAre(1, 1));
}

TEST_P(Hooks, StayWithTheOldValueWhileARetainedGradientFollowsTheTensor) {
  const Tensor y = new_leaf() + 1;
  Tensor before;
  Tensor after;
  y.retain_grad();
  y.register_hook([&](const Tensor& gradient) { before = gradient; });
  y.mul_(3);
  y.register_hook([&](const Tensor& gradient) { after = gradient; });
  y.sum().backward();
  EXPECT_THAT(elements(before), ElementsAre(3, 3));
  EXPECT_THAT(elements(after), ElementsAre(1, 1));
  EXPECT_THAT(elements(y.grad()), ElementsAre(1, 1));
}

TEST_P(Hooks, OnAPieceAffectOnlyThatPiece) {
  const Tensor x = new_leaf();
  const auto pieces = x.chunk(2);
  pieces[1].register_hook([](const Tensor& gradient) { return -gradient; });
  // Neither of these changes the base's grad_fn, so the hook stays.
  x.detach().requires_grad_();
  x.detach().mul_(2);
  (pieces[0] + pieces[1].square()).backward();
  EXPECT_THAT(elements(x.grad()), ElementsAre(1, -8));
}

TEST_P(Hooks, WorkOnViewsOfTheUsersMemory) {
  std::array memory{1.0F, 2.0F, 3.0F};
  const Tensor x = from_blob(memory.data(), {3}).requires_grad_();
  const Tensor tail = x.narrow(0, 1, 2);
  tail.register_hook([](const Tensor& gradient) { return gradient * 10; });
  memory[2] = 4;
  (tail.square().sum() + tail[0]).backward();
  EXPECT_THAT(elements(x.grad()), ElementsAre(0, 50, 80));
}

TEST_P(Hooks, AreDifferentiatedWithCreateGraph) {
  const Tensor x = new_leaf();
  const Tensor y = x * 1;
  const unsigned position = y.register_hook([](const Tensor& gradient) { return gradient.square(); });
  const Tensor first = autograd::grad({y.square().sum()}, {x}, {}, true, true)[0];
  y.remove_hook(position);
  EXPECT_THAT(elements(first), ElementsAre(4, 16));
  EXPECT_THAT(elements(autograd::grad({first.sum()}, {x})[0]), ElementsAre(8, 16));
}

TEST_P(Hooks, ThatFailLeaveTheirOwnGradientAlone) {
  const Tensor x = new_leaf();
  const Tensor y = new_leaf();
  x.register_hook([](const Tensor& gradient) { return gradient.sum(); });
  EXPECT_THAT([&] { (x + y).sum().backward(); }, ThrowsMessage<Error>(HasSubstr("a hook turned")));
  EXPECT_FALSE(x.grad().defined());
  EXPECT_TRUE(GradMode::is_enabled());
  EXPECT_THROW(ones({2}).register_hook([](const Tensor&) {}), Error);
}

TEST_P(Hooks, FindTheGradientsOfLaterLayers) {
  const Tensor first = new_leaf();
  const Tensor second = new_leaf();
  const Tensor between = first + 1;
  std::vector<bool> seen;
  between.register_hook([&](const Tensor&) { seen = {first.grad().defined(), second.grad().defined()}; });
  (second.neg() * between).sum().backward();
  EXPECT_THAT(seen, ElementsAre(false, true));
}

TEST_P(Hooks, RunInTheReverseOrderOfTheirOps) {
  const Tensor x = new_leaf();
  const std::vector<Tensor> branches{x + 0, x + 1, x + 2};
  std::vector<int> order;
  for (const int i : {0, 1, 2}) branches[i].register_hook([&order, i](const Tensor&) { order.push_back(i); });
  (branches[1] + branches[2] + branches[0]).sum().backward();
  EXPECT_THAT(order, ElementsAre(2, 1, 0));
}

TEST_P(Hooks, RetainedGradientAccumulatesAfterThem) {
  const Tensor y = new_leaf() + 1;
  EXPECT_FALSE(y.retains_grad());
  y.retain_grad();
  y.register_hook([](const Tensor& gradient) { return gradient * 3; });
  y.sum().backward();
  y.sum().backward();
  EXPECT_TRUE(y.retains_grad());
  EXPECT_THAT(elements(y.grad()), ElementsAre(6, 6));
  EXPECT_THROW(ones({2}).retain_grad(), Error);
}

TEST_P(Hooks, RetainedGradientOfAViewFollowsAWriteToItsBase) {
  const Tensor base = new_leaf() + 1;
  const Tensor view = base[1];
  view.retain_grad();
  const Tensor early = view * 100;
  base.mul_(2);
  (early + view * 7).backward();
  EXPECT_THAT(elements(view.grad()), ElementsAre(7));
}

TEST(HookedStep, StillFusesIntoOneKernel) {
  const Tensor x = new_leaf();
  eval({x});
  const Tensor y = x.exp();
  y.register_hook([](const Tensor& gradient) { return gradient.clamp(-1, 1); });
  reset_stats();
  y.square().sum().backward();
  eval({x.grad()});
  EXPECT_EQ(stats().kernels_launched, 1);
}

TEST(HookedStep, RunsOnManyThreadsAtOnce) {
  const Tensor x = new_leaf();
  x.register_hook([](const Tensor& gradient) { return gradient * 2; });
  const auto work = [&] {
    for (int i = 0; i < 50; ++i) {
      x.remove_hook(x.register_hook([](const Tensor&) {}));
      x.sum().backward();
    }
  };
  std::thread other(work);
  work();
  other.join();
  EXPECT_THAT(elements(x.grad()), ElementsAre(200, 200));
}

TEST(GradFn, OfACopyOrAWholeViewIsItsOwn) {
  const Tensor x = new_leaf();
  for (const Tensor& copy : {x.clone(), x.view({2}), x.slice(), x.pow(1), zeros({2}).copy_(x)}) {
    EXPECT_FALSE(copy.is_leaf());
    const auto gradients = autograd::grad({(copy * 2 + x * 5).sum()}, {copy, x});
    EXPECT_THAT(elements(gradients[0]), ElementsAre(2, 2));
    EXPECT_THAT(elements(gradients[1]), ElementsAre(7, 7));
  }
  EXPECT_NO_THROW(x.clone().add_(1));
}

TEST(GradFn, OfOverwrittenElementsGetsZeros) {
  const Tensor x = new_leaf();
  const Tensor filled = (x + 1).zero_();
  ASSERT_TRUE(filled.requires_grad());
  EXPECT_THAT(elements(autograd::grad({filled.sum()}, {x})[0]), ElementsAre(0, 0));
  EXPECT_THAT(elements(autograd::grad({(x + 1).copy_(new_leaf()).sum()}, {x})[0]), ElementsAre(0, 0));
}

TEST(GradFn, CannotBeBypassedThroughAViewMadeWithoutGrad) {
  const auto view_of = [](const Tensor& base) {
    const NoGradGuard no_grad;
    return base.narrow(0, 0, 2);
  };
  EXPECT_THAT([&] { view_of(new_leaf() + 1).mul_(2); }, ThrowsMessage<Error>(HasSubstr("NoGradGuard")));
  EXPECT_THROW(view_of(zeros({2})).copy_(new_leaf()), Error);
  EXPECT_THAT(elements(view_of(zeros({2})).add_(1)), ElementsAre(1, 1));
}

TEST(GradFn, OfAFrozenLeafCollectsNothing) {
  const Tensor x = new_leaf();
  const Tensor loss = x.sum();
  x.requires_grad_(false);
  loss.backward();
  EXPECT_FALSE(x.grad().defined());
}

TEST(GradFn, IsDroppedByDetachInPlace) {
  const Tensor x = new_leaf();
  const Tensor y = x * 2;
  const Tensor earlier = y.sum();
  EXPECT_THROW(y[0].detach_(), Error);
  y.detach_();
  EXPECT_FALSE(y.requires_grad());
  (earlier + y.sum()).backward();
  EXPECT_THAT(elements(x.grad()), ElementsAre(2, 2));
}

TEST(GradFn, HasLibtorchsName) {
  const Tensor x = new_leaf();
  EXPECT_EQ(x.grad_fn(), nullptr);
  EXPECT_EQ(ones({2}).grad_fn(), nullptr);
  EXPECT_EQ(x.split_with_sizes({1, 1})[1].grad_fn()->name(), "SplitWithSizesBackward0");
  EXPECT_EQ(cat({x, x}).grad_fn()->name(), "CatBackward0");
  EXPECT_EQ((x * x).grad_fn()->name(), "MulBackward0");
  EXPECT_EQ((x * x).add_(1).grad_fn()->name(), "AddBackward0");
  EXPECT_EQ(x.sum().grad_fn()->name(), "SumBackward0");
  EXPECT_EQ(x.to(kFloat64).grad_fn()->name(), "ToCopyBackward0");
}

TEST(GradFn, IsNotRecordedInInferenceMode) {
  const Tensor x = new_leaf();
  {
    const InferenceMode inference;
    EXPECT_TRUE(InferenceMode::is_enabled());
    EXPECT_FALSE((x * 2).requires_grad());
    const InferenceMode normal(false);
    EXPECT_TRUE((x * 2).requires_grad());
  }
  EXPECT_FALSE(InferenceMode::is_enabled());
  EXPECT_TRUE(GradMode::is_enabled());
}

}  // namespace
}  // namespace weft
