// Whole training steps (forward, backward, Adam, reading the loss), fused against eager.
#include <weft/weft.hpp>

#include "benchmarks/models.hpp"
#include "benchmarks/race.hpp"

namespace weft::benchmarks {
namespace {

constexpr int64_t kBatches = 8;

template <class Model>
void training_step(benchmark::State& state) {
  manual_seed(0);
  const int64_t batch_size = state.range(0);
  const Tensor images = randn({kBatches, batch_size, 28, 28});
  const Tensor labels = randint(kClasses, {kBatches, batch_size});
  eval({images, labels});
  Model model(state.range(1));
  optim::Adam optimizer(model.parameters(), kLearningRate);

  state.SetLabel(str("Training step: ", Model::kName, ", batch ", batch_size, ", width ", state.range(1)));
  int64_t step = 0;
  race_fused_against_eager(state, [&] {
    const int64_t batch = step++ % kBatches;
    benchmark::DoNotOptimize(train_on(model, optimizer, images[batch], labels[batch]));
  });
}

BENCHMARK(training_step<Mlp>)->ArgNames({"batch", "hidden"})->Args({16, 64})->Args({128, 256})->UseRealTime();
BENCHMARK(training_step<Lstm>)->ArgNames({"batch", "hidden"})->Args({8, 32})->Args({64, 128})->UseRealTime();
BENCHMARK(training_step<Transformer>)->ArgNames({"batch", "hidden"})->Args({32, 64})->UseRealTime();

}  // namespace
}  // namespace weft::benchmarks
