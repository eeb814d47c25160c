#include "compute.hpp"

#include <weft/weft.hpp>

bool weft_trains() {
  weft::manual_seed(1);
  const weft::Tensor x = weft::randn({64, 3});
  const weft::Tensor y = x.sum(1, true) + 2;
  weft::nn::Linear model(6, 1);
  weft::optim::SGD optimizer(model->parameters(), 0.1);
  weft::Tensor loss;
  for (int step = 0; step < 200; ++step) {
    optimizer.zero_grad();
    loss = weft::mse_loss(model(weft::cat({x, -x}, 1)), y);
    loss.backward();
    optimizer.step();
  }
  return loss.item<float>() < 1e-6;
}
