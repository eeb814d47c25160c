#include <algorithm>
#include <cmath>

#include "tests/nn/values.hpp"

namespace weft::test {
namespace {

using testing::Each;
using testing::ElementsAre;

// Of a thousand uniform draws or more, some come within 2% of each end.
void expect_spans(const Tensor& tensor, double low, double high) {
  const auto [least, most] = std::ranges::minmax(values_of(tensor));
  const double slack = 0.01 * (high - low);
  EXPECT_NEAR(least, low + slack, 1.001 * slack);
  EXPECT_NEAR(most, high - slack, 1.001 * slack);
}

TEST(Linear, ComputesTheAffineMapAndItsGradients) {
  nn::Linear layer(3, 2);
  layer->to(kFloat64);
  layer->weight.data() = doubles({1, 2, 3, -1, 0, 1}, {2, 3});
  layer->bias.data() = doubles({10, 20});
  const Tensor y = layer(doubles({1, 1, 1, 0, 2, 4}, {2, 1, 3}));
  EXPECT_THAT(y.sizes(), ElementsAre(2, 1, 2));
  EXPECT_THAT(values_of(y), ElementsAre(16, 20, 26, 24));
  y.backward(doubles({1, 2, 3, 4}, {2, 1, 2}));
  EXPECT_THAT(values_of(layer->weight.grad()), ElementsAre(1, 7, 13, 2, 10, 18));
  EXPECT_THAT(values_of(layer->bias.grad()), ElementsAre(4, 6));
}

TEST(Linear, MayHaveNoBias) {
  nn::Linear layer(nn::LinearOptions(3, 2).bias(false));
  EXPECT_FALSE(layer->bias.defined());
  EXPECT_EQ(layer->parameters().size(), 1U);
  nn::init::constant_(layer->weight, 2);
  EXPECT_THAT(values_of(layer(ones({3}))), ElementsAre(6, 6));
}

TEST(Linear, StartsWithinOneOverTheRootOfItsInputs) {
  manual_seed(1);
  nn::Linear layer(16, 1000);
  EXPECT_THAT(layer->weight.sizes(), ElementsAre(1000, 16));
  EXPECT_TRUE(layer->weight.requires_grad() && layer->weight.is_leaf());
  expect_spans(layer->weight, -0.25, 0.25);
  expect_spans(layer->bias, -0.25, 0.25);

  const Values first = values_of(layer->bias);
  layer->reset_parameters();
  EXPECT_NE(values_of(layer->bias), first);
  manual_seed(1);
  EXPECT_EQ(values_of(nn::Linear(16, 1000)->bias), first);
}

TEST(Linear, ChecksSizes) {
  EXPECT_THAT(values_of(nn::Linear(0, 2)(ones({1, 0}))), ElementsAre(0, 0));
  EXPECT_THAT([] { nn::Linear(-1, 2); }, fails_with("Linear", "-1"));
  EXPECT_THROW(nn::Linear(3, 2)(ones({5, 4})), Error);
}

TEST(Init, FillsAParameterOutsideAutograd) {
  const Tensor parameter = empty({3}, requires_grad());
  EXPECT_TRUE(nn::init::constant_(parameter, 1.5).is_same(parameter));
  EXPECT_THAT(values_of(parameter), Each(1.5));
  EXPECT_THAT(values_of(nn::init::zeros_(parameter)), Each(0));
  EXPECT_THAT(values_of(nn::init::ones_(parameter)), Each(1));
  EXPECT_TRUE(parameter.is_leaf());
}

TEST(Init, DrawsFromTheDistributionNamed) {
  manual_seed(2);
  const Tensor parameter = empty({10'000}, requires_grad());
  expect_spans(nn::init::uniform_(parameter, 3, 5), 3, 5);
  double mean = 0;
  double variance = 0;
  for (const double draw : values_of(nn::init::normal_(parameter, 3, 2))) {
    mean += draw / 10'000;
    variance += (draw - 3) * (draw - 3) / 10'000;
  }
  EXPECT_NEAR(mean, 3, 0.1);
  EXPECT_NEAR(variance, 4, 0.3);
}

TEST(Init, KaimingFollowsTheFanAndTheGain) {
  manual_seed(3);
  const Tensor weight = empty({200, 8, 3});
  expect_spans(nn::init::kaiming_uniform_(weight), -0.5, 0.5);
  expect_spans(nn::init::kaiming_uniform_(weight, 0, kFanOut, kReLU), -0.1, 0.1);
  expect_spans(nn::init::kaiming_uniform_(weight, std::sqrt(7.0)), -0.5 / std::sqrt(8.0), 0.5 / std::sqrt(8.0));
  EXPECT_DOUBLE_EQ(nn::init::calculate_gain(kTanh), 5.0 / 3);
  EXPECT_EQ(nn::init::calculate_gain(kSigmoid), 1);
  EXPECT_EQ(nn::init::calculate_gain(kLinear), 1);
  EXPECT_THAT([] { nn::init::kaiming_uniform_(empty({4})); }, fails_with("kaiming_uniform_", "[4]"));
}

}  // namespace
}  // namespace weft::test
