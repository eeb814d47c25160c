// Trains a mixture of experts that drops no token; here a token is an image. Run it with --help for the flags.
// The router decides how many rows each expert gets, so those sizes change with every step. One plan serves them all.
#include <algorithm>
#include <iomanip>
#include <sstream>
#include <string>
#include <vector>
#include <weft/weft.hpp>

#include "examples/support/flags.hpp"
#include "examples/support/progress.hpp"
#include "examples/support/report.hpp"

namespace {

namespace nn = weft::nn;
using weft::Tensor;
using weft::data::datasets::MNIST;

constexpr int64_t kWidth = 128;
constexpr int64_t kExperts = 8;
constexpr int64_t kExpertsPerToken = 2;
constexpr double kLearningRate = 2e-3;
constexpr double kImbalanceWeight = 1e-2;
constexpr int64_t kReportsPerEpoch = 5;

struct ExpertImpl : nn::Module {
  ExpertImpl() : nn::Module("Expert") {
    up = register_module("up", nn::Linear(kWidth, kWidth));
    down = register_module("down", nn::Linear(kWidth, kWidth));
  }

  Tensor forward(const Tensor& tokens) { return down(up(tokens).relu()); }

  nn::Linear up{nullptr}, down{nullptr};
};
WEFT_MODULE(Expert);

struct Prediction {
  Tensor logits;     // [batch, 10]
  Tensor loads;      // [experts]: how many tokens each was sent.
  Tensor imbalance;  // 1 if the router favours no expert, and more as it does.
};

struct MixtureImpl : nn::Module {
  MixtureImpl() : nn::Module("Mixture") {
    embed = register_module("embed", nn::Linear(28 * 28, kWidth));
    router = register_module("router", nn::Linear(kWidth, kExperts));
    for (int64_t i = 0; i < kExperts; ++i)
      experts.emplace_back(register_module("expert" + std::to_string(i), Expert()));
    head = register_module("head", nn::Linear(kWidth, 10));
  }

  // From images, [batch, 1, 28, 28].
  Prediction forward(const Tensor& images) {
    const Tensor tokens = embed(images.flatten(1)).relu();
    const Tensor scores = router(tokens).softmax(1);
    const auto [weights, chosen] = scores.topk(kExpertsPerToken, 1);

    // Sorting the choices brings each expert's tokens together. Their counts are the split sizes, and stay a tensor.
    const Tensor order = chosen.flatten().argsort();
    const Tensor senders = order.div(kExpertsPerToken, "floor");
    const Tensor loads = weft::bincount(chosen.flatten(), {}, kExperts);
    std::vector<Tensor> groups = tokens.index_select(0, senders).split_with_sizes(loads, 0);
    for (int64_t i = 0; i < kExperts; ++i) groups[i] = experts[i](groups[i]);

    const Tensor answers = weft::cat(groups) * weights.flatten().index_select(0, order).unsqueeze(1);
    return {.logits = head(tokens.index_add(0, senders, answers)),
            .loads = loads,
            .imbalance = (scores.mean(0) * loads).sum() * kExperts / order.size(0)};
  }

  nn::Linear embed{nullptr}, router{nullptr}, head{nullptr};
  std::vector<Expert> experts;
};
WEFT_MODULE(Mixture);

std::string describe_step(int64_t step, const Tensor& loads) {
  std::ostringstream line;
  line << "  step " << std::setw(4) << step << "  expert loads [";
  const Tensor on_host = loads.cpu();
  const auto counts = on_host.accessor<int64_t, 1>();
  for (int64_t i = 0; i < kExperts; ++i) line << ' ' << std::setw(3) << counts[i];
  const weft::Stats built = weft::stats();
  line << "]  plans " << built.plans_built << ", loops " << built.kernels_compiled;
  return line.str();
}

void train(const examples::Flags& flags) {
  weft::manual_seed(flags.seed);
  const MNIST train_set(flags.data, MNIST::Mode::kTrain);
  const MNIST test_set(flags.data, MNIST::Mode::kTest);
  const int64_t samples = train_set.images().size(0);

  Mixture model;
  nn::CrossEntropyLoss loss_function;
  weft::optim::Adam optimizer(model->parameters(), kLearningRate);
  examples::print_setup(*model, train_set, test_set);

  Tensor loads;
  const auto train_step = [&](const Tensor& indices) {
    const Prediction prediction = model(train_set.images().index_select(0, indices));
    const Tensor loss = loss_function(prediction.logits, train_set.targets().index_select(0, indices));
    loads = prediction.loads;
    optimizer.zero_grad();
    (loss + kImbalanceWeight * prediction.imbalance).backward();
    optimizer.step();  // Up to here, ops were only recorded, and no load was known. One cached plan now runs them all.
    return loss.item<float>();
  };
  const auto classify = [&](const Tensor& images) { return model(images).logits; };

  const int64_t steps_per_report = std::max<int64_t>(1, samples / flags.batch_size / kReportsPerEpoch);
  int64_t step = 0;
  for (int64_t epoch = 0; epoch < flags.epochs; ++epoch) {
    // The learning rate falls linearly. It is an argument of the plan, so changing it compiles nothing.
    const double remaining = 1 - static_cast<double>(epoch) / static_cast<double>(flags.epochs);
    optimizer.param_groups()[0].options().set_lr(kLearningRate * remaining);

    examples::Progress progress(epoch + 1, flags.epochs, samples);
    for (const Tensor& indices : weft::randperm(samples).split(flags.batch_size)) {
      progress.advance(indices.size(0), train_step(indices));
      if (++step % steps_per_report == 0) progress.note(describe_step(step, loads));
    }
    progress.finish(examples::accuracy(classify, test_set));
  }
  examples::print_summary(train_step, {model, optimizer}, samples, flags);
  examples::save_graph(flags, *model, classify, train_set);
}

}  // namespace

int main(int argc, char** argv) { return examples::run(argc, argv, train); }
