// Trains a small transformer to predict the next byte of any text, and then writes some. Run it with --help for the
// flags. With --checkpoint it can be stopped at any time: the same command goes on from the last save.
#include <cinttypes>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <weft/weft.hpp>

#include "examples/support/command_line.hpp"

namespace {

namespace nn = weft::nn;
using weft::Tensor;

constexpr int64_t kBytes = 256;
constexpr int64_t kHeadWidth = 32;
constexpr double kLearningRate = 2e-3;
constexpr double kWarmUpSteps = 50;
constexpr double kTemperature = 0.8;

struct Flags {
  std::string text;
  std::string checkpoint;
  weft::Device device = weft::kCPU;
  int64_t steps = 1000;
  int64_t report_every = 100;
  int64_t batch_size = 16;
  int64_t length = 128;
  int64_t heads = 4;
  int64_t layers = 2;
  int64_t sample = 400;
  int64_t seed = 1;
};

// Rotary positions: each pair of features, one from each half of a head, turns at a rate of its own.
class Rotation {
 public:
  explicit Rotation(int64_t length) {
    const Tensor rates = weft::pow(10000.0, weft::arange(0, kHeadWidth, 2) / -kHeadWidth);
    const Tensor angles = weft::outer(weft::arange(length), rates);
    cos_ = angles.cos();
    sin_ = angles.sin();
  }

  Tensor operator()(const Tensor& heads) const {
    const std::vector<Tensor> half = heads.chunk(2, -1);
    return weft::cat({half[0] * cos_ - half[1] * sin_, half[0] * sin_ + half[1] * cos_}, -1);
  }

 private:
  Tensor cos_;
  Tensor sin_;
};

struct BlockImpl : nn::Module {
  explicit BlockImpl(int64_t width)
      : attention_norm(register_module("attention_norm", nn::LayerNorm(std::vector{width}))),
        qkv(register_module("qkv", nn::Linear(width, 3 * width))),
        project(register_module("project", nn::Linear(width, width))),
        gate_norm(register_module("gate_norm", nn::LayerNorm(std::vector{width}))),
        up(register_module("up", nn::Linear(width, 4 * width))),
        down(register_module("down", nn::Linear(2 * width, width))) {}

  // [batch, length, width], in and out.
  Tensor forward(Tensor x, const Rotation& rotate) {
    std::vector<Tensor> part = qkv(attention_norm(x)).chunk(3, -1);
    for (Tensor& each : part) each = each.unflatten(-1, {-1, kHeadWidth}).transpose(1, 2);
    const Tensor mixed =
        weft::scaled_dot_product_attention(rotate(part[0]), rotate(part[1]), part[2], {}, 0, /*is_causal=*/true);
    x = x + project(mixed.transpose(1, 2).flatten(2));

    const std::vector<Tensor> half = up(gate_norm(x)).chunk(2, -1);  // SwiGLU.
    return x + down(weft::silu(half[0]) * half[1]);
  }

  nn::LayerNorm attention_norm;
  nn::Linear qkv, project;
  nn::LayerNorm gate_norm;
  nn::Linear up, down;
};
WEFT_MODULE(Block);

struct TransformerImpl : nn::Module {
  TransformerImpl(int64_t width, int64_t layers)
      : embedding(register_module("embedding", nn::Embedding(kBytes, width))),
        blocks(register_module("blocks", nn::ModuleList())),
        norm(register_module("norm", nn::LayerNorm(std::vector{width}))),
        head(register_module("head", nn::Linear(width, kBytes))) {
    for (int64_t i = 0; i < layers; ++i) blocks->push_back(Block(width));
  }

  // From bytes, [batch, length], to logits for the byte after each.
  Tensor forward(const Tensor& bytes) {
    const Rotation rotate(bytes.size(1));
    Tensor x = embedding(bytes);
    for (const auto& block : *blocks) x = block->as<Block>()->forward(x, rotate);
    return head(norm(x));
  }

  nn::Embedding embedding;
  nn::ModuleList blocks;
  nn::LayerNorm norm;
  nn::Linear head;
};
WEFT_MODULE(Transformer);

Tensor read_text(const Flags& flags) {
  WEFT_CHECK(!flags.text.empty(), "--text must name a file to learn from");
  std::ifstream file(flags.text, std::ios::binary);
  WEFT_CHECK(file && !std::filesystem::is_directory(flags.text), flags.text, ": cannot open the file");
  const std::string text(std::istreambuf_iterator<char>(file), {});
  WEFT_CHECK(std::ssize(text) > flags.length, flags.text, ": the file has ", text.size(),
             " bytes, and must have more than --length, which is ", flags.length);
  return weft::from_bytes(std::as_bytes(std::span(text)), std::ssize(text), weft::kUInt8);
}

// [count, length], from random places.
Tensor excerpts(const Tensor& text, int64_t count, int64_t length) {
  const Tensor starts = weft::randint(text.size(0) - length + 1, {count, 1});
  return text.index({starts + weft::arange(length)}).to(weft::kInt64);
}

// It depends on the step alone, so a run can be made longer.
double learning_rate(int64_t step) {
  const double progress = static_cast<double>(step + 1) / kWarmUpSteps;
  return kLearningRate * std::min(progress, std::pow(progress, -0.25));
}

void write_sample(Transformer& model, const Tensor& text, const Flags& flags) {
  const weft::NoGradGuard no_grad;
  Tensor context = excerpts(text, 1, flags.length);
  std::cout << '\n';
  for (int64_t i = 0; i < flags.sample; ++i) {
    const Tensor next = (model(context).select(1, -1) / kTemperature).softmax(-1).multinomial(1);
    context = weft::cat({context.slice(1, 1), next}, 1);
    weft::eval({context, next});
    std::cout << static_cast<char>(next.item<int64_t>()) << std::flush;
  }
  std::cout << '\n';
}

void train(const Flags& flags) {
  const weft::DefaultDeviceGuard device(flags.device);
  weft::manual_seed(flags.seed);
  const Tensor text = read_text(flags);
  Transformer model(flags.heads * kHeadWidth, flags.layers);
  weft::optim::AdamW optimizer(model->parameters(), kLearningRate);

  int64_t step = 0;
  weft::Checkpoint checkpoint;
  checkpoint.add("model", model).add("optimizer", optimizer).add("step", step).add_random_state();
  if (std::filesystem::exists(flags.checkpoint)) {
    weft::load(checkpoint, flags.checkpoint);
    std::cout << "resumed at step " << step << '\n';
  }

  while (step < flags.steps) {
    optimizer.param_groups()[0].options().set_lr(learning_rate(step));
    const Tensor batch = excerpts(text, flags.batch_size, flags.length + 1);
    optimizer.zero_grad();
    const Tensor loss =
        nn::functional::cross_entropy(model(batch.slice(1, 0, -1)).flatten(0, 1), batch.slice(1, 1).flatten());
    loss.backward();
    optimizer.step();

    ++step;
    if (step % flags.report_every != 0 && step != flags.steps) continue;
    std::printf("step %" PRId64 "  loss %.4f\n", step, loss.item<double>());
    std::fflush(stdout);
    if (!flags.checkpoint.empty()) weft::save(checkpoint, flags.checkpoint);
  }
  if (flags.sample > 0) write_sample(model, text, flags);
}

}  // namespace

int main(int argc, char** argv) {
  Flags flags;
  return examples::run(argc, argv, "Trains a transformer on the bytes of a text, and samples from it.",
                       {{"--text", &flags.text, "the file to learn from"},
                        {"--checkpoint", &flags.checkpoint, "a file to go on from, if it exists, and to save to"},
                        {"--device", &flags.device, "cpu, cuda or cuda:N"},
                        {"--steps", &flags.steps, "the step to stop at", 0},
                        {"--report-every", &flags.report_every, "steps between printing the loss and saving"},
                        {"--batch-size", &flags.batch_size, "excerpts in a step"},
                        {"--length", &flags.length, "bytes in an excerpt"},
                        {"--heads", &flags.heads, "heads of attention, each 32 wide"},
                        {"--layers", &flags.layers, "blocks of attention and SwiGLU"},
                        {"--sample", &flags.sample, "bytes to write at the end", 0},
                        {"--seed", &flags.seed, "for the initial weights, the excerpts and the sample", 0}},
                       [&] { train(flags); });
}
