#include "compute.hpp"

#include <weft/weft.hpp>

bool weft_computes() {
  const weft::Tensor x = weft::ones({2, 3}, weft::requires_grad());
  weft::cat({x, x * 2}, 1).square().sum().backward();
  return x.grad().sum().item<float>() == 60;
}
