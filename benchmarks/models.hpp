// The classifiers whose training is timed. Each reads images of 28 columns, and all but the MLP take any number of
// rows.
#pragma once

#include <cmath>
#include <vector>
#include <weft/weft.hpp>

namespace weft::benchmarks {

constexpr int64_t kClasses = 10;

// So slow that the labels are never learnt: vanishing gradients would time subnormal arithmetic.
constexpr double kLearningRate = 1e-6;

struct Mlp : nn::Module {
  static constexpr const char* kName = "MLP";

  explicit Mlp(int64_t hidden)
      : first(register_module("first", nn::Linear(28 * 28, hidden))),
        second(register_module("second", nn::Linear(hidden, hidden))),
        head(register_module("head", nn::Linear(hidden, kClasses))) {}

  Tensor forward(const Tensor& images) { return head(second(first(images.flatten(1)).relu()).relu()); }

  nn::Linear first, second, head;
};

struct Lstm : nn::Module {
  static constexpr const char* kName = "LSTM";

  explicit Lstm(int64_t hidden)
      : gates(register_module("gates", nn::Linear(28 + hidden, 4 * hidden))),
        head(register_module("head", nn::Linear(hidden, kClasses))) {}

  Tensor forward(const Tensor& images) {
    Tensor h = zeros({images.size(0), head->options.in_features()});
    Tensor c = zeros_like(h);
    std::vector<Tensor> outputs;
    for (const Tensor& row : images.unbind(1)) {
      const std::vector<Tensor> gate = gates(cat({row, h}, 1)).chunk(4, 1);
      c = gate[1].sigmoid() * c + gate[0].sigmoid() * gate[2].tanh();
      h = gate[3].sigmoid() * c.tanh();
      outputs.push_back(h);
    }
    return head(stack(outputs).mean(0));
  }

  nn::Linear gates, head;
};

// One block, with a row of the image as each token. Attention splits one product in three, and the gated layer in two.
struct Transformer : nn::Module {
  static constexpr const char* kName = "Transformer block";
  static constexpr int64_t kHeads = 4;

  explicit Transformer(int64_t hidden)
      : embed(register_module("embed", nn::Linear(28, hidden))),
        query_key_value(register_module("query_key_value", nn::Linear(hidden, 3 * hidden))),
        mix(register_module("mix", nn::Linear(hidden, hidden))),
        widen(register_module("widen", nn::Linear(hidden, 4 * hidden))),
        narrow(register_module("narrow", nn::Linear(2 * hidden, hidden))),
        head(register_module("head", nn::Linear(hidden, kClasses))) {}

  static Tensor normalised(const Tensor& x) { return x * (x.square().mean(-1, /*keepdim=*/true) + 1e-6).rsqrt(); }

  Tensor attend(const Tensor& x) {
    std::vector<Tensor> part = query_key_value(x).chunk(3, -1);
    for (Tensor& each : part) each = each.view({x.size(0), x.size(1), kHeads, -1}).transpose(1, 2);
    const Tensor scores = part[0].matmul(part[1].transpose(2, 3)) / std::sqrt(part[0].size(-1));
    return mix(scores.softmax(-1).matmul(part[2]).transpose(1, 2).flatten(2));
  }

  Tensor forward(const Tensor& images) {
    Tensor x = embed(images);
    x = x + attend(normalised(x));
    const std::vector<Tensor> half = widen(normalised(x)).chunk(2, -1);
    x = x + narrow(silu(half[0]) * half[1]);
    return head(x.mean(1));
  }

  nn::Linear embed, query_key_value, mix, widen, narrow, head;
};

// Forward, backward, the optimizer, and a read of the loss.
template <class Model>
float train_on(Model& model, optim::Optimizer& optimizer, const Tensor& images, const Tensor& labels) {
  optimizer.zero_grad();
  const Tensor loss = nn::functional::cross_entropy(model.forward(images), labels);
  loss.backward();
  optimizer.step();
  return loss.item<float>();
}

}  // namespace weft::benchmarks
