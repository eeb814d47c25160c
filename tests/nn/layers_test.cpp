// Convolution, pooling, normalization, embedding, resizing, activations and losses, as modules.
#include "tests/nn/values.hpp"

namespace weft::test {
namespace {

using testing::ElementsAre;

TEST(ConvLayer, HasPyTorchsParametersAndBounds) {
  const nn::Conv2d conv(nn::Conv2dOptions(6, 40, {3, 2}).groups(2));
  EXPECT_THAT(conv->named_parameters().keys(), ElementsAre("weight", "bias"));
  EXPECT_THAT(conv->weight.sizes(), ElementsAre(40, 3, 3, 2));
  EXPECT_NEAR(conv->weight.abs().max().item<double>(), 0.99 / std::sqrt(18), 0.01 / std::sqrt(18));
  const nn::ConvTranspose1d transposed(nn::ConvTranspose1dOptions(6, 4, 3).bias(false));
  EXPECT_THAT(transposed->weight.sizes(), ElementsAre(6, 4, 3));
  EXPECT_EQ(transposed->parameters().size(), 1);
  EXPECT_THAT([] { nn::Conv2d(nn::Conv2dOptions(3, 4, 1).groups(2)); }, fails_with("multiples of groups"));
}

TEST(ConvLayer, PadsInEachMode) {
  const auto shifted = [](nn::Conv1dOptions::padding_mode_t mode) {
    nn::Conv1d conv(nn::Conv1dOptions(1, 1, 3).padding(kSame).padding_mode(mode).bias(false));
    conv->weight.set_data(doubles({1, 0, 0}, {1, 1, 3}));
    return values_of(conv(doubles({1, 2, 3}, {1, 1, 3})));
  };
  EXPECT_THAT(shifted(kZeros), near({0, 1, 2}));
  EXPECT_THAT(shifted(kReflect), near({2, 1, 2}));
  EXPECT_THAT(shifted(kReplicate), near({1, 1, 2}));
  EXPECT_THAT(shifted(kCircular), near({3, 1, 2}));
}

TEST(ConvLayer, ATransposeTakesItsOutputSize) {
  nn::ConvTranspose2d up(nn::ConvTranspose2dOptions(1, 2, 3).stride(2).padding(1));
  const Tensor x = ones({1, 1, 4, 4});
  EXPECT_THAT(up(x).sizes(), ElementsAre(1, 2, 7, 7));
  EXPECT_THAT(up(x, std::vector<int64_t>{8, 7}).sizes(), ElementsAre(1, 2, 8, 7));
  EXPECT_THAT([&] { up(x, std::vector<int64_t>{9, 7}); }, fails_with("9 is not from 7 to 8"));
}

TEST(PoolLayers, PassOnTheirOptions) {
  const Tensor x = arange(12, kFloat64).view({1, 3, 4});
  EXPECT_THAT(values_of(nn::MaxPool2d(2)(x)), near({5, 7}));
  EXPECT_THAT(values_of(nn::MaxPool2d(nn::MaxPool2dOptions({2, 3}).ceil_mode(true))(x)), near({6, 7, 10, 11}));
  EXPECT_THAT(values_of(nn::AvgPool2d(nn::AvgPool2dOptions(3).stride(1))(x)), near({5, 6}));
  EXPECT_THAT(values_of(nn::AdaptiveAvgPool2d(1)(x)), near({5.5}));
  EXPECT_THAT(values_of(nn::AdaptiveAvgPool2d(nn::AdaptiveAvgPool2dOptions({nullopt, 1}))(x)), near({1.5, 5.5, 9.5}));
}

TEST(BatchNormLayer, TracksStatisticsOnlyInTraining) {
  nn::BatchNorm1d norm(nn::BatchNormOptions(1).momentum(nullopt).eps(0));
  norm->to(kFloat64);
  EXPECT_THAT(norm->named_buffers().keys(), ElementsAre("running_mean", "running_var", "num_batches_tracked"));
  EXPECT_THAT(values_of(norm(doubles({1, 3}, {2, 1}))), near({-1, 1}));
  norm(doubles({2, 6}, {2, 1}));
  norm->eval();
  EXPECT_THAT(values_of(norm(doubles({3, 8}, {2, 1}))), near({0, std::sqrt(5)}));
  EXPECT_EQ(norm->num_batches_tracked.item<int64_t>(), 2);
  norm->train();
  EXPECT_THAT([&] { norm(doubles({1}, {1, 1})); }, fails_with("more than one value"));
  EXPECT_THAT([&] { nn::BatchNorm2d(1)(ones({2, 1})); }, fails_with("BatchNorm2d", "[N, C, H, W]"));
  EXPECT_EQ(norm->num_batches_tracked.item<int64_t>(), 2);
}

TEST(NormLayers, StartAsPlainStandardisation) {
  const Tensor x = tensor({{1.0, 3.0, 8.0, 0.0}});
  EXPECT_THAT(values_of(nn::GroupNorm(2, 4)(x)), near({-1, 1, 1, -1}, 1e-4));
  EXPECT_THAT(values_of(nn::LayerNorm(nn::LayerNormOptions({2}))(x.view({2, 2}))), near({-1, 1, 1, -1}, 1e-4));
  EXPECT_TRUE(nn::LayerNorm(nn::LayerNormOptions({2}).elementwise_affine(false))->parameters().empty());
  EXPECT_THAT(values_of(nn::functional::normalize(doubles({3, 4, 0, 0}, {2, 2}))), near({0.6, 0.8, 0, 0}));
}

TEST(EmbeddingLayer, KeepsItsPaddingRowAndLimitsNorms) {
  nn::Embedding table(nn::EmbeddingOptions(3, 2).padding_idx(-1));
  table(tensor({2, 0, 0})).sum().backward();
  EXPECT_THAT(values_of(table->weight[2]), near({0, 0}));
  EXPECT_THAT(values_of(table->weight.grad()), near({2, 2, 0, 0, 0, 0}));

  auto given =
      nn::Embedding::from_pretrained(doubles({3, 4, 6, 8}, {2, 2}), nn::EmbeddingFromPretrainedOptions().max_norm(1));
  EXPECT_THAT(values_of(given(tensor({0}))), near({0.6, 0.8}, 1e-6));
  EXPECT_THAT(values_of(given->weight), near({0.6, 0.8, 6, 8}, 1e-6));
  EXPECT_FALSE(given->weight.requires_grad());
}

TEST(DropoutLayers, DropOnlyInTraining) {
  nn::Dropout2d dropout(0.75);
  const Tensor x = ones({8, 50, 2, 2});
  const Tensor dropped = dropout(x);
  EXPECT_NEAR((dropped == 0).to(kFloat32).mean().item<double>(), 0.75, 0.1);
  EXPECT_TRUE(dropped.amax({2, 3}).equal(dropped.amin({2, 3})));
  dropout->eval();
  EXPECT_TRUE(dropout(x).equal(x));
  EXPECT_THAT([] { nn::Dropout(2); }, fails_with("from 0 to 1"));
}

TEST(Resizing, PadsAndCuts) {
  const Tensor x = doubles({1, 2, 3, 4}, {1, 4});
  const auto padded = [&](nn::functional::PadFuncOptions::mode_t mode) {
    return values_of(nn::functional::pad(x, nn::functional::PadFuncOptions({2, -1}).mode(mode)));
  };
  EXPECT_THAT(padded(kConstant), near({0, 0, 1, 2, 3}));
  EXPECT_THAT(padded(kReflect), near({3, 2, 1, 2, 3}));
  EXPECT_THAT(padded(kReplicate), near({1, 1, 1, 2, 3}));
  EXPECT_THAT(padded(kCircular), near({2, 3, 1, 2, 3}));
  EXPECT_THAT(values_of(pad(x, {2, -1}, "reflect")), near({3, 2, 1, 2, 3}));
  EXPECT_THAT(values_of(pad(x, {1, 0}, "constant", 9)), near({9, 1, 2, 3, 4}));
  EXPECT_THROW(pad(x, {1, 0}, "mirror"), Error);
}

TEST(Resizing, Interpolates) {
  const Tensor x = doubles({0, 4, 12}, {1, 1, 3});
  const auto to = [](int64_t size) { return nn::functional::InterpolateFuncOptions().size(std::vector{size}); };
  const auto resized = [&](const auto& options) { return values_of(nn::functional::interpolate(x, options)); };
  EXPECT_THAT(resized(to(6)), near({0, 0, 4, 4, 12, 12}));
  EXPECT_THAT(resized(to(4)), near({0, 0, 4, 12}));
  EXPECT_THAT(resized(to(4).mode(kNearestExact)), near({0, 4, 4, 12}));
  EXPECT_THAT(resized(to(6).mode(kLinear)), near({0, 1, 3, 6, 10, 12}));
  EXPECT_THAT(resized(to(5).mode(kLinear).align_corners(true)), near({0, 2, 4, 8, 12}));
  EXPECT_THAT(resized(to(2).mode(kArea)), near({2, 8}));
  const auto cubic = nn::UpsampleOptions().size(std::vector<int64_t>{1, 5}).mode(kBicubic).align_corners(true);
  EXPECT_THAT(values_of(nn::Upsample(cubic)(x.unsqueeze(0))), near({0, 1.25, 4, 8.375, 12}));
  EXPECT_THAT([&] { resized(to(4).mode(kBilinear)); }, fails_with("not for an input of 3 dims"));
  EXPECT_THAT([&] { resized(to(4).mode(kLinear).antialias(true)); }, fails_with("antialias"));
}

TEST(ActivationLayers, PassOnTheirOptions) {
  const Tensor x = doubles({-2, 7});
  EXPECT_THAT(values_of(nn::LeakyReLU(nn::LeakyReLUOptions().negative_slope(0.5))(x)), near({-1, 7}));
  EXPECT_THAT(values_of(nn::ReLU6()(x)), near({0, 6}));
  EXPECT_THAT(values_of(nn::Softsign()(x)), near({-2.0 / 3, 7.0 / 8}));
  EXPECT_THAT(values_of(nn::PReLU()(x)), near({-0.5, 7}));
  EXPECT_THAT(values_of(nn::Softmax(0)(x * 0)), near({0.5, 0.5}));
  nn::ReLU(/*inplace=*/true)(x);
  EXPECT_THAT(values_of(x), near({0, 7}));
}

TEST(LossLayers, PassOnTheirOptions) {
  const Tensor x = doubles({-1, -3}, {2, 1});
  EXPECT_THAT(values_of(nn::L1Loss(kSum)(x, x * 0)), near({4}));
  EXPECT_THAT(values_of(nn::SmoothL1Loss(nn::SmoothL1LossOptions(kNone).beta(2))(x, x * 0)), near({0.25, 2}));
  EXPECT_THAT(values_of(nn::KLDivLoss(kBatchMean)(x.t(), ones_like(x).t())), near({4}));
  nn::BCEWithLogitsLoss loss(nn::BCEWithLogitsLossOptions().pos_weight(doubles({3})));
  EXPECT_THAT(loss->named_buffers().keys(), ElementsAre("pos_weight"));
  EXPECT_THAT(values_of(loss(x * 0, ones_like(x))), near({3 * std::log(2)}));
}

TEST(Layers, PrintTheirOptions) {
  EXPECT_EQ(str(nn::Conv2d(nn::Conv2dOptions(1, 2, 3).padding(1).bias(false))),
            "weft::nn::Conv2d(1, 2, kernel_size=[3, 3], stride=[1, 1], padding=[1, 1], bias=false)");
  EXPECT_EQ(str(nn::Sequential(nn::Tanh(), nn::Dropout())),
            "weft::nn::Sequential(\n  (0): weft::nn::Tanh()\n  (1): weft::nn::Dropout(p=0.5, inplace=false)\n)");
}

TEST(Initialisers, HaveTheirDeviations) {
  const Tensor w = empty({60, 40, 5});
  EXPECT_NEAR(nn::init::xavier_uniform_(w, 2).std().item<double>(), 2 * std::sqrt(2.0 / 500), 0.004);
  EXPECT_NEAR(nn::init::xavier_normal_(w).std().item<double>(), std::sqrt(2.0 / 500), 0.002);
  EXPECT_NEAR(nn::init::kaiming_normal_(w, 0, kFanOut, kReLU).std().item<double>(), std::sqrt(2.0 / 300), 0.003);
  const Tensor wide = nn::init::orthogonal_(empty({5, 3, 4}), 2).flatten(1);
  EXPECT_TRUE(wide.mm(wide.t()).allclose(eye(5) * 4, 0, 1e-5));
  const Tensor tall = nn::init::orthogonal_(empty({9, 4}));
  EXPECT_TRUE(tall.t().mm(tall).allclose(eye(4), 0, 1e-5));
}

TEST(Clipping, ScalesOrClampsGradients) {
  const std::vector parameters{doubles({0}).requires_grad_(), doubles({0}).requires_grad_(), doubles({0})};
  (parameters[0] * 3 - parameters[1] * 4).backward();
  const auto gradients = [&] { return values_of(cat({parameters[0].grad(), parameters[1].grad()})); };
  EXPECT_DOUBLE_EQ(nn::utils::clip_grad_norm_(parameters, 10), 5);
  EXPECT_THAT(gradients(), near({3, -4}));
  EXPECT_DOUBLE_EQ(nn::utils::clip_grad_norm_(parameters, 2, INFINITY), 4);
  EXPECT_THAT(gradients(), near({1.5, -2}, 1e-5));
  nn::utils::clip_grad_value_(parameters, 1.75);
  EXPECT_THAT(gradients(), near({1.5, -1.75}, 1e-5));
  parameters[0].grad().fill_(NAN);
  EXPECT_THAT([&] { nn::utils::clip_grad_norm_(parameters, 1, 2, true); }, fails_with("nan"));
}

TEST(Embedding, TrainsTheWeightThatItWasGiven) {
  const Tensor weight = ones({3, 2});
  nn::Embedding(nn::EmbeddingOptions(3, 2)._weight(weight))(tensor({1})).sum().backward();
  EXPECT_THAT(values_of(weight.grad()), near({0, 0, 1, 1, 0, 0}));
}

TEST(Initialisers, DiracPassesChannelsThroughAndSparseThinsEachColumn) {
  const Tensor x = randn({1, 2, 4, 4});
  EXPECT_TRUE(conv2d(x, nn::init::dirac_(empty({2, 2, 3, 3})), {}, 1, 1).equal(x));
  EXPECT_THAT(values_of(nn::init::sparse_(empty({10, 3}), 0.25).count_nonzero(0)), near({7, 7, 7}));
}

TEST(GumbelSoftmax, DrawsOneHotByItsProbabilities) {
  const Tensor logits = tensor({0.2, 0.8}).log().expand({9999, 2}).clone().requires_grad_();
  const Tensor draws = nn::functional::gumbel_softmax(logits, nn::functional::GumbelSoftmaxFuncOptions().hard(true));
  EXPECT_TRUE(draws.sum(1).equal(ones({9999})));
  EXPECT_THAT(values_of(draws.mean(0)), near({0.2, 0.8}, 0.02));
  EXPECT_GT(autograd::grad({draws.select(1, 0).sum()}, {logits})[0].select(1, 0).mean().item<double>(), 0);
}

TEST(InstanceNormLayer, TracksTheMeanOfTheSamplesStatistics) {
  nn::InstanceNorm1d norm(nn::InstanceNormOptions(1).track_running_stats(true).momentum(0.5).eps(0));
  EXPECT_THAT(values_of(norm(tensor({{{0.0, 2.0}}, {{1.0, 5.0}}}))), near({-1, 1, -1, 1}));
  EXPECT_THAT(values_of(cat({norm->running_mean, norm->running_var})), near({1, 3}));
  norm->eval();
  EXPECT_THAT(values_of(norm(tensor({{1.0, 4.0}}))), near({0, std::sqrt(3.0)}, 1e-6));
}

TEST(PoolLayers, UnpoolingUndoesAMaximum) {
  const auto [maxima, indices] = nn::MaxPool1d(2)->forward_with_indices(doubles({1, 4, 3, 2, 9}, {1, 1, 5}));
  nn::MaxUnpool1d unpool(2);
  EXPECT_THAT(values_of(unpool(maxima, indices)), near({0, 4, 3, 0}));
  EXPECT_THAT(values_of(unpool(maxima, indices, std::vector<int64_t>{5})), near({0, 4, 3, 0, 0}));
  EXPECT_THAT(nn::FractionalMaxPool2d(nn::FractionalMaxPool2dOptions(2).output_ratio(0.5))(ones({2, 7, 8})).sizes(),
              ElementsAre(2, 3, 4));
}

TEST(PaddingLayers, PadTheLastDims) {
  const Tensor x = doubles({1, 2, 3}, {1, 3});
  EXPECT_THAT(values_of(nn::ReflectionPad1d(nn::ReflectionPad1dOptions({2, 0}))(x)), near({3, 2, 1, 2, 3}));
  EXPECT_THAT(values_of(nn::ReplicationPad1d(1)(x)), near({1, 1, 2, 3, 3}));
  EXPECT_THAT(values_of(nn::ConstantPad1d(1, 7)(x)), near({7, 1, 2, 3, 7}));
  EXPECT_EQ(str(nn::ZeroPad2d(1)), "weft::nn::ZeroPad2d(padding=[1, 1, 1, 1])");
}

}  // namespace
}  // namespace weft::test
