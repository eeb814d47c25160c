// Counts what the steps of published models ask of a GPU, at their real sizes. It runs on a mock driver that does no
// arithmetic, so it is a program of its own.
#include <gmock/gmock.h>

#include <regex>

#include "tests/support/fusion.hpp"
#include "tests/support/reports.hpp"
#include "weft/weft.hpp"

namespace weft {
namespace {

using Tensors = std::vector<Tensor>;
using testing::HasSubstr;
using testing::Not;

constexpr int64_t kGigabyte = 1'000'000'000;

// A model takes its parameters in turn. Its first pass makes them.
class WholeStep : public testing::Test {
 protected:
  Tensor parameter(IntArrayRef shape) {
    if (next_ == parameters_.size()) parameters_.push_back(randn(shape).requires_grad_());
    return parameters_[next_++];
  }

  Tensor affine(const Tensor& x, int64_t outputs) {
    const Tensor weight = parameter({outputs, x.size(-1)});
    return linear(x, weight, parameter({outputs}));
  }

  Tensor normalized(const Tensor& x) {
    const Tensor gain = parameter({x.size(-1)});
    return layer_norm(x, {x.size(-1)}, gain, parameter({x.size(-1)}));
  }

  Tensor convolved(const Tensor& x, int64_t outputs, int64_t side, int64_t stride = 1) {
    const Tensor y = conv2d(x, parameter({outputs, x.size(1), side, side}), {}, stride, side / 2);
    const Tensor gain = parameter({outputs});
    return batch_norm(y, gain, parameter({outputs}), {}, {}, true, 0.1, 1e-5, true);
  }

  Tensor gpt2_loss(const Tensor& text) {
    const Tensor words = parameter({50257, 768});
    Tensor x = embedding(words, text) + parameter({1024, 768}).narrow(0, 0, text.size(1));
    for (int block = 0; block < 12; ++block) {
      Tensors heads = affine(normalized(x), 3 * 768).chunk(3, 2);
      for (Tensor& each : heads) each = each.unflatten(2, {12, 64}).transpose(1, 2);
      x = x + affine(scaled_dot_product_attention(heads[0], heads[1], heads[2], {}, 0, true).transpose(1, 2).flatten(2),
                     768);
      x = x + affine(gelu(affine(normalized(x), 4 * 768), "tanh"), 768);
    }
    return cross_entropy_loss(linear(normalized(x), words).flatten(0, 1), text.flatten());
  }

  Tensor loss_under_autocast(const std::function<Tensor()>& model) {
    next_ = 0;
    const AutocastGuard autocast(kCUDA, kBFloat16);
    return model();
  }

  // The plan of the loss and its gradients, as text.
  std::string plan_of(const std::function<Tensor()>& model) {
    const Tensor loss = loss_under_autocast(model);
    eval(parameters_);
    return support::saved_text(graph(support::with_gradients(loss, parameters_)));
  }

  // What the last of `steps` costs. Its peak includes the parameters and the optimizer's state.
  Stats train(int steps, const std::function<Tensor()>& model) {
    loss_under_autocast(model);
    optim::AdamW optimizer(parameters_);
    for (int step = 0; step < steps; ++step) {
      optimizer.zero_grad();
      reset_stats();
      loss_under_autocast(model).backward();
      optimizer.step();
    }
    Stats last = stats();
    for (const Tensor& each : parameters_) last.peak_bytes += 3 * static_cast<int64_t>(each.nbytes());
    return last;
  }

 private:
  DefaultDeviceGuard device_{kCUDA};
  Tensors parameters_;
  size_t next_ = 0;
};

Tensor in_memory(const Tensor& tensor) {
  eval({tensor});
  return tensor;
}

TEST_F(WholeStep, Gpt2IsOneGraphOfShortMatmulsAndFusedAttention) {
  const Tensor text = in_memory(randint(50257, {8, 1024}));
  const auto model = [&] { return gpt2_loss(text); };
  const Stats step = train(10, model);
  EXPECT_LE(step.kernels_launched, 500);
  EXPECT_EQ(step.evaluations, 1);
  EXPECT_EQ(step.graphs_replayed, 1);
  EXPECT_EQ(step.syncs, 0);
  EXPECT_LE(step.peak_bytes, 8 * kGigabyte);

  const std::string plan = plan_of(model);
  const std::string simplified = plan.substr(plan.find("== simplified =="));
  const std::regex matmul(R"(: (\w+)\[[^\]]*\] = matmul)");
  std::vector<std::string> dtypes;
  for (std::sregex_iterator each(simplified.begin(), simplified.end(), matmul); each != std::sregex_iterator(); ++each)
    dtypes.push_back((*each)[1]);
  EXPECT_EQ(dtypes.size(), 3 * ((4 * 12) + 1));
  EXPECT_THAT(dtypes, testing::Each("bfloat16"));
  EXPECT_THAT(simplified, Not(HasSubstr("1024, 1024]")));
}

TEST_F(WholeStep, Gpt2NeedsNoNewPlanOrMemoryForANewLength) {
  const auto lengths = std::to_array<int64_t>({1024, 600, 911, 733, 520, 1001, 640, 850, 777, 555, 990, 701});
  size_t turn = 0;
  const Stats step = train(lengths.size(), [&] {
    return gpt2_loss(in_memory(randint(50257, {8, lengths.at(std::max<size_t>(turn++, 1) - 1)})));
  });
  EXPECT_EQ(step.plans_built, 0);
  // Giving memory back to the driver would wait for the device.
  EXPECT_EQ(step.syncs, 0);
}

TEST_F(WholeStep, ResNet50StoresNoIm2colMatrix) {
  const Tensor images = in_memory(randn({128, 3, 224, 224}));
  const Tensor labels = in_memory(randint(1000, {128}));
  const auto model = [&] {
    Tensor x = max_pool2d(convolved(images, 64, 7, 2).relu(), 3, 2, 1);
    for (int64_t width = 64; const int blocks : {3, 4, 6, 3}) {
      for (int block = 0; block < blocks; ++block) {
        const int64_t stride = block == 0 && width > 64 ? 2 : 1;
        const Tensor branch =
            convolved(convolved(convolved(x, width, 1).relu(), width, 3, stride).relu(), 4 * width, 1);
        x = (branch + (block == 0 ? convolved(x, 4 * width, 1, stride) : x)).relu();
      }
      width *= 2;
    }
    return cross_entropy_loss(affine(x.mean({2, 3}), 1000), labels);
  };
  const Stats step = train(10, model);
  EXPECT_EQ(step.graphs_replayed, 1);
  EXPECT_LE(step.peak_bytes, 7 * kGigabyte);
  const std::string plan = plan_of(model);
  EXPECT_THAT(plan, HasSubstr("cudnn_filter_gradient"));
  EXPECT_THAT(plan, Not(HasSubstr("= unfold(")));
}

TEST_F(WholeStep, AMixtureOfExpertsNeverWaitsForTheDevice) {
  const Tensor tokens = in_memory(randn({8192, 1024}));
  const auto model = [&] {
    const Tensor scores = affine(tokens, 8).softmax(1);
    const Tensor choice = scores.argmax(1);
    const Tensor order = choice.argsort(true, 0, false);
    Tensors pieces = tokens.index_select(0, order).split_with_sizes(bincount(choice, {}, 8));
    for (Tensor& piece : pieces) piece = affine(gelu(affine(piece, 4096)), 1024);
    return (cat(pieces) * scores.amax(1, true).index_select(0, order)).square().mean();
  };
  const Stats step = train(10, model);
  EXPECT_EQ(step.syncs, 0);
  EXPECT_EQ(step.graphs_replayed, 1);
  EXPECT_THAT(plan_of(model), Not(HasSubstr("multiply<float")));
}

}  // namespace
}  // namespace weft
