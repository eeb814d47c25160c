// Trains a multilayer perceptron to tell ten kinds of clothing apart. Run it with --help for the flags.
#include <weft/weft.hpp>

#include "examples/support/flags.hpp"
#include "examples/support/progress.hpp"
#include "examples/support/report.hpp"

namespace {

namespace nn = weft::nn;
using weft::Tensor;
using weft::data::datasets::MNIST;

constexpr double kLearningRate = 2e-3;

struct MlpImpl : nn::Module {
  MlpImpl() : nn::Module("Mlp") {
    first = register_module("first", nn::Linear(28 * 28, 256));
    second = register_module("second", nn::Linear(256, 128));
    head = register_module("head", nn::Linear(128, 10));
  }

  // From images, [batch, 1, 28, 28], to logits, [batch, 10].
  Tensor forward(const Tensor& images) {
    Tensor x = images.flatten(1);
    x = first(x).relu();
    x = second(x).relu();
    return head(x);
  }

  nn::Linear first{nullptr}, second{nullptr}, head{nullptr};
};
WEFT_MODULE(Mlp);

void train(const examples::Flags& flags) {
  weft::manual_seed(flags.seed);
  const MNIST train_set(flags.data, MNIST::Mode::kTrain);
  const MNIST test_set(flags.data, MNIST::Mode::kTest);
  const int64_t samples = train_set.images().size(0);

  Mlp model;
  nn::CrossEntropyLoss loss_function;
  weft::optim::Adam optimizer(model->parameters(), kLearningRate);
  examples::print_setup(*model, train_set, test_set);

  const auto train_step = [&](const Tensor& indices) {
    const Tensor images = train_set.images().index_select(0, indices);
    const Tensor labels = train_set.targets().index_select(0, indices);
    optimizer.zero_grad();
    const Tensor loss = loss_function(model(images), labels);
    loss.backward();
    optimizer.step();  // Up to here, ops were only recorded. One cached plan now runs them all.
    return loss.item<float>();
  };

  for (int64_t epoch = 0; epoch < flags.epochs; ++epoch) {
    // The learning rate falls linearly. It is an argument of the plan, so changing it compiles nothing.
    const double remaining = 1 - static_cast<double>(epoch) / static_cast<double>(flags.epochs);
    optimizer.param_groups()[0].options().set_lr(kLearningRate * remaining);

    examples::Progress progress(epoch + 1, flags.epochs, samples);
    for (const Tensor& indices : weft::randperm(samples).split(flags.batch_size)) {
      progress.advance(indices.size(0), train_step(indices));
    }
    progress.finish(examples::accuracy(model, test_set));
  }
  examples::print_summary(train_step, {model, optimizer}, samples, flags);
  examples::save_graph(flags, *model, model, train_set);
}

}  // namespace

int main(int argc, char** argv) { return examples::run(argc, argv, train); }
