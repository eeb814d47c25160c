// Writes the files that the tests take from libtorch. Build it against libtorch, and run it in this folder.
#include <torch/torch.h>

int main() try {
  torch::manual_seed(1);
  torch::nn::Sequential model(torch::nn::Linear(2, 3), torch::nn::BatchNorm1d(3), torch::nn::Linear(3, 1));
  model->to(torch::kFloat64);
  torch::optim::Adam optimizer(model->parameters(), torch::optim::AdamOptions(0.1).betas({0.8, 0.9}).amsgrad(true));
  const torch::Tensor batch = torch::arange(8, torch::kFloat64).view({4, 2}).sin();
  const auto train = [&](int steps) {
    for (int step = 0; step < steps; ++step) {
      optimizer.zero_grad();
      (model->forward(batch) - batch.narrow(1, 0, 1)).square().mean().backward();
      optimizer.step();
    }
  };
  train(3);
  torch::save(model, "libtorch_model.pt");
  torch::save(optimizer, "libtorch_adam.pt");
  train(3);
  torch::save(model->forward(batch).detach(), "libtorch_later.pt");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
