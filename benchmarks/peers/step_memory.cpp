// The activation memory and the time of a training step of GPT-2 124M on 4x512 tokens, as JSON. scripts/compare-peers
// runs it.
//   step_memory [MIB]      on weft, MIB is a budget for the activations
// Activation memory is the process's peak, less what it held before the first step and less the gradients.
#include <torch/torch.h>

#include <chrono>
#include <cmath>
#include <fstream>
#include <iostream>
#include <string>

namespace {

namespace nn = torch::nn;
using torch::Tensor;

constexpr int64_t kBlocks = 12, kWidth = 768, kHeads = 12, kWords = 50257, kBatch = 4, kLength = 512;
constexpr double kMiB = 1 << 20;

struct Block : nn::Module {
  Tensor forward(Tensor x) {
    const std::vector<Tensor> qkv =
        to_qkv(norm1(x)).view({kBatch, kLength, 3 * kHeads, -1}).transpose(1, 2).chunk(3, 1);
    const Tensor mixed = torch::scaled_dot_product_attention(qkv[0], qkv[1], qkv[2], {}, 0, true);
    x = x + project(mixed.transpose(1, 2).reshape({kBatch, kLength, kWidth}));
    return x + narrow(torch::gelu(widen(norm2(x)), "tanh"));
  }

  nn::LayerNorm norm1 = register_module("norm1", nn::LayerNorm(nn::LayerNormOptions({kWidth})));
  nn::Linear to_qkv = register_module("to_qkv", nn::Linear(kWidth, 3 * kWidth));
  nn::Linear project = register_module("project", nn::Linear(kWidth, kWidth));
  nn::LayerNorm norm2 = register_module("norm2", nn::LayerNorm(nn::LayerNormOptions({kWidth})));
  nn::Linear widen = register_module("widen", nn::Linear(kWidth, 4 * kWidth));
  nn::Linear narrow = register_module("narrow", nn::Linear(4 * kWidth, kWidth));
};

struct Gpt2 : nn::Module {
  Gpt2() {
    for (int64_t i = 0; i < kBlocks; ++i)
      blocks.push_back(register_module(std::to_string(i), std::make_shared<Block>()));
  }

  Tensor loss(const Tensor& tokens, const Tensor& next) {
    Tensor x = torch::embedding(words, tokens) + positions;
    for (const auto& block : blocks) x = block->forward(x);
    return torch::cross_entropy_loss(torch::linear(norm(x), words).view({-1, kWords}), next.view({-1}));
  }

  Tensor words = register_parameter("words", torch::empty({kWords, kWidth}).normal_(0, 0.02));
  Tensor positions = register_parameter("positions", torch::empty({kLength, kWidth}).normal_(0, 0.02));
  std::vector<std::shared_ptr<Block>> blocks;
  nn::LayerNorm norm = register_module("norm", nn::LayerNorm(nn::LayerNormOptions({kWidth})));
};

double mebibytes_of(const std::string& field) {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (word == field && status >> word) return std::stod(word) / 1024;
  }
  return 0;
}

}  // namespace

int main([[maybe_unused]] int argc, [[maybe_unused]] char** argv) {
  torch::manual_seed(0);
  Gpt2 model;
  torch::optim::SGD optimizer(model.parameters(), 1e-3);
  const Tensor tokens = torch::randint(kWords, {kBatch, kLength + 1}, torch::kInt64);
  double weights = 0;
  for (const Tensor& parameter : model.parameters()) weights += static_cast<double>(parameter.nbytes()) / kMiB;
#ifndef BUILT_ON_LIBTORCH
  weft::synchronize();
  if (argc > 1) weft::set_memory_budget(static_cast<int64_t>(((2 * weights) + std::stod(argv[1])) * kMiB));
#endif
  const double before = mebibytes_of("VmRSS:");

  std::chrono::duration<double> time{};
  float loss = 0;
  for (int step = 0; step < 2; ++step) {
    const auto start = std::chrono::steady_clock::now();
    optimizer.zero_grad();
    const Tensor mean = model.loss(tokens.narrow(1, 0, kLength), tokens.narrow(1, 1, kLength).contiguous());
    mean.backward();
    optimizer.step();
    loss = mean.item<float>();
    time = std::chrono::steady_clock::now() - start;
  }
  double squares = 0;
  const double peak = mebibytes_of("VmHWM:");
  for (const Tensor& parameter : model.parameters()) squares += parameter.grad().square().sum().item<double>();
  std::cout << R"({"activation_mib": )" << peak - before - weights << R"(, "step_seconds": )" << time.count()
            << R"(, "loss": )" << loss << R"(, "gradient_norm": )" << std::sqrt(squares) << "}\n";
}
