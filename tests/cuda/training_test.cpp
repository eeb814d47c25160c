// Modules, optimizers and checkpoints on a GPU.
#include "tests/cuda/fixture.hpp"

namespace weft::cuda_test {
namespace {

class GpuTraining : public OnGpu {};

template <class Optimizer, class Options>
Tensors after_two_steps(const Tensors& inputs, const Options& options) {
  Optimizer optimizer(inputs, options);
  for (int step = 0; step < 2; ++step) {
    optimizer.step([&] {
      optimizer.zero_grad();
      Tensor loss = inputs[0].sin().square().sum();
      loss.backward();
      return loss;
    });
  }
  return {inputs[0].detach()};
}

TEST_F(GpuTraining, EachOptimizerFollowsTheCpu) {
  const auto make = [] { return Tensors{leaf({9})}; };
  run(make, [](const Tensors& x) { return after_two_steps<optim::AdamW>(x, optim::AdamWOptions(0.1)); });
  run(make, [](const Tensors& x) { return after_two_steps<optim::RMSprop>(x, optim::RMSpropOptions().momentum(0.5)); });
  run(make, [](const Tensors& x) { return after_two_steps<optim::Adagrad>(x, optim::AdagradOptions().lr_decay(1)); });
  run(make, [](const Tensors& x) { return after_two_steps<optim::LBFGS>(x, optim::LBFGSOptions(0.5).max_iter(1)); });
}

TEST_F(GpuTraining, LongAttentionGoesInBlocks) {
  run([] { return Tensors{leaf({260, 2})}; },
      [](const Tensors& x) {
        return with_gradients(scaled_dot_product_attention(x[0], x[0], x[0], {}, 0.1, true).square().sum(), x);
      });
}

TEST_F(GpuTraining, ARunMovesToTheCpuThroughACheckpoint) {
  const auto take_step = [](nn::Linear& model, optim::Adam& optimizer) {
    optimizer.zero_grad();
    model(ones({3}, model->weight.device())).square().sum().backward();
    optimizer.step();
  };
  nn::Linear model(3, 2);
  optim::Adam optimizer(model->parameters(), 0.1);
  take_step(model, optimizer);
  std::stringstream file;
  save(Checkpoint().add("model", model).add("optimizer", optimizer), file);
  take_step(model, optimizer);

  const DefaultDeviceGuard host(kCPU);
  nn::Linear moved(3, 2);
  optim::Adam moved_optimizer(moved->parameters());
  load(Checkpoint().add("model", moved).add("optimizer", moved_optimizer), file);
  take_step(moved, moved_optimizer);
  EXPECT_TRUE(moved->weight.is_cpu());
  EXPECT_TRUE(are_close(moved->weight, model->weight));
}

}  // namespace
}  // namespace weft::cuda_test
