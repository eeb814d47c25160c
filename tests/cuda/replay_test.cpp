// Repeated plans run as CUDA graphs, and what dumps and measurements say of a GPU.
#include <filesystem>
#include <fstream>

#include "tests/cuda/fixture.hpp"

namespace weft::cuda_test {
namespace {

using Replay = OnGpu;
using testing::HasSubstr;

constexpr int64_t kSteps = 14;

Tensors model_and_data() { return {leaf({12, 20}), leaf({20, 5}), input({kSteps, 16, 12}), randint(5, {kSteps, 16})}; }

Tensor loss_of(const Tensors& x, const Tensor& batch, int64_t step) {
  return cross_entropy_loss(batch.mm(x[0]).tanh().mm(x[1]), x[3][step]);
}

// The learning rate, and the addresses of the labels and the loss, are new in each step.
Stats train(const std::function<Tensor(const Tensor& all, int64_t step)>& batch_for, Tensors& results,
            const Tensors& x) {
  optim::Adam optimizer({x[0], x[1]}, 0.01);
  Stats last;
  for (int64_t step = 0; step < kSteps; ++step) {
    const Tensor batch = batch_for(x[2], step);
    reset_stats();
    optimizer.param_groups()[0].options().set_lr(0.01 * static_cast<double>(kSteps - step));
    optimizer.zero_grad();
    const Tensor loss = loss_of(x, batch, step);
    loss.backward();
    optimizer.step();
    results.push_back(loss.detach());
    last = stats();
  }
  results.insert(results.end(), {x[0].detach(), x[1].detach()});
  return last;
}

TEST_F(Replay, TakesFreshScalarsAndPointers) {
  Tensors kept;
  const auto moving_slice = [](const Tensor& all, int64_t step) { return all[step]; };
  const auto new_tensor = [&](const Tensor& all, int64_t step) {
    eval({kept.emplace_back(all[step] * 1)});
    return kept.back();
  };
  for (const auto& batch_for : {std::function(moving_slice), std::function(new_tensor)}) {
    Stats last;
    run(
        model_and_data,
        [&](const Tensors& x) {
          Tensors results;
          last = train(batch_for, results, x);
          return results;
        },
        1e-4);
    EXPECT_EQ(last.evaluations, 1);
    EXPECT_EQ(last.graphs_replayed, 1);
    EXPECT_EQ(last.syncs, 0);
    EXPECT_LE(last.kernels_launched, 11);
  }
}

TEST_F(Replay, KeepsAGraphForEachLengthThatRecurs) {
  const Tensors x = model_and_data();
  optim::SGD optimizer({x[0], x[1]}, 0.01);
  Tensors batches;
  for (int64_t rows = 3; rows < 10; ++rows) batches.push_back(input({rows, 12}));
  for (int epoch = 0; epoch < 7; ++epoch) {
    reset_stats();
    for (const Tensor& batch : batches) {
      optimizer.zero_grad();
      batch.mm(x[0]).tanh().mm(x[1]).square().sum().backward();
      optimizer.step();
    }
  }
  EXPECT_EQ(stats().plans_built, 0);
  EXPECT_EQ(stats().graphs_replayed, std::ssize(batches));
}

TEST_F(Replay, CanBeSwitchedOff) {
  jit::Options options = runtime::current_options();
  options.disable(jit::Pass::replay);
  const support::OptionsGuard guard(options);
  Tensors results;
  EXPECT_EQ(train([](const Tensor& all, int64_t step) { return all[step]; }, results, model_and_data()).graphs_replayed,
            0);
}

using GpuInspection = OnGpu;

TEST_F(GpuInspection, ADumpShowsTheCudaSourceAndWhyKernelsEnd) {
  const Tensors x = model_and_data();
  const std::filesystem::path file = std::filesystem::temp_directory_path() / str("weft-cuda-", getpid(), ".txt");
  const Stats cost = cost_of([&] { graph(with_gradients(loss_of(x, x[2][0], 0), {x[0]})).save(file); });
  const std::string text = (std::ostringstream() << std::ifstream(file).rdbuf()).str();
  std::filesystem::remove(file);
  EXPECT_EQ(cost.evaluations + cost.kernels_compiled + cost.kernels_launched, 0);
  for (const char* const words : {"cuda:0", "__global__", "tanhf(", "cuBLAS", "launch of its own"})
    EXPECT_THAT(text, HasSubstr(words));
}

TEST_F(GpuInspection, TheProfilerTimesEachKernelAndAddsNoSync) {
  const Tensor x = input({300, 40});
  const Profiler profiler;
  const Stats cost = cost_of([&] { eval({x.index({x.select(1, 0) > 0}).exp()}); });
  const Profile profile = profiler.profile();
  EXPECT_EQ(cost.syncs, 0);
  EXPECT_GE(profile.all_kernels.runs, 3);
  EXPECT_GT(profile.all_kernels.seconds, 0);
  EXPECT_GT(profile.all_kernels.bytes_written, 0);
}

TEST_F(GpuInspection, CompareRestoresTheDevicesState) {
  const Tensors x = model_and_data();
  const Tensor before = x[0].detach().cpu();
  optim::SGD optimizer({x[0], x[1]}, 0.1);
  const auto step = [&] {
    optimizer.zero_grad();
    Tensor loss = loss_of(x, x[2][0], 0);
    loss.backward();
    optimizer.step();
    return loss;
  };
  const Comparison comparison = compare(step, {optimizer}, {.seconds = 0, .steps_per_turn = 1, .print = false});
  EXPECT_LT(comparison.in_results->absolute, 1e-5);
  EXPECT_LT(comparison.in_state->absolute, 1e-5);
  EXPECT_GT(comparison.fused.seconds, 0);
  EXPECT_LT(comparison.fused.kernels, comparison.eager.kernels);
  EXPECT_TRUE(x[0].is_cuda());
  EXPECT_TRUE(are_close(x[0], before, 0));
}

}  // namespace
}  // namespace weft::cuda_test
