// The classifiers whose training is timed. Each reads images of 28 columns, and the LSTM takes any number of rows.
#pragma once

#include <vector>
#include <weft/weft.hpp>

namespace weft::benchmarks {

constexpr int64_t kClasses = 10;

// So slow that the labels are never learnt: vanishing gradients would time subnormal arithmetic.
constexpr double kLearningRate = 1e-6;

struct Mlp : nn::Module {
  explicit Mlp(int64_t hidden)
      : first(register_module("first", nn::Linear(28 * 28, hidden))),
        second(register_module("second", nn::Linear(hidden, hidden))),
        head(register_module("head", nn::Linear(hidden, kClasses))) {}

  Tensor forward(const Tensor& images) { return head(second(first(images.flatten(1)).relu()).relu()); }

  nn::Linear first, second, head;
};

struct Lstm : nn::Module {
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
