// Trains a convolutional network with dense blocks on Fashion-MNIST. Run it with --help for the flags.
//
// Each layer of a block reads the cat of all that came before it. weft never makes those cats: each piece is normalised
// where it lies, and written straight into the next convolution's padded input.
#include <weft/weft.hpp>

#include "examples/support/flags.hpp"
#include "examples/support/progress.hpp"
#include "examples/support/report.hpp"

namespace {

namespace data = weft::data;
namespace nn = weft::nn;
using data::datasets::MNIST;
using weft::Tensor;

constexpr double kLearningRate = 3e-3;
constexpr int64_t kStemChannels = 32;
constexpr int64_t kGrowth = 16;
constexpr int64_t kLayersInBlock = 3;
constexpr int64_t kBlockChannels = kStemChannels + (kLayersInBlock * kGrowth);

nn::Conv2d convolution(int64_t inputs, int64_t outputs, int64_t kernel_size) {
  return nn::Conv2d(nn::Conv2dOptions(inputs, outputs, kernel_size).padding(weft::kSame).bias(false));
}

nn::Sequential layer(int64_t inputs, int64_t outputs, int64_t kernel_size) {
  return nn::Sequential(nn::BatchNorm2d(inputs), nn::ReLU(), convolution(inputs, outputs, kernel_size));
}

struct DenseBlockImpl : nn::Module {
  DenseBlockImpl() : nn::Module("DenseBlock") {
    for (int64_t i = 0; i < kLayersInBlock; ++i)
      layers.emplace_back(register_module(std::to_string(i), layer(kStemChannels + (i * kGrowth), kGrowth, 3)));
  }

  Tensor forward(const Tensor& input) {
    std::vector<Tensor> maps{input};
    for (nn::Sequential& each : layers) maps.push_back(each(weft::cat(maps, 1)));
    return weft::cat(maps, 1);
  }

  std::vector<nn::Sequential> layers;
};
WEFT_MODULE(DenseBlock);

// From images, [batch, 1, 28, 28], to logits, [batch, 10].
nn::Sequential make_model() {
  return {{"stem", convolution(1, kStemChannels, 5)},          {"to_14", nn::MaxPool2d(2)}, {"first", DenseBlock()},
          {"narrow", layer(kBlockChannels, kStemChannels, 1)}, {"to_7", nn::AvgPool2d(2)},  {"second", DenseBlock()},
          {"norm", nn::BatchNorm2d(kBlockChannels)},           {"relu", nn::ReLU()},        {"flatten", nn::Flatten()},
          {"head", nn::Linear(kBlockChannels * 7 * 7, 10)}};
}

void train(const examples::Flags& flags) {
  weft::manual_seed(flags.seed);
  const MNIST train_set(flags.data, MNIST::Mode::kTrain);
  const MNIST test_set(flags.data, MNIST::Mode::kTest);
  const int64_t samples = train_set.images().size(0);

  nn::Sequential model = make_model();
  weft::optim::AdamW optimizer(model->parameters(), kLearningRate);
  examples::print_setup(*model, train_set, test_set);
  const auto loader = data::make_data_loader(MNIST(train_set).map(data::transforms::Stack<>()), flags.batch_size);

  const auto train_step = [&](const Tensor& images, const Tensor& labels) {
    optimizer.zero_grad();
    const Tensor loss = nn::functional::cross_entropy(model(images), labels);
    loss.backward();
    optimizer.step();
    return loss.item<float>();
  };

  int64_t seen = 0;
  for (int64_t epoch = 0; epoch < flags.epochs; ++epoch) {
    examples::Progress progress(epoch + 1, flags.epochs, samples);
    for (const data::Example<>& batch : *loader) {
      const double remaining = 1 - (static_cast<double>(seen) / static_cast<double>(flags.epochs * samples));
      optimizer.param_groups()[0].options().set_lr(kLearningRate * remaining);
      progress.advance(batch.data.size(0), train_step(batch.data, batch.target));
      seen += batch.data.size(0);
    }
    model->eval();
    progress.finish(examples::accuracy(model, test_set));
    model->train();
  }

  const auto step_at = [&](const Tensor& indices) {
    return train_step(train_set.images().index_select(0, indices), train_set.targets().index_select(0, indices));
  };
  examples::print_summary(step_at, {model, optimizer}, samples, flags);
  examples::save_graph(flags, *model, model, train_set);
}

}  // namespace

int main(int argc, char** argv) { return examples::run(argc, argv, train); }
