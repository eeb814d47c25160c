// A derivative that is zero is there, and a graph that saved no tensor serves many passes.
#include <gmock/gmock.h>

#include "tests/support/elements.hpp"
#include "weft/core.hpp"

namespace weft {
namespace {

using support::elements;
using testing::Each;
using testing::ElementsAre;

Tensor differentiable_slope(const Tensor& y, const Tensor& x) {
  return autograd::grad({y.sum()}, {x}, {}, true, true)[0];
}

TEST(ZeroDerivatives, PiecewiseLinearOpsHaveNoCurvature) {
  const Tensor x = tensor({{{-1.0, 0.25, 2.0, 0.5}}}).requires_grad_();
  for (const Tensor& y :
       {x.relu(), leaky_relu(x), hardtanh(x), max_pool1d(x, 2), avg_pool1d(x, 2), pad(x, {1, 1}, "reflect")})
    EXPECT_THAT(elements(differentiable_slope(differentiable_slope(y, x), x)), Each(0));
}

TEST(ZeroDerivatives, AGradientPenaltyGivesABiasZeros) {
  const Tensor x = ones({2}).requires_grad_();
  const Tensor weight = full({2}, 3.0).requires_grad_();
  const Tensor bias = ones({2}).requires_grad_();
  differentiable_slope((x * weight + bias).relu(), x).square().sum().backward();
  EXPECT_THAT(elements(weight.grad()), Each(6));
  EXPECT_THAT(elements(bias.grad()), ElementsAre(0, 0));
}

TEST(ZeroDerivatives, APowerGoesOnePastItsDegree) {
  const Tensor x = tensor({0.0, 2.0}).requires_grad_();
  Tensor derivative = x.pow(3);
  for (int order = 0; order < 3; ++order) derivative = differentiable_slope(derivative, x);
  EXPECT_THAT(elements(derivative), ElementsAre(6, 6));
  EXPECT_THAT(elements(differentiable_slope(derivative, x)), ElementsAre(0, 0));
}

TEST(SavedConstants, ServeASecondPass) {
  const Tensor w = ones({2, 2}).requires_grad_();
  const Tensor shared = (w * 0.5 / 2).tril().mean();
  EXPECT_EQ(shared.item<double>(), 0.1875);
  shared.backward();
  shared.backward();
  EXPECT_THAT(elements(w.grad()), ElementsAre(0.125, 0, 0.125, 0.125));

  const Tensor product = (w * w).sum();
  product.backward();
  EXPECT_THROW(product.backward(), Error);
}

}  // namespace
}  // namespace weft
