// unsqueeze_(), t_() and their like, which make a tensor a view of a hidden base.
#include <gmock/gmock.h>

#include "tests/support/cost.hpp"
#include "weft/core.hpp"

namespace weft {
namespace {

using support::data;
using support::leaf;
using ViewsInPlace = support::FusedTest;

TEST_F(ViewsInPlace, RepeatedOnesNeedNoNewPlans) {
  const Tensor x = data({2, 3, 4});
  const Tensor expected = x + 40;
  const Tensor y = data({5});
  const Tensor parameter = leaf({3, 3});
  const Tensor state = data({3, 3});
  const auto steps = [&] {
    for (int step = 0; step < 20; ++step) {
      x.transpose_(0, 1).transpose_(1, 2).add_(1).transpose_(1, 2).transpose_(0, 1);
      y.unsqueeze_(0).mul_(1).squeeze_(0);
      state.t_().mul_(parameter.tanh()).sum().backward();
      state.detach_();
      const NoGradGuard no_grad;
      parameter.t_().add_(1).t_();
      end_step();
    }
  };
  steps();
  reset_stats();
  steps();
  EXPECT_EQ(stats().plans_built, 0);
  EXPECT_TRUE(x.allclose(expected, /*rtol=*/1e-5));
}

TEST_F(ViewsInPlace, MergedStepsKeepValuesAndGradients) {
  const Tensor x = leaf({2, 3, 4});
  const Tensor weights = data({3, 4, 2});
  const Tensor y = x * 1;
  const Tensor earlier_view = y.transpose_(0, 1)[0];
  y.transpose_(1, 2).mul_(weights);
  EXPECT_TRUE(y.equal(x.permute({1, 2, 0}) * weights));
  EXPECT_TRUE(earlier_view.equal(y[0].t()));
  y.sum().backward();
  EXPECT_TRUE(x.grad().equal(weights.permute({2, 0, 1})));
}

TEST_F(ViewsInPlace, OnlyARealViewRefusesToBeDetached) {
  const Tensor y = leaf({3}) * 2;
  EXPECT_THROW(y.slice(0, 1).unsqueeze_(0).detach_(), Error);
  y.unsqueeze_(0).detach_();
  EXPECT_FALSE(y.requires_grad());
}

TEST_F(ViewsInPlace, ADetachedOneStillGetsAGradFnThroughItsViews) {
  const Tensor x = leaf({2, 3});
  const Tensor factor = leaf({2});
  const Tensor y = x * 2;
  const Tensor row = y.t_()[0];
  y.detach_();
  row.mul_(factor);
  y.sum().backward();
  EXPECT_TRUE(factor.grad().equal(x.select(1, 0) * 2));
  EXPECT_FALSE(x.grad().defined());
}

TEST_F(ViewsInPlace, AFrozenLeafDropsAGradientThatNoLongerFits) {
  const Tensor x = leaf({2, 3});
  x.sum().backward();
  x.requires_grad_(false).t_().requires_grad_(true).sum().backward();
  EXPECT_TRUE(x.grad().equal(ones({3, 2})));
}

TEST_F(ViewsInPlace, AFrozenLeafKeepsItsGradient) {
  const Tensor x = leaf({2, 2});
  x.sum().backward();
  x.requires_grad_(false).t_();
  EXPECT_TRUE(x.grad().equal(ones({2, 2})));
}

TEST_F(ViewsInPlace, MixingTransposesAndSqueezesDoesNotLengthenTheView) {
  const Tensor x = support::data({2, 3, 4});
  Tensor expected = x.clone();
  for (int64_t turn = 0; turn < 50; ++turn) {
    x.unsqueeze_(turn % 4).transpose_(0, 1 + (turn % 3)).squeeze_().transpose_(turn % 3, 1);
    expected = expected.unsqueeze(turn % 4).transpose(0, 1 + (turn % 3)).squeeze().transpose(turn % 3, 1).contiguous();
    ASSERT_TRUE(x.equal(expected));
  }
  EXPECT_LE(support::cost_of([&] { eval({x * 2}); }).ops_recorded, 10);
}

}  // namespace
}  // namespace weft
