#include "weft/nn/init.hpp"

#include <cmath>
#include <numbers>
#include <utility>

#include "weft/autograd.hpp"

namespace weft::nn::init {

double calculate_gain(NonlinearityType nonlinearity, double param) {
  struct Gain {
    double slope;
    double operator()(enumtype::kLinear /*choice*/) const { return 1; }
    double operator()(enumtype::kSigmoid /*choice*/) const { return 1; }
    double operator()(enumtype::kTanh /*choice*/) const { return 5.0 / 3; }
    double operator()(enumtype::kReLU /*choice*/) const { return std::numbers::sqrt2; }
    double operator()(enumtype::kLeakyReLU /*choice*/) const { return std::sqrt(2 / (1 + slope * slope)); }
  };
  return std::visit(Gain{param}, nonlinearity);
}

Tensor constant_(Tensor tensor, Scalar value) {
  const NoGradGuard no_grad;
  tensor.fill_(value);
  return tensor;
}

Tensor zeros_(Tensor tensor) { return constant_(std::move(tensor), 0); }
Tensor ones_(Tensor tensor) { return constant_(std::move(tensor), 1); }

Tensor uniform_(Tensor tensor, double low, double high) {
  const NoGradGuard no_grad;
  tensor.uniform_(low, high);
  return tensor;
}

Tensor normal_(Tensor tensor, double mean, double std) {
  const NoGradGuard no_grad;
  tensor.normal_(mean, std);
  return tensor;
}

Tensor kaiming_uniform_(Tensor tensor, double a, FanModeType mode, NonlinearityType nonlinearity) {
  WEFT_CHECK(tensor.dim() >= 2, "kaiming_uniform_: a weight has at least two dims, but the shape is ", tensor.sizes());
  if (tensor.numel() == 0) return tensor;
  const int64_t fan = tensor.numel() / tensor.size(std::holds_alternative<enumtype::kFanIn>(mode) ? 0 : 1);
  const double bound = calculate_gain(nonlinearity, a) * std::sqrt(3 / static_cast<double>(fan));
  return uniform_(std::move(tensor), -bound, bound);
}

}  // namespace weft::nn::init
