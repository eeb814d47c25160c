// Whole training steps (forward, backward, Adam, reading the loss), fused against eager.
#include <vector>
#include <weft/weft.hpp>

#include "benchmarks/race.hpp"

namespace weft::benchmarks {
namespace {

constexpr int64_t kClasses = 10;
constexpr int64_t kBatches = 8;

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

template <class Model>
void training_step(benchmark::State& state) {
  manual_seed(0);
  const int64_t batch_size = state.range(0);
  const Tensor images = randn({kBatches, batch_size, 28, 28});
  const Tensor labels = randint(kClasses, {kBatches, batch_size});
  eval({images, labels});
  Model model(state.range(1));
  // So slow a rate that the labels are never learnt: vanishing gradients would time subnormal arithmetic.
  optim::Adam optimizer(model.parameters(), 1e-6);

  int64_t step = 0;
  race_fused_against_eager(state, [&] {
    const int64_t batch = step++ % kBatches;
    optimizer.zero_grad();
    const Tensor loss = nn::functional::cross_entropy(model.forward(images[batch]), labels[batch]);
    loss.backward();
    optimizer.step();
    benchmark::DoNotOptimize(loss.item<float>());
  });
}

BENCHMARK(training_step<Mlp>)->ArgNames({"batch", "hidden"})->Args({16, 64})->Args({128, 256})->UseRealTime();
BENCHMARK(training_step<Lstm>)->ArgNames({"batch", "hidden"})->Args({8, 32})->Args({64, 128})->UseRealTime();

}  // namespace
}  // namespace weft::benchmarks
