// Autocast on the CPU. The dtypes that are expected here are those that PyTorch 2.13 gives.
#include <thread>

#include "kernels/memory.hpp"
#include "tests/support/fusion.hpp"
#include "weft/weft.hpp"

namespace weft {
namespace {

using support::are_close;
using support::data;
using support::leaf;

class Autocast : public support::FusionTest {};

TEST_F(Autocast, EachOpHasPytorchsDtype) {
  const Tensor images = data({2, 4, 6, 6});
  const Tensor narrow_images = images.to(kBFloat16);
  const Tensor m = images[0][0];
  const Tensor narrow = m.to(kBFloat16);
  const Tensor labels = arange(6);
  const Tensor sequence = images[0];
  const AutocastGuard guard(kCPU);
  const std::vector<Tensor> lowered{m.mm(m),
                                    matmul(m, narrow),
                                    linear(m, m, m[0]),
                                    addmm(m, m, m),
                                    sequence.bmm(sequence),
                                    einsum("ij,jk", {m, narrow}),
                                    conv2d(images, data({3, 4, 3, 3}), data({3})),
                                    conv2d(images, data({3, 4, 3, 3}), {}, 1, "same"),
                                    conv_transpose1d(sequence, sequence.view({6, 4, 6})),
                                    scaled_dot_product_attention(images, images, images, images),
                                    prelu(m, m[0]),
                                    std::get<0>(nn::MultiheadAttention(6, 2)(sequence, sequence, sequence)),
                                    nn::LayerNorm(std::vector<int64_t>{6})(narrow),
                                    nn::BatchNorm2d(4)(narrow_images),
                                    narrow.softmax(1),
                                    narrow.exp(),
                                    narrow.sum(),
                                    pad(narrow_images, {1, 1, 1, 1}, "circular"),
                                    narrow.prod(kBFloat16)};
  for (size_t i = 0; i < lowered.size(); ++i) EXPECT_EQ(lowered[i].dtype(), kBFloat16) << i;
  const std::vector<Tensor> widened{m.mv(m[0]),
                                    m[0].dot(m[0]),
                                    einsum("ij,ij->ij", {m, m}),
                                    einsum("ij->i", {m}),
                                    m + narrow,
                                    narrow.prod(),
                                    narrow.trace(),
                                    linalg_svdvals(narrow),
                                    fft_irfft(narrow),
                                    mse_loss(narrow, m),
                                    cross_entropy_loss(narrow, labels),
                                    pad(narrow_images, {1, 1, 1, 1}, "reflect"),
                                    narrow.index_copy(0, labels, m),
                                    cat({narrow, m}),
                                    m.clone().addmm_(m, m),
                                    std::get<0>(nn::GRU(6, 6)(sequence)),
                                    std::get<0>(nn::LSTMCell(6, 6)(narrow))};
  for (size_t i = 0; i < widened.size(); ++i) EXPECT_EQ(widened[i].dtype(), kFloat32) << i;
  EXPECT_EQ(m.to(kFloat64).mm(m.to(kFloat64)).dtype(), kFloat64);
  EXPECT_EQ(labels.view({2, 3}).mm(labels.view({3, 2})).dtype(), kInt64);
}

TEST_F(Autocast, GradientsReachFloat32WeightsAsWithCastsByHand) {
  const Tensor x = data({40, 64});
  const Tensor w = leaf({48, 64});
  const auto loss_of = [](const Tensor& outputs) { return mse_loss(outputs.relu().to(kFloat32), ones({40, 48})); };
  const Tensor expected = autograd::grad({loss_of(linear(x.to(kBFloat16), w.to(kBFloat16)))}, {w})[0];
  Tensor loss;
  {
    const AutocastGuard guard(kCPU);
    loss = loss_of(linear(x, w));
  }
  loss.backward();
  EXPECT_TRUE(w.grad().equal(expected));
  EXPECT_EQ(linear(x, w).dtype(), kFloat32);
}

TEST_F(Autocast, SettingsNestAndBelongToTheThread) {
  const Tensor m = data({4, 4});
  const AutocastGuard outer(kCPU, kFloat16);
  {
    const AutocastGuard inner(kCPU, false);
    EXPECT_EQ(m.mm(m).dtype(), kFloat32);
  }
  EXPECT_EQ(m.mm(m).dtype(), kFloat16);
  std::thread([&] { EXPECT_EQ(m.mm(m).dtype(), kFloat32); }).join();
  EXPECT_THROW(AutocastGuard(kCPU, kFloat64), Error);
  EXPECT_EQ(autocast::get_autocast_dtype(kCPU), kFloat16);
}

TEST_F(Autocast, InferenceKeepsAWeightsCastUntilTheWeightChanges) {
  const Tensor x = data({1, 2048});
  const Tensor w = leaf({2048, 2048});
  const NoGradGuard no_grad;
  const AutocastGuard guard(kCPU);
  for (int token = 0; token < 3; ++token) eval({linear(x, w)});
  EXPECT_LT(support::cost_of([&] { eval({linear(x, w)}); }).peak_bytes, support::bytes(w) / 8);
  const Tensor before = linear(x, w);
  w.neg_();
  EXPECT_TRUE(linear(x, w).equal(-before));
  w.data_ptr<float>();
  eval({linear(x, w)});
  std::fill_n(w.data_ptr<float>(), w.numel(), 0.0F);
  EXPECT_FALSE(linear(x, w).any().item<bool>());
}

TEST_F(Autocast, KeepsNoCastOfABatchHoweverOftenItIsUsed) {
  const Tensor w = support::in_memory(data({8, 256}).to(kBFloat16));
  const Tensor x = data({4096, 256});
  const AutocastGuard guard(kCPU);
  const int64_t before = kernels::bytes_in_use();
  for (int epoch = 0; epoch < 4; ++epoch) eval({linear(x, w)});
  EXPECT_LT(kernels::bytes_in_use() - before, support::bytes(x) / 8);
}

TEST_F(Autocast, MediumPrecisionRoundsOnlyLaterMatmulsAndOnlyWhereThatIsFaster) {
  const Tensor m = data({64, 64});
  const Tensor exact = m.mm(m);
  const Tensor rounded = m.to(kBFloat16).to(kFloat32).mm(m.to(kBFloat16).to(kFloat32));
  eval({exact, rounded});
  for (const bool has_dot : {false, true}) {
    jit::Options options = runtime::current_options();
    options.has_bfloat16_dot = has_dot;
    const support::OptionsGuard guard(options);
    const Tensor earlier = m.mm(m);
    set_float32_matmul_precision("medium");
    EXPECT_EQ(get_float32_matmul_precision(), "medium");
    EXPECT_TRUE(are_close(m.mm(m), has_dot ? rounded : exact));
    EXPECT_TRUE(are_close(earlier, exact));
    set_float32_matmul_precision("highest");
    EXPECT_TRUE(are_close(m.mm(m), exact));
  }
  EXPECT_THROW(set_float32_matmul_precision("low"), Error);
}

}  // namespace
}  // namespace weft
