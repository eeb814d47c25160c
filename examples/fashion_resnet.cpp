// Fine-tunes a ResNet that was trained on ImageNet, such as timm/resnet18.a1_in1k, on Fashion-MNIST.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>
#include <weft/weft.hpp>

#include "examples/support/command_line.hpp"
#include "examples/support/progress.hpp"
#include "examples/support/report.hpp"

namespace {

namespace nn = weft::nn;
using weft::Tensor;
using Weights = weft::OrderedDict<std::string, Tensor>;

constexpr int64_t kClasses = 10;
constexpr double kWarmUpShare = 0.1;

struct Flags : examples::Flags {
  std::string model;
  std::string output;
  int64_t steps = 400;
  int64_t side = 64;
  double learning_rate = 2e-3;
};

nn::Conv2d convolution(int64_t inputs, int64_t outputs, int64_t kernel, int64_t stride) {
  return nn::Conv2d(nn::Conv2dOptions(inputs, outputs, kernel).stride(stride).padding(kernel / 2).bias(false));
}

struct BasicBlockImpl : nn::Module {
  BasicBlockImpl(int64_t inputs, int64_t outputs, int64_t stride)
      : conv1(register_module("conv1", convolution(inputs, outputs, 3, stride))),
        bn1(register_module("bn1", nn::BatchNorm2d(outputs))),
        conv2(register_module("conv2", convolution(outputs, outputs, 3, 1))),
        bn2(register_module("bn2", nn::BatchNorm2d(outputs))) {
    if (stride > 1 || inputs != outputs)
      downsample = register_module("downsample",
                                   nn::Sequential(convolution(inputs, outputs, 1, stride), nn::BatchNorm2d(outputs)));
  }

  Tensor forward(const Tensor& x) {
    return (bn2(conv2(bn1(conv1(x)).relu())) + (downsample ? downsample(x) : x)).relu();
  }

  nn::Conv2d conv1;
  nn::BatchNorm2d bn1;
  nn::Conv2d conv2;
  nn::BatchNorm2d bn2;
  nn::Sequential downsample{nullptr};
};
WEFT_MODULE(BasicBlock);

// It has timm's and torchvision's names, and the widths and the depth of `weights`.
nn::Sequential make_resnet(const Weights& weights) {
  WEFT_CHECK(weights.contains("conv1.weight") && weights.contains("layer1.0.conv2.weight") &&
                 !weights.contains("layer1.0.conv3.weight"),
             "the model is not a ResNet of basic blocks, as ResNet-18 and ResNet-34 are");
  int64_t width = weights["conv1.weight"].size(0);
  nn::Sequential model{{"conv1", convolution(3, width, 7, 2)},
                       {"bn1", nn::BatchNorm2d(width)},
                       {"act1", nn::ReLU()},
                       {"maxpool", nn::MaxPool2d(nn::MaxPool2dOptions(3).stride(2).padding(1))}};
  for (int stage = 1; weights.contains(weft::str("layer", stage, ".0.conv1.weight")); ++stage) {
    nn::Sequential blocks;
    while (const Tensor* const filters =
               weights.find(weft::str("layer", stage, '.', blocks->size(), ".conv1.weight"))) {
      blocks->push_back(BasicBlock(width, filters->size(0), stage > 1 && blocks->is_empty() ? 2 : 1));
      width = filters->size(0);
    }
    model->push_back(weft::str("layer", stage), blocks);
  }
  model->push_back("global_pool", nn::AdaptiveAvgPool2d(1));
  model->push_back("flatten", nn::Flatten());
  return model;
}

nn::Sequential load_with_new_head(const std::string& path) {
  Weights weights;
  weft::load(weights, path);
  nn::Sequential model = make_resnet(weights);
  const std::vector<std::string> missing = weft::load_matching(model, path).missing;
  WEFT_CHECK(missing.empty(), path, ": has no '", missing.front(), '\'');
  const int64_t features = model->parameters().back().size(0);
  model->push_back("fc", nn::Linear(features, kClasses));
  return model;
}

// From gray images in [0, 1] to larger ones with three channels, normalized as ImageNet's were.
Tensor as_photographs(const Tensor& images, int64_t side) {
  const Tensor larger = weft::upsample_bilinear2d(images, {side, side}, /*align_corners=*/false);
  return (larger - weft::tensor({0.485, 0.456, 0.406}).view({3, 1, 1})) /
         weft::tensor({0.229, 0.224, 0.225}).view({3, 1, 1});
}

void train(const Flags& flags) {
  WEFT_CHECK(!flags.model.empty(), "--model must name the weights' file or folder");
  const weft::DefaultDeviceGuard device(flags.device);
  weft::manual_seed(flags.seed);
  const examples::Dataset train_set(flags.data, examples::Dataset::Mode::kTrain);
  const examples::Dataset test_set(flags.data, examples::Dataset::Mode::kTest);
  WEFT_CHECK(train_set.size() > 0U && test_set.size() > 0U, flags.data, ": a set holds no images");
  nn::Sequential model = load_with_new_head(flags.model);
  const auto classify = [&](const Tensor& images) { return model(as_photographs(images, flags.side)); };
  weft::optim::AdamW optimizer(model->parameters());

  examples::Progress progress("training", flags.steps * flags.batch_size);
  for (int64_t step = 0; step < flags.steps; ++step) {
    const double done = (static_cast<double>(step) + 0.5) / static_cast<double>(flags.steps);
    const double share = std::min(done / kWarmUpShare, (1 + std::cos(std::numbers::pi * done)) / 2);
    optimizer.param_groups()[0].options().set_lr(flags.learning_rate * share);
    const Tensor rows = weft::randint(train_set.images().size(0), {flags.batch_size});
    optimizer.zero_grad();
    const Tensor loss = nn::functional::cross_entropy(classify(train_set.images().index_select(0, rows)),
                                                      train_set.targets().index_select(0, rows));
    loss.backward();
    optimizer.step();
    progress.advance(flags.batch_size, loss.item<double>());
  }
  model->eval();
  progress.finish(examples::accuracy(classify, test_set));
  if (!flags.output.empty()) weft::save(model, flags.output);
  examples::save_graph(flags, *model, classify, train_set);
}

}  // namespace

int main(int argc, char** argv) {
  Flags flags;
  flags.batch_size = 64;
  return examples::run(argc, argv, "Fine-tunes a published ResNet on Fashion-MNIST.",
                       {{"--model", &flags.model, "the weights' file or folder, with timm's names"},
                        {"--data", &flags.data, "the folder of IDX files, gzipped or plain"},
                        {"--output", &flags.output, "a file for the new weights, as safetensors"},
                        {"--device", &flags.device, "cpu, cuda or cuda:N"},
                        {"--steps", &flags.steps, "the number of steps"},
                        {"--batch-size", &flags.batch_size, "images in a step", 2},
                        {"--side", &flags.side, "the images are resized to this many pixels"},
                        {"--learning-rate", &flags.learning_rate, "at its peak"},
                        {"--seed", &flags.seed, "for the new head and the batches", 0},
                        {"--graph", &flags.graph, "saves the graph of one step, as .html, .svg, .dot, .json or .txt"}},
                       [&] { train(flags); });
}
