// Stands in for weft's headers, so that the op table and the random programs compile against libtorch.
#pragma once

#include <torch/torch.h>

#include <sstream>

namespace weft {

// `torch` has factories of its own, which would be ambiguous with those that lookup finds in `at`.
using namespace at;  // NOLINT(google-build-using-namespace)
namespace autograd = torch::autograd;
using at::complex;
using torch::kBool, torch::kUInt8, torch::kInt8, torch::kInt16, torch::kInt32, torch::kInt64;
using torch::kFloat16, torch::kFloat32, torch::kFloat64, torch::NoGradGuard, torch::AutoGradMode;
using torch::tensor;
using torch::autograd::isDifferentiableType;
namespace nn = torch::nn;
using torch::kArea, torch::kBicubic, torch::kBilinear, torch::kLinear, torch::kNearest, torch::kNearestExact;
using torch::kGELU, torch::kReLU;

inline std::vector<Tensor> split_with_sizes(const Tensor& input, const Tensor& sizes, int64_t dim = 0) {
  const Tensor dense = sizes.contiguous();
  return input.split_with_sizes(IntArrayRef(dense.const_data_ptr<int64_t>(), dense.numel()), dim);
}

inline std::string dtype_name(ScalarType dtype) { return c10::toString(dtype); }

// Work is never deferred, so these do nothing.
enum class Mode : uint8_t { fused, eager, reference };
struct ModeGuard {
  explicit ModeGuard(Mode /*mode*/) {}
};
inline void eval(const std::vector<Tensor>& /*tensors*/) {}
inline void end_step() {}

// A row's literals are not compared here, so they are not kept.
struct TensorData {
  TensorData() = default;
  template <class T>
  TensorData(const T& /*numbers*/) {}
  TensorData(std::initializer_list<TensorData> /*rows*/) {}
};

}  // namespace weft

#define WEFT_CHECK TORCH_CHECK
