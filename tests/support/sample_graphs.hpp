// The graphs of some small training steps, forward and backward.
#pragma once

#include <functional>
#include <random>
#include <vector>

#include "weft/core.hpp"

namespace weft::support {

inline Tensor named_data(IntArrayRef shape, const std::string& name) {
  const Tensor tensor = randn(shape);
  eval({tensor});
  return named(tensor, name);
}

inline Tensor named_leaf(IntArrayRef shape, const std::string& name) {
  return named_data(shape, name).requires_grad_();
}

inline Graph graph_of_step(const Tensor& loss, const std::vector<Tensor>& leaves) {
  loss.backward();
  std::vector<Tensor> results{named(loss, "loss")};
  for (const Tensor& leaf : leaves) results.push_back(leaf.grad());
  return graph(results);
}

inline Graph lstm_graph(int64_t steps) {
  const Tensor weight = named_leaf({256, 92}, "gates.weight");
  const Tensor bias = named_leaf({256}, "gates.bias");
  Tensor h = zeros({64, 64});
  Tensor c = zeros({64, 64});
  std::vector<Tensor> outputs;
  for (const Tensor& row : named_data({64, steps, 28}, "images").unbind(1)) {
    const std::vector<Tensor> gate = linear(cat({row, h}, 1), weight, bias).chunk(4, 1);
    c = gate[1].sigmoid() * c + gate[0].sigmoid() * gate[2].tanh();
    h = gate[3].sigmoid() * c.tanh();
    outputs.push_back(h);
  }
  return graph_of_step(stack(outputs).sum(), {weight, bias});
}

// The router's choices decide how many rows each expert gets.
inline Graph mixture_graph(int64_t experts) {
  const Tensor tokens = named_data({256, 32}, "tokens");
  std::vector<Tensor> leaves{named_leaf({32, experts}, "router")};
  const auto [weights, chosen] = tokens.matmul(leaves[0]).softmax(1).max(1);
  const Tensor order = chosen.argsort();
  // A copy of the counts is not known to add up, so the graph has a check to show.
  const Tensor loads = bincount(chosen, {}, experts).clone();
  std::vector<Tensor> groups = tokens.index_select(0, order).split_with_sizes(loads, 0);
  for (int64_t i = 0; i < experts; ++i) {
    const Tensor up = leaves.emplace_back(named_leaf({32, 64}, str("expert", i, ".up")));
    const Tensor down = leaves.emplace_back(named_leaf({64, 32}, str("expert", i, ".down")));
    groups[i] = groups[i].matmul(up).relu().matmul(down);
  }
  return graph_of_step((cat(groups) * weights.index_select(0, order).unsqueeze(1)).sum(), leaves);
}

// Ops picked at random, so that little repeats. Each reads the one before it, and some an earlier one too.
inline Graph tangled_graph(size_t ops) {
  using Step = std::function<Tensor(const Tensor&, const Tensor&)>;
  const std::vector<Step> steps{[](const Tensor& a, const Tensor& b) { return a + b; },
                                [](const Tensor& a, const Tensor& b) { return a - b; },
                                [](const Tensor& a, const Tensor& b) { return a * b; },
                                [](const Tensor& a, const Tensor& b) { return maximum(a, b); },
                                [](const Tensor& a, const Tensor&) { return a.abs(); },
                                [](const Tensor& a, const Tensor&) { return a.neg(); }};
  std::minstd_rand random(1);
  std::vector<Tensor> values{named_data({8, 8}, "start").requires_grad_()};
  while (values.size() <= ops) {
    const Step& step = steps[random() % steps.size()];
    const size_t distance = random() % std::min<size_t>(values.size(), 40);
    values.push_back(step(values.back(), values[values.size() - 1 - distance]));
  }
  return graph({named(values.back(), "end")});
}

}  // namespace weft::support
