#include <array>
#include <cmath>

#include "tests/nn/values.hpp"

namespace weft::test {
namespace {

namespace functional = nn::functional;
using testing::ElementsAre;

constexpr std::array<std::array<double, 3>, 3> kLogits = {{{0.5, -1, 2}, {1, 1.5, -0.5}, {-2, 0, 0.25}}};

Tensor logits() { return from_bytes(std::as_bytes(std::span(kLogits)), {3, 3}, kFloat64); }
Tensor labels() { return tensor({2, 0, 1}); }

// Minus the log of the probability that `row` gives to `label`.
double surprise(int row, int label) {
  double total = 0;
  for (const double logit : kLogits.at(row)) total += std::exp(logit);
  return std::log(total) - kLogits.at(row).at(label);
}

Values cross_entropy(const nn::CrossEntropyLossOptions& options) {
  return values_of(functional::cross_entropy(logits(), labels(), options));
}

TEST(Functional, LinearTakesAnOptionalBias) {
  const Tensor x = doubles({1, 2}, {1, 2});
  const Tensor weight = doubles({3, 4, 5, 6}, {2, 2});
  EXPECT_THAT(values_of(functional::linear(x, weight)), ElementsAre(11, 17));
  EXPECT_THAT(values_of(functional::linear(x, weight, doubles({1, -1}))), ElementsAre(12, 16));
}

TEST(Functional, ReluWritesInPlaceOnlyWhenAsked) {
  const Tensor x = doubles({-1, 2});
  EXPECT_THAT(values_of(functional::relu(x)), ElementsAre(0, 2));
  EXPECT_THAT(values_of(x), ElementsAre(-1, 2));
  EXPECT_TRUE(functional::relu(x, functional::ReLUFuncOptions().inplace(true)).is_same(x));
  EXPECT_THAT(values_of(x), ElementsAre(0, 2));
}

TEST(Functional, MseLossReduces) {
  const Tensor x = doubles({1, 2});
  const Tensor y = doubles({2, -1});
  EXPECT_THAT(values_of(functional::mse_loss(x, y)), ElementsAre(5));
  EXPECT_THAT(values_of(functional::mse_loss(x, y, kSum)), ElementsAre(10));
  EXPECT_THAT(values_of(functional::mse_loss(x, y, functional::MSELossFuncOptions().reduction(kNone))),
              ElementsAre(1, 9));
}

TEST(Functional, NllLossUsesEveryOption) {
  EXPECT_THAT(values_of(functional::nll_loss(logits(), labels())), near({-(2.0 + 1 + 0) / 3}));
  const auto options = functional::NLLLossFuncOptions().weight(doubles({3, 5, 7})).ignore_index(0).reduction(kNone);
  EXPECT_THAT(values_of(functional::nll_loss(logits(), labels(), options)), near({-14, 0, 0}));
}

TEST(CrossEntropy, Reduces) {
  const Values each = {surprise(0, 2), surprise(1, 0), surprise(2, 1)};
  const double sum = each[0] + each[1] + each[2];
  EXPECT_THAT(cross_entropy({}), near({sum / 3}));
  EXPECT_THAT(cross_entropy(nn::CrossEntropyLossOptions().reduction(kSum)), near({sum}));
  EXPECT_THAT(cross_entropy(nn::CrossEntropyLossOptions().reduction(kNone)), near(each));
}

TEST(CrossEntropy, WeighsAndIgnoresClasses) {
  EXPECT_THAT(cross_entropy(nn::CrossEntropyLossOptions().weight(doubles({3, 5, 7})).ignore_index(1)),
              near({(7 * surprise(0, 2) + 3 * surprise(1, 0)) / (7 + 3)}));
}

TEST(CrossEntropy, SmoothsLabels) {
  Values each = {surprise(0, 2), surprise(1, 0), surprise(2, 1)};
  for (int row = 0; row < 3; ++row) {
    each[row] = 0.7 * each[row] + 0.1 * (surprise(row, 0) + surprise(row, 1) + surprise(row, 2));
  }
  EXPECT_THAT(cross_entropy(nn::CrossEntropyLossOptions().label_smoothing(0.3).reduction(kNone)), near(each));
  EXPECT_THROW(cross_entropy(nn::CrossEntropyLossOptions().label_smoothing(1.5)), Error);
}

TEST(CrossEntropy, HasTheGradientSoftmaxMinusOneHot) {
  const Tensor input = logits().requires_grad_();
  nn::CrossEntropyLoss()(input, labels()).backward();
  Values expected;
  for (int row = 0; row < 3; ++row) {
    for (int label = 0; label < 3; ++label) {
      expected.push_back((std::exp(-surprise(row, label)) - (label == (row + 2) % 3 ? 1 : 0)) / 3);
    }
  }
  EXPECT_THAT(values_of(input.grad()), near(expected));
}

TEST(CrossEntropy, AsAModuleKeepsItsWeightsInABuffer) {
  nn::CrossEntropyLoss loss(nn::CrossEntropyLossOptions().weight(tensor({3.0, 5.0, 7.0})).reduction(kNone));
  EXPECT_THAT(loss->named_buffers().keys(), ElementsAre("weight"));
  loss->to(kFloat64);
  EXPECT_THAT(values_of(loss(logits(), labels())), near({7 * surprise(0, 2), 3 * surprise(1, 0), 5 * surprise(2, 1)}));
  EXPECT_TRUE(nn::CrossEntropyLoss()->buffers().empty());
  EXPECT_EQ(str(loss), "weft::nn::CrossEntropyLoss()");
}

TEST(Interpolate, RoundsAnImageOfBytes) {
  const auto options = nn::functional::InterpolateFuncOptions().size(std::vector<int64_t>{1, 4}).align_corners(false);
  const Tensor image = tensor({{{{0, 255}}}}, kUInt8);
  const Tensor linear =
      nn::functional::interpolate(image, nn::functional::InterpolateFuncOptions(options).mode(kBilinear));
  EXPECT_EQ(linear.dtype(), kUInt8);
  EXPECT_THAT(values_of(linear), near({0, 64, 191, 255}));
  const Tensor cubic =
      nn::functional::interpolate(image, nn::functional::InterpolateFuncOptions(options).mode(kBicubic));
  EXPECT_THAT(values_of(cubic), near({0, 58, 197, 255}));
}

TEST(VectorToParameters, SharesTheVector) {
  const std::vector<Tensor> parameters{ones({1}).requires_grad_(), ones({2, 1}).requires_grad_()};
  const Tensor vector = tensor({1.0, 2.0, 3.0});
  nn::utils::vector_to_parameters(vector, parameters);
  vector.mul_(2);
  EXPECT_THAT(values_of(parameters[1]), near({4, 6}));
  EXPECT_THAT([&] { nn::utils::vector_to_parameters(ones({2}), parameters); }, fails_with("3 elements"));
}

}  // namespace
}  // namespace weft::test
