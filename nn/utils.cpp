#include "weft/nn/utils.hpp"

#include <cmath>
#include <numeric>

#include "weft/core.hpp"

namespace weft::nn::utils {
namespace {

std::vector<Tensor> gradients_of(TensorList parameters) {
  std::vector<Tensor> gradients;
  for (const Tensor& parameter : parameters) {
    if (parameter.grad().defined() && parameter.grad().numel() > 0) gradients.push_back(parameter.grad());
  }
  return gradients;
}

}  // namespace

double clip_grad_norm_(TensorList parameters, double max_norm, double norm_type, bool error_if_nonfinite) {
  const NoGradGuard no_grad;
  std::vector<Tensor> gradients = gradients_of(parameters);
  if (gradients.empty()) return 0;
  std::vector<Tensor> norms;
  norms.reserve(gradients.size());
  for (const Tensor& gradient : gradients) {
    const Tensor wide = gradient.to(promoteTypes(gradient.dtype(), kFloat32));
    norms.push_back(wide.norm(norm_type).to(gradients.front().device(), kFloat64));
  }
  // In one plan with the norm, since the optimizer will read them.
  gradients.push_back(stack(norms).norm(norm_type));
  eval(gradients);
  const auto norm = gradients.back().item<double>();
  gradients.pop_back();
  WEFT_CHECK(!error_if_nonfinite || std::isfinite(norm), "clip_grad_norm_: the gradients' norm is ", norm);

  // Scales even when the factor is 1, so that every step has the same trace. A NaN norm gives a NaN factor.
  const double factor = std::min(max_norm / (norm + 1e-6), 1.0);
  for (const Tensor& gradient : gradients) gradient.mul_(factor);
  return norm;
}

void clip_grad_value_(TensorList parameters, double clip_value) {
  const NoGradGuard no_grad;
  for (const Tensor& gradient : gradients_of(parameters)) gradient.clamp_(-clip_value, clip_value);
}

Tensor parameters_to_vector(TensorList parameters) {
  std::vector<Tensor> pieces;
  pieces.reserve(parameters.size());
  for (const Tensor& parameter : parameters) pieces.push_back(parameter.reshape({-1}));
  return cat(pieces);
}

void vector_to_parameters(const Tensor& vector, TensorList parameters) {
  std::vector<int64_t> counts;
  counts.reserve(parameters.size());
  for (const Tensor& parameter : parameters) counts.push_back(parameter.numel());
  const int64_t needed = std::reduce(counts.begin(), counts.end());
  WEFT_CHECK(vector.dim() == 1 && vector.numel() >= needed, "vector_to_parameters: the parameters have ", needed,
             " elements, but the vector has shape ", vector.sizes());
  const std::vector<Tensor> pieces = vector.detach().narrow(0, 0, needed).split_with_sizes(counts);
  for (size_t i = 0; i < pieces.size(); ++i) parameters[i].set_data(pieces[i].view_as(parameters[i]));
}

}  // namespace weft::nn::utils
