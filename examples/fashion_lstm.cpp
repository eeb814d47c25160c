// Trains an LSTM that reads each image of clothing row by row. Run it with --help for the flags.
// The cell is written by hand, with unbind, cat, chunk and stack; weft fuses through all four.
#include <vector>
#include <weft/weft.hpp>

#include "examples/support/flags.hpp"
#include "examples/support/progress.hpp"
#include "examples/support/report.hpp"

namespace {

namespace nn = weft::nn;
using weft::Tensor;
using weft::data::datasets::MNIST;

constexpr int64_t kHidden = 64;
constexpr double kLearningRate = 1e-2;

struct LstmImpl : nn::Module {
  LstmImpl() : nn::Module("Lstm") {
    gates = register_module("gates", nn::Linear(28 + kHidden, 4 * kHidden));
    head = register_module("head", nn::Linear(kHidden, 10));
  }

  // From images, [batch, 1, 28, 28], to logits, [batch, 10].
  Tensor forward(const Tensor& images) {
    Tensor h = weft::zeros({images.size(0), kHidden});
    Tensor c = weft::zeros({images.size(0), kHidden});
    std::vector<Tensor> outputs;
    for (const Tensor& row : images.squeeze(1).unbind(1)) {
      // One product gives all four gates: input, forget, candidate and output.
      const std::vector<Tensor> gate = gates(weft::cat({row, h}, 1)).chunk(4, 1);
      c = gate[1].sigmoid() * c + gate[0].sigmoid() * gate[2].tanh();
      h = gate[3].sigmoid() * c.tanh();
      outputs.push_back(h);
    }
    return head(weft::stack(outputs).mean(0));
  }

  nn::Linear gates{nullptr}, head{nullptr};
};
WEFT_MODULE(Lstm);

void train(const examples::Flags& flags) {
  weft::manual_seed(flags.seed);
  const MNIST train_set(flags.data, MNIST::Mode::kTrain);
  const MNIST test_set(flags.data, MNIST::Mode::kTest);
  const int64_t samples = train_set.images().size(0);

  Lstm model;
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
