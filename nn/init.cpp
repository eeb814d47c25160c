#include "weft/nn/init.hpp"

#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "weft/autograd.hpp"
#include "weft/ops/creation.hpp"

namespace weft::nn::init {
namespace {

void check_weight(const char* op, const Tensor& tensor) {
  WEFT_CHECK(tensor.dim() >= 2, op, ": a weight has at least two dims, but the shape is ", tensor.sizes());
}

// Of a weight with no elements, any deviation will do.
double deviation_for(double gain, double fan) { return fan > 0 ? gain / std::sqrt(fan) : 0; }

double kaiming_deviation(const char* op, const Tensor& tensor, double a, FanModeType mode,
                         NonlinearityType nonlinearity) {
  check_weight(op, tensor);
  const auto [fan_in, fan_out] = _calculate_fan_in_and_fan_out(tensor);
  const int64_t fan = std::holds_alternative<enumtype::kFanIn>(mode) ? fan_in : fan_out;
  return deviation_for(calculate_gain(nonlinearity, a), static_cast<double>(fan));
}

double xavier_deviation(const char* op, const Tensor& tensor, double gain) {
  check_weight(op, tensor);
  const auto [fan_in, fan_out] = _calculate_fan_in_and_fan_out(tensor);
  return deviation_for(gain, static_cast<double>(fan_in + fan_out) / 2);
}

Tensor uniform_with_deviation(Tensor tensor, double deviation) {
  const double bound = deviation * std::numbers::sqrt3;
  return uniform_(std::move(tensor), -bound, bound);
}

// By the modified Gram-Schmidt process. On normal draws, that makes every orthonormal set equally likely.
void make_rows_orthonormal(std::span<double> matrix, size_t width) {
  const auto dot = [](std::span<const double> a, std::span<const double> b) {
    return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
  };
  for (size_t start = 0; start < matrix.size(); start += width) {
    const std::span<double> row = matrix.subspan(start, width);
    for (size_t earlier = 0; earlier < start; earlier += width) {
      const std::span<const double> done = matrix.subspan(earlier, width);
      const double overlap = dot(row, done);
      for (size_t i = 0; i < width; ++i) row[i] -= overlap * done[i];
    }
    const double length = std::sqrt(dot(row, row));
    for (double& element : row) element /= length;
  }
}

}  // namespace

double calculate_gain(NonlinearityType nonlinearity, double param) {
  if (std::holds_alternative<enumtype::kTanh>(nonlinearity)) return 5.0 / 3;
  if (std::holds_alternative<enumtype::kReLU>(nonlinearity)) return std::numbers::sqrt2;
  return std::holds_alternative<enumtype::kLeakyReLU>(nonlinearity) ? std::sqrt(2 / (1 + param * param)) : 1;
}

std::tuple<int64_t, int64_t> _calculate_fan_in_and_fan_out(const Tensor& tensor) {
  check_weight("_calculate_fan_in_and_fan_out", tensor);
  const IntArrayRef kernel = tensor.sizes().slice(2);
  const int64_t receptive_field = std::accumulate(kernel.begin(), kernel.end(), int64_t{1}, std::multiplies());
  return {tensor.size(1) * receptive_field, tensor.size(0) * receptive_field};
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

Tensor eye_(Tensor matrix) {
  WEFT_CHECK(matrix.dim() == 2, "eye_: needs a matrix, but the shape is ", matrix.sizes());
  const NoGradGuard no_grad;
  matrix.copy_(eye(matrix.size(0), matrix.size(1), matrix.options()));
  return matrix;
}

Tensor kaiming_uniform_(Tensor tensor, double a, FanModeType mode, NonlinearityType nonlinearity) {
  const double deviation = kaiming_deviation("kaiming_uniform_", tensor, a, mode, nonlinearity);
  return uniform_with_deviation(std::move(tensor), deviation);
}

Tensor kaiming_normal_(Tensor tensor, double a, FanModeType mode, NonlinearityType nonlinearity) {
  const double deviation = kaiming_deviation("kaiming_normal_", tensor, a, mode, nonlinearity);
  return normal_(std::move(tensor), 0, deviation);
}

Tensor xavier_uniform_(Tensor tensor, double gain) {
  const double deviation = xavier_deviation("xavier_uniform_", tensor, gain);
  return uniform_with_deviation(std::move(tensor), deviation);
}

Tensor xavier_normal_(Tensor tensor, double gain) {
  const double deviation = xavier_deviation("xavier_normal_", tensor, gain);
  return normal_(std::move(tensor), 0, deviation);
}

Tensor orthogonal_(Tensor tensor, double gain) {
  check_weight("orthogonal_", tensor);
  if (tensor.numel() == 0) return tensor;
  const int64_t rows = tensor.size(0);
  const int64_t columns = tensor.numel() / rows;
  const std::array wide{std::min(rows, columns), std::max(rows, columns)};
  const TensorOptions on_host = TensorOptions(kFloat64).device(kCPU);
  std::vector<double> elements(tensor.numel());
  randn(wide, on_host).copy_to(std::as_writable_bytes(std::span(elements)));
  make_rows_orthonormal(elements, wide[1]);

  const Tensor matrix = from_bytes(std::as_bytes(std::span(elements)), wide, on_host).mul(gain);
  const NoGradGuard no_grad;
  tensor.copy_((rows > columns ? matrix.t() : matrix).reshape(tensor.sizes()));
  return tensor;
}

Tensor dirac_(Tensor tensor) {
  WEFT_CHECK(tensor.dim() >= 3 && tensor.dim() <= 5, "dirac_: the weight must have 3, 4 or 5 dims, but its shape is ",
             tensor.sizes());
  const NoGradGuard no_grad;
  Tensor centre = tensor.zero_();
  while (centre.dim() > 2 && tensor.numel() > 0) centre = centre.select(-1, centre.size(-1) / 2);
  centre.diagonal().fill_(1);
  return tensor;
}

Tensor sparse_(Tensor matrix, double sparsity, double std) {
  WEFT_CHECK(matrix.dim() == 2 && sparsity >= 0 && sparsity <= 1,
             "sparse_: needs a matrix and a sparsity from 0 to 1, but got shape ", matrix.sizes(), " and ", sparsity);
  const NoGradGuard no_grad;
  const double zeros = std::ceil(sparsity * static_cast<double>(matrix.size(0)));
  // Each column of the order is a random permutation.
  matrix.normal_(0, std).masked_fill_(rand_like(matrix, kFloat64).argsort(0).lt(zeros), 0);
  return matrix;
}

}  // namespace weft::nn::init
